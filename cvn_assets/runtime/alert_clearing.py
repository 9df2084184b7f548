"""Whether a failure still stands. The store decides wherever it saw the failure, and later runs elsewhere."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import dagster as dg

from cvn_assets.defs.partitions import PARTITION_TAG, partition_key, partition_of
from cvn_assets.errors import CvnError
from cvn_assets.pipeline.names import FOLD, VERDICT
from cvn_assets.pipeline.stage import narrowed
from cvn_assets.pipeline.study import Status, Study
from cvn_assets.runtime.alert_ledger import Incident
from cvn_assets.runtime.alert_text import Notice
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Cell, Pool

UNREADABLE = (CvnError, OSError, ValueError)
"""What a mistyped partition or a missing data folder raises."""
_LATER_RUNS = 20


def is_what_if(run: dg.DagsterRun) -> bool:
    limits: Any = run.run_config
    for key in ("resources", "limits", "config"):
        limits = limits.get(key) or {}
    return any(limit is not None for limit in limits.values())


def status_of(study: Study, step: str, key: str | None) -> Status | None:
    """None unless both the step and the partition are the study's."""
    with suppress(*UNREADABLE):
        stages = study.stages_named([step])
        if stages and study.has(partition := partition_of(key, stages)):
            own = narrowed(partition, stages[0].scope)
            if own in study.partitions(stages[0].scope):
                return study.status(step, own)
    return None


def is_of_study(study: Study, steps: Collection[str], key: str | None) -> bool:
    return bool(steps) and all(status_of(study, step, key) for step in steps)


def data_of(study: Study, steps: Iterable[str], key: str | None) -> str:
    """A cell's captured fold, or failing that the files behind the partition."""
    with suppress(*UNREADABLE):
        partition = partition_of(key, study.stages_named(steps))
        if isinstance(partition, Pool):
            return fingerprint(
                [data_of(study, (), partition_key(cell)) for cell in study.cells_of(partition)]
            )
        if isinstance(partition, Cell) and (fold := study.find(FOLD, partition)):
            return fold.digest
        if partition and study.source.has(partition) and not study.source.is_synthetic:
            is_cut = isinstance(partition, Cell) and not study.settings.data.folds
            files = study.source.digests_of(partition[0] if is_cut else partition)
            return fingerprint(list(files.values()))
    return ""


def review(
    instance: dg.DagsterInstance, study: Study, incidents: list[Incident], busy: Collection[str | None]
) -> None:
    """Clear what passes or has left the study. A partition that is `busy` may yet fail, and so waits."""
    for incident in incidents:
        if incident.failure.kind != "failed" or incident.is_on_board or incident.partition in busy:
            continue
        with suppress(*UNREADABLE):
            if not incident.clearing:
                like = [other for other in incidents if other.partition == incident.partition]
                if clearing := _clearing(instance, study, incident, like):
                    incident.turn(clearing)
            elif _is_back(study, incident) and not any(
                other.is_open and other.partition == incident.partition for other in incidents
            ):
                incident.turn(None)


def passes(study: Study, steps: Iterable[str], key: str | None) -> bool:
    """Those steps are done. A cell must also be cleared by forensics, and have no stage that failed."""
    stages = study.stages_named(steps)
    needed, partition = [stage.name for stage in stages], partition_of(key, stages)
    if isinstance(partition, Cell):
        if _states(study, partition) & {"blocked", "failed"}:
            return False
        needed.append(VERDICT)
    return all((status := status_of(study, step, key)) and status.state == "done" for step in needed)


def _clearing(
    instance: dg.DagsterInstance, study: Study, incident: Incident, like: list[Incident]
) -> Notice | None:
    key, steps = incident.partition, incident.steps
    cleared = replace(incident.failure, kind="cleared", next_step="", link="/runs", overview="/runs")
    incident.is_of_study |= is_of_study(study, steps, key)
    if not incident.is_of_study:
        is_redone = _is_redone(instance, incident)
        return replace(cleared, finding="A later run of it succeeded.") if is_redone else None
    partition = partition_of(key, study.stages_named(steps))
    if not study.has(partition):
        return replace(cleared, kind="left", finding="It has left the study, and was not shown to pass.")
    if not (kept := [step for step in steps if step in study.stages]):
        return replace(
            cleared, kind="left", finding="That step has left the study, and was not shown to pass."
        )
    incident.is_in_store |= not passes(study, steps, key)
    awaited = [step for other in like if other.is_open and other.is_of_study for step in other.steps]
    if not passes(study, awaited, key) or not (incident.is_in_store or _is_redone(instance, incident)):
        return None
    is_untrained = isinstance(partition, Cell) and "due" in _states(study, partition)
    page = f"/assets/{kept[0]}?view={'partitions' if key else 'events'}"
    return replace(
        cleared,
        finding="It passes F1 to F6. Its models or scores are still due." if is_untrained else "It passes.",
        link=f"{page}&partition={quote(key)}" if key else page,
        overview=page,
    )


def _states(study: Study, cell: Cell) -> set[str]:
    return {study.status(stage.name, cell).state for stage in study.stages_in("cell")}


def _is_back(study: Study, incident: Incident) -> bool:
    """Data that is put back needs no run: the store still holds the check that it failed."""
    return any(
        (status := status_of(study, step, incident.partition))
        and (status.state, status.stage) == ("blocked", step)
        and incident.data == data_of(study, incident.steps, incident.partition)
        for step in incident.steps
    )


def _is_redone(instance: dg.DagsterInstance, incident: Incident) -> bool:
    wanted = dg.RunsFilter(
        statuses=[dg.DagsterRunStatus.SUCCESS],
        job_name=None if incident.partition and incident.steps else incident.job,
        tags={PARTITION_TAG: incident.partition} if incident.partition else None,
    )
    for record in instance.get_run_records(wanted, limit=_LATER_RUNS):
        if record.storage_id > incident.run_number and not is_what_if(record.dagster_run):
            events = instance.all_logs(record.dagster_run.run_id, of_type=dg.DagsterEventType.STEP_SUCCESS)
            done = {event.step_key for event in events}
            # For the study's own steps the store answers for the rest, which a later run had no need to do.
            if done.issuperset(incident.steps) or (
                incident.is_of_study and done.intersection(incident.steps)
            ):
                return True
    return False
