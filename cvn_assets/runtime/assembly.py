"""A home's whole definitions: its graph, with the executor and the sensors that keep it running."""

import dagster as dg

from cvn_assets.defs.graph import build_graph
from cvn_assets.pipeline.adopting import as_adopted
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.runtime.executor import celery_executor
from cvn_assets.runtime.mlflow_sensor import mlflow_sensors
from cvn_assets.runtime.rounds import build_model_jobs, build_schedules
from cvn_assets.runtime.sensors import build_sensors
from cvn_assets.runtime.updating import update_study
from cvn_assets.store.home import Home
from cvn_assets.store.opening import home_from_environment


def assemble(home: Home) -> dg.Definitions:
    study = as_adopted(home)
    # A process per step would spend ten times the work on imports.
    executor = (
        celery_executor(home) if study.settings.execution.executor == "celery" else dg.in_process_executor
    )
    return dg.Definitions.merge(
        build_graph(study),
        dg.Definitions(
            jobs=[update_study, *(build_model_jobs() if CANDLES in study.stages else [])],
            schedules=build_schedules(study.settings.schedule),
            sensors=[*build_sensors(study), *mlflow_sensors(home)],
            executor=executor,
        ),
    )


def job_of(name: str) -> dg.JobDefinition:
    """How a Celery worker finds the job of a run, in its own home."""
    return assemble(home_from_environment()).resolve_job_def(name)
