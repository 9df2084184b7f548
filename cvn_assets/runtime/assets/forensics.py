"""F1 to F6, with one asset check per probe, and `forensic_verdict`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from cvn_assets.forensics.checks import CHECKS
from cvn_assets.forensics.probe import Check
from cvn_assets.forensics.results import Finding, ForensicResult, InvariantVerdict
from cvn_assets.pipeline.capturing import stored_fold
from cvn_assets.pipeline.examination import Examination, read_result, read_verdict
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.assets.reporting import Reported, materialised, selected, table, working_on
from cvn_assets.runtime.partitions import CELLS
from cvn_assets.runtime.resources import LimitOverrides
from cvn_assets.store.artefact import Artefact
from cvn_assets.store.fingerprints import code_version

VERDICT = "forensic_verdict"
NEXT_STEP = "next_step"
FINGERPRINT = "fingerprint"
_MOST_TABLE_ROWS = 15


def _spec(name: str, upstream: str, description: str) -> dg.AssetSpec:
    return dg.AssetSpec(
        name,
        deps=[upstream],
        description=description,
        group_name="forensics",
        kinds={"lightgbm" if name.startswith("F6") else "numpy"},
        code_version=code_version("forensics"),
        partitions_def=CELLS,
    )


def check_assets() -> list[dg.AssetsDefinition]:
    upstreams = ["captured_fold", *(check.label for check in CHECKS)]
    return [_check_asset(check, upstream) for check, upstream in zip(CHECKS, upstreams, strict=False)]


def _check_asset(check: Check, upstream: str) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=check.label,
        specs=[_spec(check.label, upstream, check.description)],
        check_specs=[
            dg.AssetCheckSpec(
                probe.code,
                asset=check.label,
                description=probe.meaning,
                blocking=probe.blocking,
                partitions_def=CELLS,
            )
            for probe in check.probes
        ],
        # A probe that could not run gives no result, so that the UI shows it as skipped and not as passed.
        can_subset=True,
    )
    def run_check(
        context: dg.AssetExecutionContext, study: dg.ResourceParam[Study], limits: LimitOverrides
    ) -> Iterator[Reported]:
        with working_on(context, study) as cell:
            examination = Examination(study, cell, stored_fold(study, cell), limits.given())
            made = examination.run(check)
            result = read_result(made.artefact)
            probes = [
                _probe_result(
                    probe.code, [finding for finding in result.findings if finding.code == probe.code]
                )
                for probe in check.probes
                if probe.code not in result.not_checked
            ]
            yield from selected(context, materialised(study, made, _result_metadata(result)), probes)
            if result.status == "FAIL":
                yield _blocked(context, examination.verdict)

    return run_check


@dg.multi_asset(
    specs=[
        _spec(VERDICT, CHECKS[-1].label, "One verdict per cell. Only NO_DIVERGENCE clears it for training.")
    ],
    check_specs=[
        dg.AssetCheckSpec(
            "cleared_for_training",
            asset=VERDICT,
            description="Every check ran, could decide, and found no fault.",
            blocking=True,
            partitions_def=CELLS,
        )
    ],
    can_subset=True,
)
def forensic_verdict(
    context: dg.AssetExecutionContext, study: dg.ResourceParam[Study], limits: LimitOverrides
) -> Iterator[Reported]:
    with working_on(context, study) as cell:
        made = Examination(study, cell, stored_fold(study, cell), limits.given()).conclude()
        verdict = read_verdict(made.artefact)
        is_cleared = verdict.status == "NO_DIVERGENCE"
        cleared = dg.AssetCheckResult(
            check_name="cleared_for_training", passed=is_cleared, description=verdict.notes
        )
        yield from selected(context, materialised(study, made, _verdict_metadata(verdict)), [cleared])
        if not is_cleared:
            yield _blocked(context, made.artefact)


def _blocked(context: dg.AssetExecutionContext, verdict: Artefact) -> dg.AssetObservation:
    """A failed check stops the run before the verdict's own step, so the verdict is shown from here."""
    metadata = {
        **_verdict_metadata(read_verdict(verdict)),
        "path": verdict.path,
        FINGERPRINT: verdict.fingerprint,
    }
    return dg.AssetObservation(VERDICT, partition=context.partition_key, metadata=metadata)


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


def _result_metadata(result: ForensicResult) -> dict[str, Any]:
    metadata: dict[str, Any] = {"status": result.status, "notes": result.notes}
    for name, value in result.metrics.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            metadata[name] = table(value[:_MOST_TABLE_ROWS])
        else:
            metadata[name] = value
    if result.not_checked:
        metadata["not_checked"] = table(
            [{"probe": code, "why": why} for code, why in result.not_checked.items()]
        )
    return metadata


def _verdict_metadata(verdict: InvariantVerdict) -> dict[str, Any]:
    metadata: dict[str, Any] = verdict.model_dump(exclude={"results"})
    if verdict.findings:
        shown = {"severity", "code", "message"}
        metadata["findings"] = table([finding.model_dump(include=shown) for finding in verdict.findings])
    return metadata
