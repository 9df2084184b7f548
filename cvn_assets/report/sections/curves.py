"""The charts of reliability, and of net return against the threshold."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cvn_assets.evaluation.results import CalibrationComparison, ThresholdSweep
from cvn_assets.metrics.trades import BPS_PER_UNIT
from cvn_assets.report.charts import Axis, Line, LineChart

_SHARE_TICKS = (1, 0.3, 0.1, 0.03, 0.01)


def reliability_charts(comparison: CalibrationComparison, colours: Mapping[str, str]) -> dict[str, LineChart]:
    """Before calibration, under isotonic regression, and under the configured and recommended methods."""
    lines = defaultdict(list)
    for one in comparison.variants:
        for scores in one.methods if one.variant in colours else ():
            lines[scores.method].append(
                Line.through(one.variant, colours[one.variant], scores.predicted, scores.observed)
            )
    charts = {}
    for method in ("none", "isotonic", comparison.configured, comparison.recommended):
        if some := lines[method]:
            axis = Axis.around(np.concatenate([ends for line in some for ends in (line.x, line.y)]))
            x, y = (replace(axis, title=t) for t in ("predicted probability of BUY", "observed BUY rate"))
            charts[method] = LineChart(some, x, y, diagonal=True)
    return charts


def sweep_charts(sweep: ThresholdSweep, colours: Mapping[str, str]) -> dict[str, LineChart]:
    """Val and test on one scale. The threshold rises to the right, as fewer rows reach it."""
    across = -np.log10(sweep.shares)
    x = replace(
        Axis.around(across, "share of val bars that reach the threshold"),
        labels={-np.log10(share): f"{share:.0%}" for share in _SHARE_TICKS},
    )
    lines = {
        title: [
            Line.through(name, colour, across, np.array(net[name], float) * BPS_PER_UNIT)
            for name, colour in colours.items()
        ]
        for title, net in (("Val, where it is chosen", sweep.val), ("Test, where it is scored", sweep.test))
    }
    heights = np.concatenate([[0], *(line.y for some in lines.values() for line in some)])
    return {
        title: LineChart(some, x, Axis.around(heights, "net bps a trade")) for title, some in lines.items()
    }
