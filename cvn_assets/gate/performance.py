"""One model's scores and trades, taken over all cells."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cvn_assets.gate.cell import CellScores
from cvn_assets.gate.results import Equity, ModelScores
from cvn_assets.gate.statistics import MIN_BLOCKS, Resampled, estimate_mean, why_untestable
from cvn_assets.gate.timeline import Timeline
from cvn_assets.metrics import trades
from cvn_assets.metrics.thresholds import f1_from_counts

EQUITY_POINTS = 240
_Scores = TypeVar("_Scores", bound=ModelScores)
_AVERAGED = ("f1_buy", "always_buy_f1", "auc", "buy_rate", "ece_hold", "log_loss", "brier")


def resample_f1(signals: Iterable[NDArray], cells: Sequence[CellScores], timeline: Timeline) -> Resampled:
    """From one model's signals in each cell."""
    counts = np.empty((3, len(cells), timeline.blocks))
    for index, (signal, cell) in enumerate(zip(signals, cells, strict=True)):
        block = timeline.block_of_rows(index)
        for kind, flags in enumerate((signal & cell.is_buy, signal, cell.is_buy)):
            counts[kind, index] = np.bincount(block, flags, timeline.blocks)
    totals = counts.sum(axis=2)
    without_block = f1_from_counts(*(totals[:, :, None] - counts))
    return Resampled.by_jackknife(f1_from_counts(*totals), without_block, timeline.shares)


def score_model(
    variant: str, edge: Resampled, cells: Sequence[CellScores], timeline: Timeline, cost: float
) -> ModelScores:
    """`edge` is its F1 less that of always BUY. `cost` is that of a round trip."""
    rows = [cell.rows[cell.positions[variant, cell.calibration]] for cell in cells]
    scores: dict[str, Any] = {name: float(np.mean([row[name] for row in rows])) for name in _AVERAGED}
    scores["edge_ci95"] = found.ci95 if (found := estimate_mean(edge, timeline)) else None
    reasons = {"edge_ci95": why_untestable(timeline) or ""}

    if no_trades := _why_no_trades(cells):
        return with_reasons(ModelScores(variant=variant, **scores), reasons, no_trades)
    played = [cell.trades(variant) for cell in cells]
    gross = np.concatenate([returns for _, returns in played])
    if not len(gross):
        return with_reasons(ModelScores(variant=variant, n_trades=0, **scores), reasons, "it opens no trade")

    net = gross - cost
    is_buy = np.concatenate([cell.is_buy[rows] for cell, (rows, _) in zip(cells, played, strict=True)])
    estimate = estimate_mean(_resample_expectancy(played, gross, cost, timeline), timeline)
    model = ModelScores(
        variant=variant,
        n_trades=len(net),
        expectancy_net=trades.expectancy(net),
        expectancy_ci95=estimate.ci95 if estimate and _enough_trades(played, timeline) else None,
        sortino=trades.sortino(net),
        trade_precision=float(is_buy.mean()),
        break_even_precision=trades.break_even_precision(net, is_buy),
        break_even_cost_bps=trades.break_even_cost_bps(gross),
        **scores,
    )
    reasons |= {
        "sortino": "no trade lost money",
        "break_even_precision": "it needs hits that gain and misses that lose, on average after costs",
    }
    return with_reasons(model, reasons, why_untestable(timeline) or "it trades in too few time blocks")


def with_reasons(model: _Scores, reasons: dict[str, str], otherwise: str) -> _Scores:
    """A copy that says why each of its None values is None."""
    undefined = {name: reasons.get(name, otherwise) for name, value in model if value is None}
    return model.model_copy(update={"undefined": undefined})


def _why_no_trades(cells: Sequence[CellScores]) -> str | None:
    absent = sorted({column for cell in cells for column in cell.absent_for_trades})
    return f"there is no {' or '.join(absent)} column" if absent else None


def _enough_trades(played: list[tuple[NDArray, NDArray]], timeline: Timeline) -> bool:
    """A handful of lucky trades has almost no spread, which would pass for certainty."""
    per_block = sum(timeline.block_sums(index, rows) for index, (rows, _) in enumerate(played))
    return int(np.count_nonzero(per_block)) >= MIN_BLOCKS


def _resample_expectancy(
    played: list[tuple[NDArray, NDArray]], gross: NDArray, cost: float, timeline: Timeline
) -> Resampled:
    """Write the pooled mean as a mean over cells, each adding what its trades earn above that mean."""
    mean, trades_per_cell = gross.mean(), len(gross) / len(played)
    sums = [timeline.block_sums(i, rows, returns - mean) for i, (rows, returns) in enumerate(played)]
    excess = np.array(sums) / trades_per_cell
    total = excess.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        without_block = (total[:, None] - excess) / (1 - timeline.shares)
    return Resampled.by_jackknife(mean - cost + total, mean - cost + without_block, timeline.shares)


def equity_curves(
    variants: Sequence[str], cells: Sequence[CellScores], timeline: Timeline, cost: float
) -> Equity | None:
    if _why_no_trades(cells):
        return None
    points = np.unique(np.linspace(0, timeline.length - 1, EQUITY_POINTS).astype(int))
    cryptos = len({cell.crypto for cell in cells})
    curves = {}
    for variant in variants:
        earned = np.zeros(len(points))
        for cell, steps in zip(cells, timeline.steps, strict=True):
            rows, gross = cell.trades(variant)
            running = np.concatenate([[0], np.cumsum(gross - cost)])
            earned += running[steps[rows].searchsorted(points, "right")]
        curves[variant] = (earned / cryptos).round(6).tolist()
    dates = None if timeline.dates is None else np.datetime_as_string(timeline.dates[points], "s").tolist()
    return Equity(dates=dates, steps=points.tolist(), curves=curves)
