"""One model's scores and trades, taken over all cells."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from cvn_assets.evaluation.cell import CellScores, Strategy
from cvn_assets.evaluation.labels import LabelGroup
from cvn_assets.evaluation.money import estimate_expectancy
from cvn_assets.evaluation.resampling import Earnings
from cvn_assets.evaluation.results import Equity, ModelScores
from cvn_assets.evaluation.statistics import Resampled, estimate_mean, why_untestable
from cvn_assets.evaluation.timeline import Timeline
from cvn_assets.metrics import trades
from cvn_assets.settings.limits import Metric

EQUITY_POINTS = 240
_Scores = TypeVar("_Scores", bound=ModelScores)
_ONE_CLASS = "the test rows of some cell hold one class only"
_AVERAGED = ("f1_buy", "always_buy_f1", "auc", "buy_rate", "ece_hold", "log_loss", "brier")


def score_model(
    variant: str,
    resampled: Mapping[Metric, Resampled],
    always_buy_f1: Resampled,
    earnings: Earnings,
    cells: Sequence[CellScores],
    timeline: Timeline,
    cost: float,
) -> ModelScores:
    """`cost` is that of a round trip."""
    rows = [cell.row_of(variant) for cell in cells]
    scores: dict[str, Any] = {}
    reasons = dict.fromkeys(("edge_ci95", "auc_ci95"), why_untestable(timeline) or _ONE_CLASS)
    for name in _AVERAGED:
        values = [row[name] for row in rows]
        scores[name], reasons[name] = None if None in values else float(np.mean(values)), _ONE_CLASS
    for name, score in (("edge_ci95", resampled["f1"] - always_buy_f1), ("auc_ci95", resampled["auc"])):
        if np.isfinite(score.values).all() and (found := estimate_mean(score, timeline)):
            scores[name] = found.ci95

    if no_trades := earnings.why_unknown:
        return with_reasons(ModelScores(variant=variant, **scores), reasons, no_trades)
    scores["net_return"] = float(earnings.weighted.values.mean())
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


def equity_curves(group_of: Mapping[str, LabelGroup], cost: float) -> Equity:
    """At `theta_trade`. The dates, and the exits for buying on every bar, are those of the first model."""
    baseline, home = next(iter(group_of.items()))
    timeline = home.timeline
    points = np.unique(np.linspace(0, timeline.length - 1, EQUITY_POINTS).astype(int))
    positions = sum({cell.crypto: cell.positions_held for cell in home.cells}.values())

    def curve(variant: str, strategy: Strategy) -> list[float]:
        group, earned = group_of[variant], np.zeros(len(points))
        # The last point takes all that is left, as a shorter label has test rows after the baseline's.
        until = group.timeline.stamps.searchsorted(timeline.stamps[points[:-1]], "right")
        until = np.append(until, group.timeline.length)
        for cell, steps in zip(group.cells, group.timeline.steps, strict=True):
            played = cell.trades_of(variant, strategy)
            running = np.concatenate([[0], np.cumsum(played["gross"] - cost)])
            earned += running[steps[played["row"]].searchsorted(until)]
        return (earned / positions).round(6).tolist()

    has_benchmark = all(len(cell.trades_of(baseline, "always_buy")) for cell in home.cells)
    return Equity(
        dates=None if timeline.dates is None else np.datetime_as_string(timeline.dates[points], "s").tolist(),
        steps=points.tolist(),
        curves={variant: curve(variant, "trade") for variant in group_of},
        always_buy=curve(baseline, "always_buy") if has_benchmark else None,
    )
