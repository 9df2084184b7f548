"""The study's report: one self-contained HTML page, decision first."""

from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape

from cvn_assets.evaluation.results import Outcome
from cvn_assets.evaluation.statements import opening, variant_name
from cvn_assets.report.page import render_page
from cvn_assets.report.palette import SERIES
from cvn_assets.report.sections import findings
from cvn_assets.report.sections.breakdown import by_crypto, by_fold
from cvn_assets.report.sections.calendar import lay_out_calendar
from cvn_assets.report.sections.curves import reliability_charts, sweep_charts
from cvn_assets.report.sections.equity import equity_section, holding_curve
from cvn_assets.report.sections.grouping import Grid, Place
from cvn_assets.report.sections.importance import importance_charts
from cvn_assets.report.sections.leaderboard import delta_axes, spell_changes
from cvn_assets.report.sections.reproduction import reproduction
from cvn_assets.report.study_inputs import Measured, ReportContext, ReportedCell

_MOST_DRAWN = 5
"""Of models in one chart, the baseline included."""


def render_report(
    outcome: Outcome,
    cells: Sequence[ReportedCell],
    context: ReportContext,
    measured: Measured,
    settings_toml: str,
) -> str:
    placed: dict[Place, ReportedCell] = {
        (cell.crypto, cell.fold): cell for cell in sorted(cells, key=lambda cell: (cell.crypto, cell.fold))
    }
    grid = Grid(placed)
    left_out = {(one.crypto, one.fold): one.reason for one in outcome.missing}
    left_out |= {place: cell.problem for place, cell in placed.items() if cell.problem}
    squares = {place: findings.square_of(cell, place in left_out) for place, cell in placed.items()}
    return render_page(
        "study.html.j2",
        outcome=outcome,
        best=variant_name(outcome.best) if outcome.best else "",
        opening=opening,
        context=context,
        measured=measured,
        written=datetime.now(UTC).date(),
        grid=grid,
        left_out=grid.remarks(left_out.items()),
        data_notes=grid.alike(context.notes),
        changes={name: spell_changes(own) for name, own in context.differences.items()},
        calendar=lay_out_calendar(cells, grid),
        squares=squares,
        tally=findings.tally(squares),
        cleared=sum(square in findings.CLEARED for square in squares.values()),
        findings=findings.group_findings(list(placed.values()), grid),
        not_checked=grid.remarks((at, text) for at in placed for text in findings.not_checked(placed[at])),
        cell_notes=grid.remarks((at, text) for at in placed for text in placed[at].notes),
        reproduction=reproduction(settings_toml, context.checksums),
        **(_comparison(outcome, cells, measured) if outcome.cells else {}),
    )


def mark_out_of_date(page: str, reason: str) -> str:
    """A finished report, with a notice above all else."""
    notice = f"<b>Out of date.</b> {escape(reason)} This is the last finished study."
    return page.replace("<main>", f'<main>\n<div class="notice warn">{notice}</div>', 1)


def _comparison(outcome: Outcome, cells: Sequence[ReportedCell], measured: Measured) -> dict[str, object]:
    """The parts that need at least one compared cell."""
    colours, holding = _colours(outcome), None
    if measured.closes_of and outcome.equity:
        holding = holding_curve(outcome, cells, measured.closes_of)
    leaders = {one.variant: colours[one.variant] for one in (outcome.baseline, *outcome.ranked[:1])}
    return {
        "colours": colours,
        "delta_axes": delta_axes(outcome),
        "breakdowns": {"crypto": by_crypto(outcome), "fold": by_fold(outcome)},
        "importance": importance_charts(measured.importance, leaders),
        "equity": outcome.equity and equity_section(outcome, holding, colours),
        "reliability": outcome.calibration and reliability_charts(outcome.calibration, colours),
        "sweep": outcome.sweep and sweep_charts(outcome.sweep, colours),
    }


def _colours(outcome: Outcome) -> dict[str, str]:
    """Of the models to draw: the baseline, the best variant, those that made money, and the next in rank."""
    ranked = [one.variant for one in outcome.ranked]
    profitable = [name for name in ranked if name in outcome.profitable]
    wanted = dict.fromkeys([outcome.baseline.variant, *ranked[:1], *profitable, *ranked])
    return dict(zip(wanted, SERIES[:_MOST_DRAWN], strict=False))
