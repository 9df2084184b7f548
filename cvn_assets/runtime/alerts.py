"""Reads failures out of finished runs, and has them and their clearing told."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import dagster as dg

from cvn_assets.defs.jobs import STORED_CAPTURE_JOB, UPDATE_JOB
from cvn_assets.defs.metadata.forensics import NEXT_STEP
from cvn_assets.defs.partitions import PARTITION_TAG, describe_partition
from cvn_assets.defs.today.board import Board
from cvn_assets.defs.today.names import ASSETS
from cvn_assets.defs.today.recording import ON_THE_BOARD
from cvn_assets.events import log_event
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.activity import BACKFILL_TAG, GROUP_TAG, runs_under_way
from cvn_assets.runtime.alert_clearing import (
    UNREADABLE,
    data_of,
    is_of_study,
    is_what_if,
    passes,
    review,
    status_of,
)
from cvn_assets.runtime.alert_delivery import deliver
from cvn_assets.runtime.alert_ledger import KEEP_SECONDS, Incident, Ledger
from cvn_assets.runtime.alert_models import review_models
from cvn_assets.runtime.alert_text import Kind, Notice, storable
from cvn_assets.runtime.recovery import BATCH_TAG
from cvn_assets.runtime.ui_address import ui_url
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.locks import locked

_Event = dg.DagsterEventType
_EVENTS = {
    _Event.ASSET_MATERIALIZATION_PLANNED,
    _Event.ASSET_CHECK_EVALUATION,
    _Event.STEP_FAILURE,
    _Event.RUN_FAILURE,
}
# Process numbers, times and scratch files' names, which differ between two tries that fail alike.
_FIGURES = re.compile(r"\b[a-f\d]*\d[a-f\d]*\b")


def send_alerts(instance: dg.DagsterInstance, study: Study, *, hold_batches: bool = False) -> str:
    """Send each target the messages that it has not had. Returns what happened, in words."""
    with locked(study.home, "alerts"):
        ledger, study = Ledger.load(instance), study.refreshed()
        # Asked on both sides, so that a group that starts or ends in between is not told in parts.
        under_way = runs_under_way(instance)
        recent = _finished_runs(instance, study.settings.alerts.warnings)
        board = Board.load(instance)
        under_way |= runs_under_way(instance)
        ledger.read_runs &= {record.dagster_run.run_id for record in recent}
        for record in reversed(recent):
            run = record.dagster_run
            is_held = run.run_id in under_way or (hold_batches and BATCH_TAG in run.tags)
            if not is_held and run.run_id not in ledger.read_runs:
                _read(instance, study, record, ledger)
        if not hold_batches:
            review(instance, study, ledger.incidents, set(under_way.values()))
        review_models(board, ledger, under_way)
        ledger.forget_old()
        data = "data that cannot be read"
        with suppress(*UNREADABLE):
            data = storable(study.source.description)
        return deliver(instance, ledger, data, ui_url(instance, study))


def failure_reason(failure: dg.DagsterEvent) -> str:
    if not failure.is_step_failure:
        return failure.message or "The run failed."
    data = failure.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    error = data.error and (data.error.cause or data.error)
    return error.message.strip() if error else "The step failed."


def _finished_runs(instance: dg.DagsterInstance, warnings: bool) -> list[dg.RunRecord]:
    """Newest first. A cancelled run may have failed a check before it was stopped."""
    status, oldest = dg.DagsterRunStatus, datetime.now(UTC) - timedelta(seconds=KEEP_SECONDS)
    statuses = [status.FAILURE, status.CANCELED, *([status.SUCCESS] if warnings else [])]
    return list(instance.get_run_records(dg.RunsFilter(statuses=statuses, created_after=oldest)))


def _read(instance: dg.DagsterInstance, study: Study, record: dg.RunRecord, ledger: Ledger) -> None:
    run, reader = record.dagster_run, _RunReader(study, record)
    ledger.read_runs.add(run.run_id)
    # Older homes noted on each run that it had been told. A re-execution inherits the tag.
    if run.tags.get("cvn/alerted") == f"{run.run_id[:8]}:all":
        return
    try:
        events = [entry.get_dagster_event() for entry in instance.all_logs(run.run_id, of_type=_EVENTS)]
        found = [] if is_what_if(run) else list(reader.incidents(events, ledger.incidents))
    except Exception as error:  # Anyone can launch any run, and none may silence the others.
        log_event("run_unreadable", level=logging.WARNING, run_id=run.run_id, cause=type(error).__name__)
        found = [reader.incident("failed", [], "run", "The run failed.", "")] if run.is_failure else []
    for incident in found:
        ledger.add(incident)


def _is_on_the_board(failure: dg.DagsterEvent) -> bool:
    own_words = failure.step_failure_data.user_failure_data
    return bool(own_words and ON_THE_BOARD in own_words.metadata)


class _RunReader:
    def __init__(self, study: Study, record: dg.RunRecord) -> None:
        self.study, self.run, self.number = study, record.dagster_run, record.storage_id
        self.key = self.run.tags.get(PARTITION_TAG) or None

    def incidents(self, events: list[dg.DagsterEvent], known: list[Incident]) -> Iterator[Incident]:
        failed = [event for event in events if event.is_step_failure]
        explained = {event.step_key for event in failed if _is_on_the_board(event)}
        in_own_words = {event.step_key for event in failed if event.step_failure_data.user_failure_data}
        for event in events:
            if event.event_type != _Event.ASSET_CHECK_EVALUATION:
                continue
            if found := self._of_check(event, has_failure=event.step_key in in_own_words):
                explained |= {event.step_key} if found.is_open else set()
                # That job judges the last capture, whose failure stands only if the store says so.
                if self.run.job_name != STORED_CAPTURE_JOB or self._is_stopped(found.steps[0]):
                    yield found
        # That job fails for the sake of the runs that it starts, which tell of their own faults.
        is_told = self.run.job_name == UPDATE_JOB and any(one.is_open and one.is_of_study for one in known)
        if is_told or not self.run.is_failure:
            return
        if others := [event for event in failed if event.step_key not in explained]:
            yield from self._of_steps(others, known)
        elif not explained:
            planned = [event.step_key or "" for event in events if event.is_asset_materialization_planned]
            stages = [step for step in planned if step in self.study.stages]
            reason = next(
                (failure_reason(event) for event in events if event.is_job_failure), "The run failed."
            )
            yield self.incident("failed", stages or planned, "run", reason, "type:RUN_FAILURE")

    def incident(
        self, kind: Kind, steps: list[str], name: str, finding: str, logs: str, *, advice: str | None = None
    ) -> Incident:
        """`logs` filters the run's log down to the cause. Only a check has `advice`, which may be empty."""
        where = describe_partition(self.key, self.study.stages_named(steps)) or self.run.job_name
        link = f"/runs/{self.run.run_id}" + (f"?logs={quote(logs, ':')}" if logs else "")
        is_ours = is_of_study(self.study, steps, self.key)
        return Incident(
            failure=Notice(
                storable(where, 100),
                storable(name, 200),
                kind,
                storable(finding),
                storable(advice or ""),
                link,
                self._overview(kind),
            ),
            partition=self.key,
            job=self.run.job_name,
            run_number=self.number,
            steps=steps,
            data=data_of(self.study, steps, self.key),
            error=fingerprint(_FIGURES.sub("", storable(finding))) if advice is None else "",
            is_of_study=is_ours,
            is_in_store=is_ours and not passes(self.study, steps, self.key),
        )

    def _of_check(self, event: dg.DagsterEvent, *, has_failure: bool) -> Incident | None:
        """The log's row for a check lacks its finding, which its step's failure gives, if it has one."""
        check = event.asset_check_evaluation_data
        is_error = check.severity == dg.AssetCheckSeverity.ERROR
        advice, asset = check.metadata.get(NEXT_STEP), check.asset_key.to_user_string()
        if check.passed or asset in ASSETS or not (is_error or self.study.settings.alerts.warnings):
            return None
        return self.incident(
            "failed" if is_error else "warned",
            [event.step_key or asset],
            f"{asset} / {check.check_name}",
            check.description or "",
            "type:STEP_FAILURE" if is_error and has_failure else check.check_name,
            advice=str(advice.value) if advice else "",
        )

    def _of_steps(self, failures: list[dg.DagsterEvent], known: list[Incident]) -> Iterator[Incident]:
        steps = [event.step_key or "" for event in failures]
        status = status_of(self.study, steps[0], self.key)
        if status and (status.state == "blocked" or (status.state == "failed" and status.stage != steps[0])):
            # The step only refused to go past a fault, so it is that fault which has to clear.
            steps = [status.stage]
            if any(one.is_open and one.partition == self.key and one.steps == steps for one in known):
                return
        yield self.incident("failed", steps, steps[0], failure_reason(failures[0]), "type:STEP_FAILURE")

    def _is_stopped(self, step: str) -> bool:
        status = status_of(self.study, step, self.key)
        return status is not None and (status.state, status.stage) == ("blocked", step)

    def _overview(self, kind: Kind) -> str:
        """The list of the runs that were launched with this one."""
        tags = [tag for tag in (BACKFILL_TAG, GROUP_TAG, BATCH_TAG) if tag in self.run.tags]
        filters = [f"tag:{tag}={storable(self.run.tags[tag], 64)}" for tag in tags[:1]]
        filters += ["status:FAILURE"] if kind == "failed" else []
        return "/runs?view=runs" + "".join(f"&q%5B%5D={quote(each, ':/')}" for each in filters)
