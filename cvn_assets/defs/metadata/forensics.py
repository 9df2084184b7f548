"""F1 to F6, with one asset check per probe, and `forensic_verdict`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from cvn_assets.defs.metadata.presentation import DeclaredCheck, Described, Presentation, table
from cvn_assets.defs.partitions import partition_key
from cvn_assets.events import log_event
from cvn_assets.forensics.checks import CHECKS
from cvn_assets.forensics.probe import Check
from cvn_assets.forensics.results import Finding, InvariantVerdict
from cvn_assets.pipeline.examining import VERDICT_FILE, load_result, load_verdict
from cvn_assets.pipeline.names import VERDICT
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.home import Cell

NEXT_STEP = "next_step"
_MOST_TABLE_ROWS = 15
_CLEARED = DeclaredCheck("cleared_for_training", "Every check ran, could decide, and found no fault.", True)


def report_verdict(cell: Cell, stored: Artefact, *, is_what_if: bool) -> Iterator[dg.AssetObservation]:
    """Log the verdict, if the artefact holds one, and observe it where its own asset cannot show it."""
    if VERDICT_FILE not in stored.objects:
        return
    verdict = load_verdict(stored)
    log_event(
        "s18_step4_verdict",
        crypto=cell.crypto,
        fold_id=cell.fold,
        status=verdict.status,
        first_divergence=verdict.first_divergence,
    )
    if stored.blocks or is_what_if:
        metadata = {**_verdict_metadata(verdict), "what_if": is_what_if, "path": stored.path(VERDICT_FILE)}
        yield dg.AssetObservation(VERDICT, partition=partition_key(cell), metadata=metadata)


def _describe_check(check: Check, _study: Study, _cell: Cell, stored: Artefact) -> Described:
    result = load_result(stored)
    metadata: dict[str, Any] = {"status": result.status, "notes": result.notes}
    for name, value in result.metrics.items():
        is_table = isinstance(value, list) and value and isinstance(value[0], dict)
        metadata[name] = table(value[:_MOST_TABLE_ROWS]) if is_table else value
    if result.not_checked:
        metadata["not_checked"] = table(
            [{"probe": code, "why": why} for code, why in result.not_checked.items()]
        )
    return metadata, [
        _probe_result(probe.code, [finding for finding in result.findings if finding.code == probe.code])
        for probe in check.probes
        if probe.code not in result.not_checked
    ]


def _probe_result(code: str, findings: list[Finding]) -> dg.AssetCheckResult:
    if not findings:
        return dg.AssetCheckResult(check_name=code, passed=True)
    worst = min(findings, key=lambda finding: finding.severity != "ERROR")
    return dg.AssetCheckResult(
        check_name=code,
        passed=False,
        severity=dg.AssetCheckSeverity[worst.severity],
        description=" ".join(finding.message for finding in findings),
        metadata={
            "columns": ", ".join(dict.fromkeys(column for finding in findings for column in finding.columns)),
            "hypotheses": ", ".join(worst.hypotheses),
            NEXT_STEP: worst.next_step,
        },
    )


def _describe_verdict(_study: Study, _cell: Cell, stored: Artefact) -> Described:
    verdict = load_verdict(stored)
    cleared = dg.AssetCheckResult(
        check_name=_CLEARED.name, passed=not stored.blocks, description=verdict.notes
    )
    return _verdict_metadata(verdict), [cleared]


def _verdict_metadata(verdict: InvariantVerdict) -> dict[str, Any]:
    metadata: dict[str, Any] = verdict.model_dump(exclude={"results"})
    if verdict.findings:
        shown = {"severity", "code", "message"}
        metadata["findings"] = table([finding.model_dump(include=shown) for finding in verdict.findings])
    return metadata


PRESENTATIONS = {
    check.label: Presentation(
        "forensics",
        ("lightgbm" if check.id == "F6" else "numpy",),
        partial(_describe_check, check),
        tuple(DeclaredCheck(probe.code, probe.meaning, probe.blocking) for probe in check.probes),
    )
    for check in CHECKS
} | {VERDICT: Presentation("forensics", ("numpy",), _describe_verdict, (_CLEARED,))}
