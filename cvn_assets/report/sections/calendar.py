"""The folds' dates, and which cryptos are in which folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from cvn_assets.report.charts import Axis
from cvn_assets.report.sections.grouping import Grid, name_folds
from cvn_assets.report.study_inputs import ReportedCell

_SHORT = pd.Timedelta(days=3)
"""A split that is shorter than this is given with its times of day."""


@dataclass(frozen=True)
class Period:
    """From the first row that any crypto has in a split to the last, in seconds since 1970."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class FoldDates:
    fold: int
    cryptos: int
    periods: dict[str, Period]
    is_scored: bool


@dataclass(frozen=True)
class Calendar:
    folds: list[FoldDates]
    axis: Axis | None
    """None if no fold has dates."""
    members: dict[str, list[str]]
    """The cryptos that are in each run of folds, and in no other."""


def lay_out_calendar(cells: Sequence[ReportedCell], grid: Grid) -> Calendar:
    in_fold, members = defaultdict(list), defaultdict(list)
    for cell in cells:
        in_fold[cell.fold].append(cell)
    for crypto, numbers in sorted(grid.folds_of.items(), key=lambda pair: -len(pair[1])):
        members[name_folds(numbers)].append(crypto)
    folds = [
        FoldDates(fold, len(some), _periods(some), any(not cell.problem for cell in some))
        for fold, some in sorted(in_fold.items())
    ]
    ends = [end for one in folds for period in one.periods.values() for end in (period.start, period.end)]
    return Calendar(folds, Axis(min(ends), max(ends) + 1) if ends else None, dict(members))


def _periods(cells: Sequence[ReportedCell]) -> dict[str, Period]:
    times: dict[str, list[pd.Timestamp]] = defaultdict(list)
    for cell in cells:
        for split, ends in cell.dates.items():
            times[split] += map(pd.Timestamp, ends)
    return {split: _period(min(some), max(some)) for split, some in times.items()}


def _period(first: pd.Timestamp, last: pd.Timestamp) -> Period:
    spec = "%Y-%m-%d %H:%M" if last - first < _SHORT else "%Y-%m-%d"
    return Period(first.timestamp(), last.timestamp(), f"{first:{spec}} to {last:{spec}}")
