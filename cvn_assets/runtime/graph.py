"""Builds the Dagster definitions of a home's study."""

from pathlib import Path

import dagster as dg

from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.assets.data import candles, captured_fold_asset
from cvn_assets.runtime.assets.forensics import check_assets, forensic_verdict
from cvn_assets.runtime.assets.models import comparison_asset, focal_derivatives, model_asset
from cvn_assets.runtime.assets.rollup import finetune_results, gate_decision, report
from cvn_assets.runtime.jobs import build_jobs
from cvn_assets.runtime.resources import LimitOverrides, study_resource
from cvn_assets.runtime.sensors import build_sensors
from cvn_assets.runtime.workers import celery_executor
from cvn_assets.store.home import Home


def build_definitions(home: Home) -> dg.Definitions:
    """Reads only the stored settings, so the graph loads even while the data is broken."""
    settings = Study(home).settings
    from_candles = settings.data.folds is None
    return dg.Definitions(
        assets=[
            *([candles] if from_candles else []),
            captured_fold_asset(from_candles=from_candles),
            *check_assets(),
            forensic_verdict,
            focal_derivatives,
            *(model_asset(settings, variant) for variant in settings.variant_names),
            comparison_asset(settings),
            finetune_results,
            gate_decision,
            report,
        ],
        jobs=build_jobs(from_candles=from_candles),
        sensors=build_sensors(home, from_candles=from_candles),
        resources={"study": study_resource(home), "limits": LimitOverrides()},
        # A process per step would spend ten times the work on imports.
        executor=celery_executor() if settings.execution.executor == "celery" else dg.in_process_executor,
    )


def job_of(home: str, name: str) -> dg.JobDefinition:
    """How a Celery worker finds the job of a run."""
    return build_definitions(Home.open(Path(home))).resolve_job_def(name)
