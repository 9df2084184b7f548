"""One fold's diagnosis as a self-contained HTML page, with its charts."""

from typing import Any

from matplotlib.ticker import MaxNLocator

from cvn_assets.report.diagnosis import Diagnosis
from cvn_assets.report.drawing import data_uri, drawing, short_label
from cvn_assets.report.page import render_page
from cvn_assets.report.palette import BAD, INK, SERIES, series_colour

Records = list[dict[str, Any]]

_WIDTH = 10.4
_MOST_BARS = 12


def render_diagnosis(found: Diagnosis) -> str:
    drawers = {
        "lead_lag": _lead_lag,
        "drift": _drift,
        "replays": _learning_curves,
        "theta_sweep": _theta_sweep,
    }
    charts = {key: draw(records) for key, draw in drawers.items() if (records := found.metric(key))}
    return render_page("diagnosis.html.j2", found=found, charts=charts)


def _lead_lag(points: Records) -> str:
    with drawing(_WIDTH, 3) as figure:
        axes = figure.subplots()
        lifts = [(point["score"] or 0.5) - 0.5 for point in points]
        colours = [SERIES[2] if point["lag"] == 0 else SERIES[1] for point in points]
        # Side by side, since the lags around a large shift lie far from the rest.
        axes.bar([str(point["lag"]) for point in points], lifts, bottom=0.5, color=colours)
        axes.set(ylabel="AUC of the best feature", ylim=(0.5, 1))
        axes.set_xlabel("lag, in rows: later rows' labels to the left, earlier rows' to the right")
        axes.grid(axis="x", visible=False)
        return data_uri(figure)


def _drift(features: Records) -> str | None:
    if not (moved := [each for each in features if each["shift_sigmas"] is not None][:_MOST_BARS]):
        return None
    with drawing(_WIDTH, 0.9 + 0.26 * len(moved)) as figure:
        axes = figure.subplots()
        bars = axes.barh(range(len(moved)), [each["shift_sigmas"] for each in moved], 0.62, color=SERIES[1])
        axes.bar_label(bars, fmt="%.3g", padding=4)
        axes.set_yticks(range(len(moved)), [short_label(each["column"]) for each in moved], color=INK)
        axes.set(xlabel="shift of the mean, in train standard deviations", ylim=(len(moved) - 0.4, -0.6))
        axes.margins(x=0.08)
        axes.grid(axis="y", visible=False)
        return data_uri(figure)


def _learning_curves(replays: Records) -> str:
    metrics = list(dict.fromkeys(metric for each in replays for metric in each["curves"]))
    with drawing(_WIDTH, 4) as figure:
        panels = dict(zip(metrics, figure.subplots(1, len(metrics), squeeze=False)[0], strict=True))
        lines = {}
        for index, each in enumerate(replays):
            # The captured fit is drawn wide, so that it shows behind replays that change nothing.
            style = (
                {"color": BAD, "linewidth": 5, "alpha": 0.4} if not index else {"color": series_colour(index)}
            )
            for metric, curve in each["curves"].items():
                marked = {"marker": "o", "markevery": [min(each["best_round"], len(curve)) - 1]}
                rounds = range(1, len(curve) + 1)
                (lines[each["change"]],) = panels[metric].plot(rounds, curve, **marked, **style)
        for metric, axes in panels.items():
            axes.set(xlabel="round", ylabel=f"val {short_label(metric)}")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=4)
        return data_uri(figure)


def _theta_sweep(points: Records) -> str:
    with drawing(_WIDTH, 2.8) as figure:
        thetas = [point["theta"] for point in points]
        titles = {"f1": "F1 of the BUY class", "n_trades": "val rows bought"}
        for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            axes.plot(thetas, [point[key] for point in points], "o-", color=SERIES[1], clip_on=False)
            axes.set(xlabel="threshold θ", ylabel=title, xticks=thetas, ylim=(0, None))
        return data_uri(figure)
