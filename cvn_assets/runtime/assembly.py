"""A home's whole definitions: its graph, with the executor and the sensors that keep it running."""

from pathlib import Path

import dagster as dg

from cvn_assets.defs.graph import build_graph
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.sensors import build_sensors
from cvn_assets.runtime.workers import celery_executor
from cvn_assets.store.home import Home
from cvn_assets.store.opening import open_home


def assemble(home: Home) -> dg.Definitions:
    study = Study(home)
    # A process per step would spend ten times the work on imports.
    executor = celery_executor() if study.settings.execution.executor == "celery" else dg.in_process_executor
    return dg.Definitions.merge(
        build_graph(study), dg.Definitions(sensors=build_sensors(study), executor=executor)
    )


def job_of(home: str, name: str) -> dg.JobDefinition:
    """How a Celery worker finds the job of a run."""
    return assemble(open_home(Path(home))).resolve_job_def(name)
