"""The study's report: one self-contained HTML page, decision first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.gate.results import Outcome
from cvn_assets.report.page import render_page

MAX_LISTED = 60
"""Entries shown of one kind. With the limit on their length, it keeps any study's page small."""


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
    """All findings of one code, as (cell, message) pairs."""

    next_step: str = ""
    cases: list[tuple[str, str]] = field(default_factory=list)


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
        charts=_charts(outcome),
        left_out=left_out,
        grid=grid,
        folds=sorted({cell.fold for cell in cells}),
        cell_count=len(cells),
        cleared=sum(bool(cell.verdict and cell.verdict.status == "NO_DIVERGENCE") for cell in cells),
        findings=_group_findings(cells),
        not_checked=Counter(reason for cell in cells for reason in _not_checked(cell)).most_common(),
        cell_notes=Counter(note for cell in cells for note in dict.fromkeys(cell.notes)).most_common(),
        max_listed=MAX_LISTED,
    )


def _charts(outcome: Outcome) -> dict[str, str]:
    if outcome.calibration is None:
        return {}
    # Matplotlib takes half a second to import, which users of this module's two types need not pay.
    from cvn_assets.report import charts

    shown = charts.models_to_draw(outcome)
    drawn = {
        "forest": charts.forest_plot(outcome),
        "f1": charts.f1_chart(outcome),
        "reliability": charts.reliability_chart(outcome.calibration, shown),
    }
    return drawn | ({"equity": charts.equity_chart(outcome.equity, shown)} if outcome.equity else {})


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
                group.cases.append((f"{cell.crypto} fold {cell.fold}", finding.message))
    return sorted(groups.items(), key=lambda item: item[0])


def _not_checked(cell: CellStatus) -> list[str]:
    results = cell.verdict.results if cell.verdict else ()
    return [f"{code}: {reason}" for result in results for code, reason in result.not_checked.items()]
