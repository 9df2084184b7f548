"""What the forensic checks said of each cell, with like findings grouped."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cvn_assets.forensics.results import Finding
from cvn_assets.report.sections.grouping import Grid, Place
from cvn_assets.report.study_inputs import ReportedCell


class Square(NamedTuple):
    """A cell's state in the grid."""

    tone: str
    mark: str
    meaning: str


BLOCKED = Square("bad", "✗", "blocked")
UNDECIDED = Square("neutral", "?", "the checks could not decide")
UNCHECKED = Square("neutral", "–", "no verdict")
UNSCORED = Square("neutral", "○", "cleared, not scored")
SUSPECTED = Square("bad", "!", "leak suspected")
WARNED = Square("warn", "△", "cleared, with warnings")
PARTLY_CHECKED = Square("neutral", "½", "partly checked")
CLEAN = Square("good", "✓", "clean")
CLEARED = (UNSCORED, SUSPECTED, WARNED, PARTLY_CHECKED, CLEAN)


class _Kind(NamedTuple):
    """In this order, errors sort first and suspicions of a leak next."""

    severity: str
    is_ordinary: bool
    check: str
    code: str
    next_step: str


@dataclass(frozen=True)
class FindingGroup:
    kind: _Kind
    count: int
    """Of cells."""
    where: str
    rows: list[str]
    """The sets of rows that have it, as `ReportedCell.verdicts` names them."""
    columns: list[tuple[str, str]]
    """The columns that are named, with their cells. An ordinary warning's cells are only counted."""
    cases: list[tuple[str, str]]
    """What was observed, after the cells where it was."""


def square_of(cell: ReportedCell, is_left_out: bool) -> Square:
    verdicts = cell.verdicts.values()
    statuses = {verdict.status for verdict in verdicts}
    states = {
        UNCHECKED: not statuses,
        BLOCKED: "DIVERGENCE_LOCATED" in statuses,
        UNDECIDED: "INCONCLUSIVE" in statuses,
        UNSCORED: is_left_out,
        SUSPECTED: any(verdict.suspected_columns for verdict in verdicts),
        WARNED: any(verdict.findings for verdict in verdicts),
        PARTLY_CHECKED: any(result.partial for verdict in verdicts for result in verdict.results),
    }
    return next((square for square, holds in states.items() if holds), CLEAN)


def group_findings(cells: Sequence[ReportedCell], grid: Grid) -> list[FindingGroup]:
    cases = defaultdict(list)
    for cell in cells:
        for rows, verdict in cell.verdicts.items():
            for result in verdict.results:
                check = result.check_label.partition("_")[0]
                for one in result.findings:
                    is_ordinary = one.severity == "WARN" and not one.suspected
                    kind = _Kind(one.severity, is_ordinary, check, one.code, one.next_step)
                    cases[kind].append(((cell.crypto, cell.fold), rows, one))
    return [_group(kind, cases[kind], grid) for kind in sorted(cases)]


def not_checked(cell: ReportedCell) -> list[str]:
    """One line for each reason, with the probes that it stopped."""
    codes = defaultdict(list)
    for verdict in cell.verdicts.values():
        for result in verdict.results:
            for code, reason in result.not_checked.items():
                codes[reason].append(code)
    return [f"{', '.join(dict.fromkeys(some))}: {reason}" for reason, some in codes.items()]


def tally(squares: Mapping[Place, Square]) -> list[tuple[Square, int]]:
    return Counter(squares.values()).most_common()


def _group(kind: _Kind, cases: Sequence[tuple[Place, str, Finding]], grid: Grid) -> FindingGroup:
    in_column, with_text = defaultdict(set), defaultdict(set)
    for place, rows, finding in cases:
        observed = finding.message.removesuffix(finding.next_step).strip()
        with_text[f"In {rows}: {observed}" if rows else observed].add(place)
        for column in finding.columns:
            in_column[column].add(place)
    places = {place for place, _, _ in cases}
    by_count = sorted(in_column.items(), key=lambda pair: -len(pair[1]))
    columns = [(column, str(len(some))) for column, some in by_count]
    if not kind.is_ordinary:
        together = defaultdict(list)
        for column, some in by_count:
            together[grid.name(some)].append(column)
        columns = [(", ".join(names), where) for where, names in together.items()]
    return FindingGroup(
        kind,
        len(places),
        grid.name(places),
        sorted({rows for _, rows, _ in cases}),
        columns,
        [(grid.name(some), text) for text, some in with_text.items()],
    )
