"""Equity and drawdown, beside buying on every bar and holding."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cvn_assets.evaluation.results import Equity, Outcome
from cvn_assets.metrics.trades import BPS_PER_UNIT
from cvn_assets.report.charts import Axis, Line, LineChart
from cvn_assets.report.palette import ALWAYS_BUY_COLOUR, HOLDING_COLOUR
from cvn_assets.report.sections.grouping import unbroken_runs
from cvn_assets.report.study_inputs import ReportedCell
from cvn_assets.settings.limits import Trading

ALWAYS_BUY, HOLDING = "buying on every bar", "holding"
_DATE_TICKS = (0.1, 0.5, 0.9)
_MOST_STRETCH = 4
"""How many times taller than the other curves need it a chart may grow, to hold buying on every bar."""


@dataclass(frozen=True)
class Earned:
    """In basis points of one stake."""

    name: str
    end: float
    deepest_fall: float


@dataclass(frozen=True)
class EquitySection:
    equity: LineChart
    drawdown: LineChart
    always_buy_leaves: bool
    """Its curve runs off a chart."""
    benchmarks: list[Earned]
    models: list[Earned]
    """Those that trade."""


def equity_section(outcome: Outcome, holding: NDArray | None, colours: Mapping[str, str]) -> EquitySection:
    """The models in `colours` are drawn, if they trade."""
    equity = outcome.equity
    assert equity is not None
    trading = [
        model.variant
        for model in (outcome.baseline, *outcome.ranked)
        if model.profit and model.profit.n_trades
    ]
    steps = np.array(equity.steps, float)
    benchmarks = [
        Line(name, colour, steps, _in_bps(curve), is_backdrop=True)
        for name, colour, curve in (
            (ALWAYS_BUY, ALWAYS_BUY_COLOUR, equity.always_buy),
            (HOLDING, HOLDING_COLOUR, holding),
        )
        if curve is not None
    ]
    models = [
        Line(name, colour, steps, _in_bps(equity.curves[name]))
        for name, colour in colours.items()
        if name in trading
    ]
    lines, x = [*benchmarks, *models], _test_period(equity)
    falls = [replace(line, y=drawdown(line.y)) for line in lines]
    # The costs of buying on every bar can take it so far down that every other curve would be flat.
    is_cropped = np.ptp(_heights(lines)) > _MOST_STRETCH * np.ptp(_heights(lines, ALWAYS_BUY)) > 0
    return EquitySection(
        _chart(lines, x, "net return, bps of one stake", is_cropped),
        _chart(falls, x, "fall from the highest point, bps", is_cropped),
        is_cropped,
        [_earned(line.name, line.y) for line in benchmarks],
        [_earned(name, _in_bps(equity.curves[name])) for name in trading],
    )


def drawdown(curve: NDArray) -> NDArray:
    """A curve starts from nothing, so a loss at its first point is a fall too."""
    return curve - np.maximum.accumulate(np.maximum(curve, 0))


def holding_curve(
    outcome: Outcome, cells: Sequence[ReportedCell], closes_of: Callable[[str], pd.Series]
) -> NDArray:
    """One stake in each crypto through each unbroken run of its compared folds, for the cost of one trade.

    Like the models' curves, it is not compounded, and is averaged over the cryptos that were compared.
    """
    assert outcome.equity and outcome.equity.dates
    times = pd.DatetimeIndex(outcome.equity.dates, tz="UTC")
    cost = Trading(cost_bps=outcome.cost_bps).round_trip_cost
    tests = {(cell.crypto, cell.fold): cell.dates["test"] for cell in cells if cell.dates}
    folds_of = defaultdict(list)
    for cell in outcome.cells:
        folds_of[cell.crypto].append(cell.fold)
    earned = np.zeros(len(times))
    for crypto, folds in folds_of.items():
        closes = closes_of(crypto)
        for run in unbroken_runs(folds):
            first, last = tests[crypto, int(run[0])][0], tests[crypto, int(run[-1])][1]
            held = closes.loc[pd.Timestamp(first) : pd.Timestamp(last)]
            returns = held / held.iloc[0] - 1 - cost
            earned += returns.reindex(times, method="ffill").fillna(0).to_numpy()
    return earned / len(folds_of)


def _in_bps(curve: ArrayLike) -> NDArray:
    return np.asarray(curve) * BPS_PER_UNIT


def _earned(name: str, curve: NDArray) -> Earned:
    return Earned(name, float(curve[-1]), float(drawdown(curve).min()))


def _heights(lines: Sequence[Line], but: str | None = None) -> NDArray:
    return np.concatenate([[0], *(line.y for line in lines if line.name != but)])


def _chart(lines: list[Line], x: Axis, title: str, is_cropped: bool) -> LineChart:
    heights = _heights(lines, ALWAYS_BUY if is_cropped else None)
    # Room below the others, to see it leave.
    heights = np.append(heights, heights.min() - is_cropped * np.ptp(heights) / 4)
    return LineChart(lines, x, Axis.around(heights, title, ",g"))


def _test_period(equity: Equity) -> Axis:
    if not equity.dates:
        return Axis.around(equity.steps, "test row")
    points = [int(share * len(equity.steps)) for share in _DATE_TICKS]
    labels = {float(equity.steps[point]): equity.dates[point][:10] for point in points}
    return replace(Axis.around(equity.steps), labels=labels)
