"""The scores by crypto and by fold."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from cvn_assets.evaluation.cell import name_order
from cvn_assets.evaluation.results import CellLift, Outcome
from cvn_assets.settings.limits import METRICS, Metric

_MOST_COLUMNS = 5
"""Of figures in one table. More would be cut on paper, or on a phone."""


class Row(NamedTuple):
    name: str
    values: list[float | None]


class Table(NamedTuple):
    columns: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Breakdown:
    baseline: list[Row]
    """Its four scores in each group of cells."""
    deltas: dict[Metric, list[Table]]
    """Each variant's score less the baseline's. A metric on which none differs has no tables."""


def by_crypto(outcome: Outcome) -> Breakdown:
    return _break_down(outcome, sorted(outcome.cells, key=lambda cell: cell.crypto), lambda cell: cell.crypto)


def by_fold(outcome: Outcome) -> Breakdown:
    cells = sorted(outcome.cells, key=lambda cell: name_order(cell.fold))
    return _break_down(outcome, cells, lambda cell: f"fold {cell.fold}")


def _break_down(
    outcome: Outcome, cells: Sequence[CellLift], group_of: Callable[[CellLift], str]
) -> Breakdown:
    groups, baseline = defaultdict(list), outcome.baseline.variant
    for cell in cells:
        groups[group_of(cell)].append(cell)

    def means(model: str, metric: Metric) -> list[float | None]:
        return [_mean([cell.scores[model][metric] for cell in some]) for some in groups.values()]

    own = {metric: means(baseline, metric) for metric in METRICS}

    def deltas(metric: Metric) -> list[Row]:
        """A variant with another label has scores of its own that cannot be set against the baseline's."""
        return [
            Row(one.variant, list(map(_less, means(one.variant, metric), own[metric])))
            for one in outcome.ranked
            if one.deltas[metric].value is not None
        ]

    return Breakdown(
        [Row(name, list(values)) for name, *values in zip(groups, *own.values(), strict=True)],
        {
            metric: _tables(list(groups), deltas(metric))
            for metric in dict.fromkeys([outcome.metric, "net_return"])
        },
    )


def _tables(groups: list[str], variants: list[Row]) -> list[Table]:
    """The longer of the two lists runs down the page, and the other is shared out among tables."""
    if not any(value for row in variants for value in row.values):
        return []
    columns, rows = groups, variants
    if len(groups) > len(variants):
        columns = [row.name for row in variants]
        rows = [Row(name, [row.values[at] for row in variants]) for at, name in enumerate(groups)]
    parts = [slice(start, start + _MOST_COLUMNS) for start in range(0, len(columns), _MOST_COLUMNS)]
    return [Table(columns[part], [Row(row.name, row.values[part]) for row in rows]) for part in parts]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def _less(own: float | None, other: float | None) -> float | None:
    return None if own is None or other is None else own - other
