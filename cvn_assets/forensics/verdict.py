"""From the checks' results to one verdict."""

from collections.abc import Sequence

from cvn_assets.forensics.checks import CHECKS
from cvn_assets.forensics.probe import HYPOTHESES, Check, listing
from cvn_assets.forensics.results import ForensicResult, InvariantVerdict

SECOND_CELL = "Next step: diagnose a second cell, such as another crypto or a longer fold."
VOUCH = "If a suspected column is known when the decision is made, add it to forensics.trusted_columns."


def conclude(results: Sequence[ForensicResult]) -> InvariantVerdict:
    """The verdict lists all six checks. Those that `results` lacks are SKIPPED, and cannot clear a fold."""
    given = {result.check_label: result for result in results}
    failed = next(
        (check for check in CHECKS if check.label in given and given[check.label].status == "FAIL"), None
    )
    why_not_run = f"{failed.id} failed first" if failed else "it was not run"
    complete = {check.id: given.get(check.label) or _not_run(check, why_not_run) for check in CHECKS}
    if failed:
        return _located(failed.id, complete)
    skipped = [check for check, result in complete.items() if result.status == "SKIPPED"]
    return InvariantVerdict(
        status="INCONCLUSIVE" if skipped else "NO_DIVERGENCE",
        first_divergence=None,
        implicated_hypothesis=[],
        results=list(complete.values()),
        notes=f"{skipped[0]}: {complete[skipped[0]].notes} {SECOND_CELL}"
        if skipped
        else _clean_notes(complete),
    )


def _located(check_id: str, results: dict[str, ForensicResult]) -> InvariantVerdict:
    errors = [finding for finding in results[check_id].findings if finding.severity == "ERROR"]
    hypotheses = list(dict.fromkeys(hypothesis for finding in errors for hypothesis in finding.hypotheses))
    causes = " or ".join(f"{hypothesis} ({HYPOTHESES[hypothesis]})" for hypothesis in hypotheses)
    observed = errors[0].message.removesuffix(errors[0].next_step).strip()
    return InvariantVerdict(
        status="DIVERGENCE_LOCATED",
        first_divergence=check_id,
        implicated_hypothesis=hypotheses,
        results=list(results.values()),
        notes=f"{check_id} failed, which points to {causes}. {observed} Next step: {errors[0].next_step}",
    )


def _clean_notes(results: dict[str, ForensicResult]) -> str:
    findings = [finding for result in results.values() for finding in result.findings]
    if suspects := [*dict.fromkeys(column for finding in findings for column in finding.suspected)]:
        return (
            f"Nothing blocks training, but {listing(suspects)} may look ahead or leak. "
            f"Next step: trust no backtest until you have checked. {VOUCH}"
        )
    if codes := dict.fromkeys(finding.code for finding in findings):
        return f"No check found a fault in the fold. Next step: read the warnings ({', '.join(codes)})."
    return (
        "No check found a fault in the fold. Next step: train. If training still stops early, "
        "record it with capture() and diagnose that file."
    )


def _not_run(check: Check, reason: str) -> ForensicResult:
    return ForensicResult(
        check_label=check.label,
        status="SKIPPED",
        notes=f"Skipped: {reason}.",
        not_checked={probe.code: reason for probe in check.probes},
    )
