"""The jobs, as selections of the asset graph."""

from typing import Any

import dagster as dg

CANDLES_JOB = "read_candles"
PROOF_JOB = "prove_derivatives"
STORED_CAPTURE_JOB = "forensics_on_stored_capture"
CELL_JOB = "full_cell"
ROLLUP_JOB = "roll_up"

_FORENSICS = dg.AssetSelection.groups("forensics")
_CAPTURE = dg.AssetSelection.assets("captured_fold")


def build_jobs(*, from_candles: bool) -> list[Any]:
    jobs = [
        dg.define_asset_job(
            "forensics_only", _CAPTURE | _FORENSICS, description="Capture a fold and run F1 to F6."
        ),
        dg.define_asset_job(
            STORED_CAPTURE_JOB,
            _FORENSICS,
            description="Run F1 to F6 on the fold as last captured.",
        ),
        dg.define_asset_job(
            CELL_JOB,
            _CAPTURE | _FORENSICS | dg.AssetSelection.groups("models"),
            description="Capture, forensics, every variant and every calibrator, for one crypto × fold.",
        ),
        dg.define_asset_job(
            ROLLUP_JOB,
            dg.AssetSelection.groups("decision"),
            description="Predictions, results, gate and report, from the cells that are current.",
            executor_def=dg.in_process_executor,
        ),
        dg.define_asset_job(
            PROOF_JOB,
            "focal_derivatives",
            description="Prove the focal derivatives.",
            executor_def=dg.in_process_executor,
        ),
    ]
    if from_candles:
        description = "Read and check one crypto's candles."
        jobs.append(
            dg.define_asset_job(
                CANDLES_JOB, "candles", description=description, executor_def=dg.in_process_executor
            )
        )
    return jobs
