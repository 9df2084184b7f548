"""One model's scores and trades, taken over all cells."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.cell import CellScores, Strategy
from cvn_assets.evaluation.money import estimate_expectancy
from cvn_assets.evaluation.results import Equity, ModelScores
from cvn_assets.evaluation.statistics import Resampled, estimate_mean, why_untestable
from cvn_assets.evaluation.timeline import Timeline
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
    rows = [cell.row_of(variant) for cell in cells]
    scores: dict[str, Any] = {name: float(np.mean([row[name] for row in rows])) for name in _AVERAGED}
    scores["edge_ci95"] = found.ci95 if (found := estimate_mean(edge, timeline)) else None
    reasons = {"edge_ci95": why_untestable(timeline) or ""}

    if no_trades := why_no_trades(cells):
        return with_reasons(ModelScores(variant=variant, **scores), reasons, no_trades)
    played = [cell.trades_of(variant, "signal") for cell in cells]
    gross = np.concatenate(played)["gross"]
    if not len(gross):
        return with_reasons(ModelScores(variant=variant, n_trades=0, **scores), reasons, "it opens no trade")

    net = gross - cost
    is_buy = np.concatenate([cell.is_buy[own["row"]] for cell, own in zip(cells, played, strict=True)])
    benchmark = [cell.trades_of(variant, "always_buy") for cell in cells]
    estimate = estimate_expectancy(played, benchmark, timeline, cost)
    model = ModelScores(
        variant=variant,
        n_trades=len(net),
        expectancy_net=trades.expectancy(net),
        expectancy_ci95=estimate.ci95 if estimate else None,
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
    return with_reasons(model, reasons, "it trades in too few time blocks")


def with_reasons(model: _Scores, reasons: dict[str, str], otherwise: str) -> _Scores:
    """A copy that says why each of its None values is None."""
    undefined = {name: reasons.get(name, otherwise) for name, value in model if value is None}
    return model.model_copy(update={"undefined": undefined})


def why_no_trades(cells: Sequence[CellScores]) -> str | None:
    return next((cell.why_no_trades for cell in cells if cell.why_no_trades), None)


def equity_curves(
    variants: Sequence[str], cells: Sequence[CellScores], timeline: Timeline, cost: float
) -> Equity:
    """At `theta_trade`. Buying on every bar is played on the first variant's exits."""
    points = np.unique(np.linspace(0, timeline.length - 1, EQUITY_POINTS).astype(int))
    positions = sum({cell.crypto: cell.positions_held for cell in cells}.values())

    def curve(variant: str, strategy: Strategy) -> list[float]:
        earned = np.zeros(len(points))
        for cell, steps in zip(cells, timeline.steps, strict=True):
            played = cell.trades_of(variant, strategy)
            running = np.concatenate([[0], np.cumsum(played["gross"] - cost)])
            earned += running[steps[played["row"]].searchsorted(points, "right")]
        return (earned / positions).round(6).tolist()

    has_benchmark = all(len(cell.trades_of(variants[0], "always_buy")) for cell in cells)
    return Equity(
        dates=None if timeline.dates is None else np.datetime_as_string(timeline.dates[points], "s").tolist(),
        steps=points.tolist(),
        curves={variant: curve(variant, "trade") for variant in variants},
        always_buy=curve(variants[0], "always_buy") if has_benchmark else None,
    )
