"""The study's report: one self-contained HTML page, decision first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.gate.results import Outcome
from cvn_assets.report.page import render_page
from cvn_assets.report.study_charts import study_charts


@dataclass(frozen=True)
class CellStatus:
    crypto: str
    fold: int
    verdict: InvariantVerdict | None
    problem: str | None = None
    """Why the cell has no scores."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Provenance:
    source: str
    synthetic: bool
    command: str
    settings_toml: str
    fingerprint: str
    versions: dict[str, str]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Square:
    """A cell in the forensic grid."""

    tone: str
    text: str
    detail: str = ""


@dataclass
class _FindingGroup:
    """All findings of one code."""

    next_step: str = ""
    cases: list[str] = field(default_factory=list)


def render_report(outcome: Outcome, cells: Sequence[CellStatus], provenance: Provenance) -> str:
    cells = sorted(cells, key=lambda cell: (cell.crypto, cell.fold))
    left_out: dict[tuple[str, int | str], str] = {
        (one.crypto, one.fold): one.reason for one in outcome.missing
    }
    left_out |= {(cell.crypto, cell.fold): cell.problem for cell in cells if cell.problem}
    grid: dict[str, dict[int, _Square]] = defaultdict(dict)
    for cell in cells:
        grid[cell.crypto][cell.fold] = _square(cell, left_out.get((cell.crypto, cell.fold)))
    return render_page(
        "study.html.j2",
        outcome=outcome,
        provenance=provenance,
        charts=study_charts(outcome),
        left_out=[f"{crypto} fold {fold}: {reason}" for (crypto, fold), reason in left_out.items()],
        grid=grid,
        folds=sorted({cell.fold for cell in cells}),
        cell_count=len(cells),
        cleared=sum(bool(cell.verdict and cell.verdict.status == "NO_DIVERGENCE") for cell in cells),
        findings=_group_findings(cells),
        not_checked=_with_counts([_not_checked(cell) for cell in cells]),
        cell_notes=_with_counts([cell.notes for cell in cells]),
    )


def _square(cell: CellStatus, left_out: str | None) -> _Square:
    verdict = cell.verdict
    if verdict is None:
        return _Square("neutral", "no verdict")
    codes = ", ".join(dict.fromkeys(finding.code for finding in verdict.findings))
    if verdict.status == "DIVERGENCE_LOCATED":
        return _Square(
            "bad", f"✗ {verdict.first_divergence} ({', '.join(verdict.implicated_hypothesis)})", codes
        )
    if verdict.status == "INCONCLUSIVE":
        return _Square("neutral", "? undecided", codes)
    if left_out:
        return _Square("neutral", "cleared, not scored", codes)
    if count := len(verdict.findings):
        return _Square("warn", f"✓ {count} warning{'s' * (count > 1)}", codes)
    return _Square("good", "✓ clean")


def _group_findings(cells: Sequence[CellStatus]) -> list[tuple[tuple[str, str, str], _FindingGroup]]:
    """By severity, check and code, errors first."""
    groups: dict[tuple[str, str, str], _FindingGroup] = defaultdict(_FindingGroup)
    for cell in cells:
        for result in cell.verdict.results if cell.verdict else ():
            for finding in result.findings:
                group = groups[finding.severity, result.check_label, finding.code]
                group.next_step = group.next_step or finding.next_step
                group.cases.append(f"{cell.crypto} fold {cell.fold}: {finding.message}")
    return sorted(groups.items(), key=lambda item: item[0])


def _not_checked(cell: CellStatus) -> list[str]:
    results = cell.verdict.results if cell.verdict else ()
    return [f"{code}: {reason}" for result in results for code, reason in result.not_checked.items()]


def _with_counts(lines_by_cell: Sequence[Sequence[str]]) -> list[str]:
    counts = Counter(line for lines in lines_by_cell for line in dict.fromkeys(lines))
    return [f"{line} ({count} of {len(lines_by_cell)} cells)" for line, count in counts.most_common()]
