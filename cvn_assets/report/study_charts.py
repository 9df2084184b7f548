"""The study report's charts."""

from dataclasses import replace

import numpy as np

from cvn_assets.gate.results import CalibrationComparison, Equity, Outcome
from cvn_assets.report.charts import Axis, LineChart
from cvn_assets.report.palette import SERIES

MAX_CELL_DOTS = 600
"""Past this many, dots hide one another and only swell the page."""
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
    return {
        "dotted_cells": dotted,
        "lift_axis": Axis.around(lifts, "F1 less the baseline's F1"),
        "f1_axis": Axis.around(np.array(f1_scores, float), "F1 of the BUY class"),
        "reliability": _reliability(outcome.calibration, shown),
        "equity": outcome.equity and _equity(outcome.equity, shown),
    }


def _models_to_draw(outcome: Outcome) -> list[str]:
    """The baseline and the variants. Of more than there are colours for, those with the largest lifts."""
    best = outcome.best
    ranked = sorted(outcome.variants, key=lambda one: (one is not best, -(one.delta_f1 or 0)))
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


def _equity(equity: Equity, shown: list[str]) -> LineChart:
    chart = LineChart.of(
        {name: (equity.steps, equity.curves[name]) for name in shown},
        x_label="" if equity.dates else "test row",
        y_label="net return, as a share of one stake",
        y_spec=".0%" if np.ptp([equity.curves[name] for name in shown]) > 0.05 else ".2%",
    )
    if not equity.dates:
        return chart
    points = [int(share * len(equity.steps)) for share in _DATE_TICKS]
    labels = {float(equity.steps[point]): equity.dates[point][:10] for point in points}
    return replace(chart, x=replace(chart.x, labels=labels))
