"""The study report's charts, each as a data URI."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from cvn_assets.gate.results import CalibrationComparison, Equity, Outcome
from cvn_assets.report.drawing import data_uri, drawing, short_label
from cvn_assets.report.palette import BAD, GOOD, INK, MUTED, SERIES, WARN, series_colour

WIDTH = 10.4
MAX_CELL_DOTS = 600
"""Past this many, dots hide one another and only swell the page."""
MAX_LINES = len(SERIES)

_VERDICT_COLOURS = {"LOCK": GOOD, "KEEP_AVAILABLE": WARN, "ABANDON": BAD, "INCONCLUSIVE": MUTED}


def forest_plot(outcome: Outcome) -> str:
    variants = outcome.variants
    with drawing(WIDTH, 1.1 + 0.45 * len(variants)) as figure:
        axes = figure.subplots()
        if show_cells := len(outcome.cells) * len(variants) <= MAX_CELL_DOTS:
            lifts = np.array([[cell.delta_f1[one.variant] for one in variants] for cell in outcome.cells])
            heights = np.broadcast_to(np.arange(len(variants)) + 0.24, lifts.shape)
            axes.plot(
                lifts.ravel(), heights.ravel(), "o", ms=3.5, mew=0, color=MUTED, alpha=0.4, label="one cell"
            )
        for row, variant in enumerate(variants):
            colour = _VERDICT_COLOURS[variant.verdict]
            if variant.ci95:
                axes.plot(variant.ci95, [row, row], color=colour, linewidth=2.6, solid_capstyle="butt")
            axes.plot(
                [variant.delta_f1 or 0], [row], "o", color=colour, markersize=8, markeredgecolor="white"
            )
        axes.axvline(0, color=INK, linewidth=1, zorder=1)
        needed = next(criterion.limit for criterion in variants[0].criteria if criterion.name == "lift")
        axes.axvline(
            needed, color=GOOD, linewidth=1, linestyle="--", label=f"least lift to lock ({needed:g})"
        )
        _name_rows(axes, [variant.variant for variant in variants])
        axes.set_xlabel("Δ F1 against the baseline")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=1 + show_cells, borderaxespad=0)
        return data_uri(figure)


def f1_chart(outcome: Outcome) -> str:
    models = outcome.models
    with drawing(WIDTH, 1 + 0.32 * len(models)) as figure:
        axes = figure.subplots()
        scores, always_buy = [model.f1_buy or 0 for model in models], outcome.baseline.always_buy_f1 or 0
        colours = [SERIES[1] if score > always_buy else "#98a2b3" for score in scores]
        bars = axes.barh(range(len(models)), scores, height=0.62, color=colours)
        right = max(*scores, always_buy)
        for row, bar in enumerate(bars):
            axes.text(right * 1.02, row, f"{bar.get_width():.4f}", va="center")
        axes.axvline(
            always_buy, color=INK, linestyle="--", linewidth=1.2, label=f"always BUY ({always_buy:.4f})"
        )
        _name_rows(axes, [model.variant for model in models])
        axes.set(xlabel="F1 of the BUY class, mean over cells", xlim=(0, right * 1.1))
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
        return data_uri(figure)


def reliability_chart(comparison: CalibrationComparison, shown: Sequence[str]) -> str:
    """Before calibration, under isotonic regression, and under the configured method."""
    scored = {(one.variant, each.method): each for one in comparison.variants for each in one.methods}
    wanted = dict.fromkeys(["none", "isotonic", comparison.recommended, comparison.configured])
    methods = [method for method in wanted if (shown[0], method) in scored]
    with drawing(WIDTH, 3.7) as figure:
        panels = figure.subplots(1, len(methods), squeeze=False)[0]
        for axes, method in zip(panels, methods, strict=True):
            curves = [scored[variant, method] for variant in shown]
            for index, curve in enumerate(curves):
                axes.plot(curve.predicted, curve.observed, "o-", markersize=3, color=series_colour(index))
            rates = [rate for curve in curves for rate in (*curve.predicted, *curve.observed)]
            ends = min(rates) - 0.02, max(rates) + 0.02
            axes.plot(ends, ends, color=INK, linewidth=0.8, linestyle="--", zorder=1)
            title = "uncalibrated" if method == "none" else method
            axes.set_title(title + (" (configured)" if method == comparison.configured else ""))
            axes.set(xlabel="predicted BUY probability", xlim=ends, ylim=ends)
            axes.locator_params(nbins=4)
            axes.set_box_aspect(1)
        panels[0].set_ylabel("observed BUY rate")
        labels = [short_label(name) for name in shown]
        figure.legend(panels[0].lines[: len(shown)], labels, loc="outside lower center", ncols=5)
        return data_uri(figure)


def equity_chart(equity: Equity, shown: Sequence[str]) -> str:
    with drawing(WIDTH, 3.5) as figure:
        axes = figure.subplots()
        times = np.array(equity.dates, "datetime64[s]") if equity.dates else np.array(equity.steps)
        lines = [
            axes.plot(times, equity.curves[name], color=series_colour(i))[0] for i, name in enumerate(shown)
        ]
        axes.axhline(0, color=INK, linewidth=1)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set(ylabel="net return, in stakes per crypto", xlabel="" if equity.dates else "test row")
        axes.margins(x=0)
        figure.legend(lines, [short_label(name) for name in shown], loc="outside lower center", ncols=5)
        return data_uri(figure)


def models_to_draw(outcome: Outcome) -> list[str]:
    """The baseline and the variants. Of more than there are colours for, those with the largest lifts."""
    ranked = sorted(outcome.variants, key=lambda one: (one is not outcome.best, -(one.delta_f1 or 0)))
    kept = {outcome.baseline.variant, *(one.variant for one in ranked[: MAX_LINES - 1])}
    return [model.variant for model in outcome.models if model.variant in kept]


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [short_label(name) for name in names], color=INK)
    axes.set_ylim(len(names) - 0.45, -0.55)
    axes.grid(axis="y", visible=False)
