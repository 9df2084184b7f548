"""The jobs, as selections of the asset graph."""

from typing import Any

import dagster as dg

from cvn_assets.pipeline.names import DERIVATIVES
from cvn_assets.pipeline.stage import Stage
from cvn_assets.pipeline.study import Study

CANDLES_JOB = "read_candles"
PROOF_JOB = "prove_derivatives"
STORED_CAPTURE_JOB = "forensics_on_stored_capture"
POOL_JOB = "pooled_fold"
CELL_JOB = "full_cell"
ROLLUP_JOB = "roll_up"
UPDATE_JOB = "update_study"
UPDATE_ADVICE = f"Launch the job {UPDATE_JOB}, which runs only what is due."

_FORENSICS = dg.AssetSelection.groups("forensics")


def build_jobs(study: Study) -> list[Any]:
    forensics = [stage for stage in study.stages_in("cell") if stage.name not in study.after_forensics]
    jobs = [
        dg.define_asset_job(
            "forensics_only", _assets_of(forensics), description="Capture a fold and run F1 to F6."
        ),
        dg.define_asset_job(
            STORED_CAPTURE_JOB,
            _FORENSICS,
            description="Run F1 to F6 on the fold as last captured.",
        ),
        dg.define_asset_job(
            CELL_JOB,
            _assets_of([*study.stages_in("cell"), study.stages[DERIVATIVES]]),
            description="Capture, forensics, every variant and every calibrator, for one crypto × fold.",
        ),
        dg.define_asset_job(
            ROLLUP_JOB,
            _assets_of(study.roll_up),
            description="Predictions, results, gate and report, from the cells that are current.",
            executor_def=dg.in_process_executor,
        ),
        dg.define_asset_job(
            PROOF_JOB,
            DERIVATIVES,
            description="Prove the focal derivatives.",
            executor_def=dg.in_process_executor,
        ),
    ]
    if per_crypto := study.stages_in("crypto"):
        description = "Read and check one crypto's candles."
        jobs.append(
            dg.define_asset_job(
                CANDLES_JOB,
                _assets_of(per_crypto),
                description=description,
                executor_def=dg.in_process_executor,
            )
        )
    if per_pool := study.stages_in("pool"):
        description = "Pool one fold's cryptos, check those rows, and train the pooled variants."
        jobs.append(dg.define_asset_job(POOL_JOB, _assets_of(per_pool), description=description))
    return jobs


def _assets_of(stages: list[Stage]) -> dg.AssetSelection:
    return dg.AssetSelection.assets(*(stage.name for stage in stages))
