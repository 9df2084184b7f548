"""One fold's diagnosis as a self-contained HTML page, with its charts."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cvn_assets.report.charts import Axis, BarChart, Line, LineChart
from cvn_assets.report.diagnosis import Diagnosis
from cvn_assets.report.page import render_page
from cvn_assets.report.palette import BAD, SERIES, series_colour

Records = list[dict[str, Any]]

_MOST_DRIFT_BARS = 12
_CHANCE_AUC = 0.5
_OWN_HEAD = re.compile(
    rb"\s*<!doctype html>.*default-src 'none'.*"
    rb"<title>(DIVERGENCE_LOCATED|NO_DIVERGENCE|INCONCLUSIVE) \xc2\xb7 ",
    re.DOTALL,
)


def is_diagnosis_page(path: Path) -> bool:
    """Whether `render_diagnosis` wrote this file, going by its head."""
    with path.open("rb") as stream:
        return bool(_OWN_HEAD.match(stream.read(2_000)))


def render_diagnosis(found: Diagnosis) -> str:
    makers = {
        "lead_lag": _lead_lag,
        "drift": _drift,
        "replays": _learning_curves,
        "theta_sweep": _theta_sweep,
    }
    charts = {key: make(records) if (records := found.metric(key)) else None for key, make in makers.items()}
    return render_page("diagnosis.html.j2", found=found, charts=charts)


def _lead_lag(points: Records) -> BarChart:
    """Bars, since the lags around a large shift lie far from the rest."""
    ticks = {tenth / 10: f"{tenth / 10:.1f}" for tenth in range(5, 11)}
    return BarChart(
        {str(point["lag"]): point["score"] or _CHANCE_AUC for point in points},
        [SERIES[2] if point["lag"] == 0 else SERIES[1] for point in points],
        "lag, in rows",
        Axis(_CHANCE_AUC, 1, "AUC of the best feature", ticks),
    )


def _drift(features: Records) -> tuple[Axis, Records] | None:
    if not (moved := [each for each in features if each["shift_sigmas"]][:_MOST_DRIFT_BARS]):
        return None
    shifts = [0, *(each["shift_sigmas"] for each in moved)]
    return Axis.around(shifts, "shift of the mean, in train standard deviations"), moved


def _learning_curves(replays: Records) -> list[LineChart]:
    """One chart for each stopping metric. A replay has the same colour in all of them."""
    lines_of: dict[str, list[Line]] = {}
    for index, each in enumerate(replays):
        for metric, curve in each["curves"].items():
            rounds = np.arange(1, len(curve) + 1)
            line = Line.through(each["change"], series_colour(index) if index else BAD, rounds, curve)
            line = replace(line, dots=np.flatnonzero(line.x == each["best_round"]), is_backdrop=not index)
            lines_of.setdefault(metric, []).append(line)
    return [
        LineChart(
            lines,
            Axis.around(np.concatenate([line.x for line in lines]), "round", least_step=1),
            Axis.around(np.concatenate([line.y for line in lines]), f"val {metric}"),
        )
        for metric, lines in lines_of.items()
    ]


def _theta_sweep(points: Records) -> list[LineChart]:
    thetas = [point["theta"] for point in points]
    across = Axis.around(thetas, "threshold θ")
    charts = []
    for key, title, spec, least_step in (
        ("f1", "F1 of the BUY class", "g", 0),
        ("n_trades", "val rows bought", ",.0f", 1),
    ):
        line = Line.through(title, SERIES[1], thetas, [point[key] for point in points])
        up = Axis.around([0, line.y.max(initial=0) or 1], title, spec, least_step)
        charts.append(LineChart([replace(line, dots=np.arange(len(line.x)))], across, up))
    return charts
