"""The study report's charts."""

from dataclasses import replace

import numpy as np

from cvn_assets.evaluation.results import CalibrationComparison, Equity, Outcome, ThresholdSweep
from cvn_assets.metrics.trades import BPS_PER_UNIT
from cvn_assets.report.charts import Axis, Line, LineChart
from cvn_assets.report.palette import MUTED, SERIES, series_colour

MAX_CELL_DOTS = 600
"""Past this many, dots hide one another and only swell the page."""
_SHARE_TICKS = (1, 0.3, 0.1, 0.03, 0.01)
_DATE_TICKS = (0.1, 0.5, 0.9)


def study_charts(outcome: Outcome) -> dict[str, object]:
    """Nothing, when no cell was compared."""
    if outcome.calibration is None:
        return {}
    shown = _models_to_draw(outcome)
    dotted = outcome.cells if len(outcome.cells) * len(outcome.variants) <= MAX_CELL_DOTS else []
    lifts = [0, outcome.limits.min_delta_f1, *(lift for cell in dotted for lift in cell.delta_f1.values())]
    lifts += [end for one in outcome.variants for end in one.ci95 or [one.delta_f1 or 0]]
    f1_scores = [0, outcome.baseline.always_buy_f1, *(model.f1_buy for model in outcome.models)]
    any_trades = any(model.profit and model.profit.n_trades for model in outcome.models)
    return {
        "dotted_cells": dotted,
        "lift_axis": Axis.around(lifts, "F1 less the baseline's F1"),
        "f1_axis": Axis.around(np.array(f1_scores, float), "F1 of the BUY class"),
        "reliability": _reliability(outcome.calibration, shown),
        "equity": _equity(outcome.equity, shown) if outcome.equity and any_trades else None,
        "sweep": outcome.sweep and _sweep(outcome.sweep, shown),
    }


def _models_to_draw(outcome: Outcome) -> list[str]:
    """The baseline and the variants. Of more than there are colours for, those with the largest lifts."""
    best = outcome.best
    ranked = sorted(
        outcome.variants,
        key=lambda one: (one is not best, one.variant not in outcome.profitable, -(one.delta_f1 or 0)),
    )
    kept = {outcome.baseline.variant, *(one.variant for one in ranked[: len(SERIES) - 1])}
    return [model.variant for model in outcome.models if model.variant in kept]


def _reliability(comparison: CalibrationComparison, shown: list[str]) -> dict[str, LineChart]:
    """Before calibration, under isotonic regression, and under the configured and recommended methods."""
    curves = {
        (one.variant, scores.method): (scores.predicted, scores.observed)
        for one in comparison.variants
        for scores in one.methods
    }
    return {
        method: LineChart.of(
            {variant: curves[variant, method] for variant in shown},
            x_label="predicted probability of BUY",
            y_label="observed BUY rate",
            diagonal=True,
        )
        for method in ("none", "isotonic", comparison.configured, comparison.recommended)
        if (shown[0], method) in curves
    }


def _sweep(sweep: ThresholdSweep, shown: list[str]) -> dict[str, LineChart]:
    """Val and test on one scale. The threshold rises to the right, as fewer rows reach it."""
    across = -np.log10(sweep.shares)
    x = replace(
        Axis.around(across, "share of val bars that reach the threshold"),
        labels={-np.log10(share): f"{share:.0%}" for share in _SHARE_TICKS},
    )
    lines = {
        title: [
            Line.through(name, series_colour(index), across, np.array(net[name], float) * BPS_PER_UNIT)
            for index, name in enumerate(shown)
        ]
        for title, net in (("Val, where it is chosen", sweep.val), ("Test, where it is scored", sweep.test))
    }
    heights = np.concatenate([[0], *(line.y for some in lines.values() for line in some)])
    return {
        title: LineChart(some, x, Axis.around(heights, "net bps a trade")) for title, some in lines.items()
    }


def _equity(equity: Equity, shown: list[str]) -> LineChart:
    spec = ".0%" if np.ptp([equity.curves[name] for name in shown]) > 0.05 else ".2%"
    chart = LineChart.of(
        {name: (equity.steps, equity.curves[name]) for name in shown},
        x_label="" if equity.dates else "test row",
        y_label="net return, as a share of one stake",
        y_spec=spec,
    )
    # When it loses, its costs take it so far down that every other curve would be a flat line.
    if equity.always_buy and equity.always_buy[-1] > 0:
        market = replace(
            Line.through("buying on every bar", MUTED, equity.steps, equity.always_buy), is_backdrop=True
        )
        heights = np.concatenate([line.y for line in (market, *chart.lines)])
        chart = replace(chart, lines=[market, *chart.lines], y=Axis.around(heights, chart.y.title, spec))
    if not equity.dates:
        return chart
    points = [int(share * len(equity.steps)) for share in _DATE_TICKS]
    labels = {float(equity.steps[point]): equity.dates[point][:10] for point in points}
    return replace(chart, x=replace(chart.x, labels=labels))
