"""The jobs that keep every crypto's model current, each in one run, and the schedules that start them."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from cvn_assets.defs.failures import plain_failures
from cvn_assets.defs.run_log import logging_to, write_to
from cvn_assets.defs.today.names import ASSETS, FETCH_JOB, REFIT_JOB, REFRESH_JOB, ROLLBACK_JOB, ROUND_JOB
from cvn_assets.defs.today.recording import Event, Recording
from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.live.inputs import crypto_named
from cvn_assets.live.refit import RefitOutcome, refit
from cvn_assets.market.fetch_newest import fetch_newest
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.activity import GROUP_TAG, unfinished_runs
from cvn_assets.runtime.old_runs import delete_old_refreshes
from cvn_assets.runtime.updating import run_command
from cvn_assets.settings.schedule import Schedule
from cvn_assets.store.batch_lock import sole_batch
from cvn_assets.store.home import Home
from cvn_assets.store.locks import locked
from cvn_assets.store.model_versions import ModelLog, cryptos_with_models

FETCH, UPDATE, REFIT = "fetch", "update of the study", "refit"


class Rollback(dg.Config):
    crypto: str


def build_model_jobs() -> list[Any]:
    refitting = dg.define_asset_job(
        REFIT_JOB,
        list(ASSETS),
        description="Refit one crypto, and show its health and signal.",
        executor_def=dg.in_process_executor,
    )
    ops = {
        ROUND_JOB: fetch_update_refit,
        FETCH_JOB: fetch_and_show,
        REFRESH_JOB: show,
        ROLLBACK_JOB: roll_back,
    }
    return [refitting, *(_job(name, op) for name, op in ops.items())]


def build_schedules(schedule: Schedule) -> list[dg.ScheduleDefinition]:
    """Those that are set. They are on from the start, and the server loads them again after an edit."""
    wanted = [
        ("model_schedule", schedule.cron, ROUND_JOB, [ROUND_JOB]),
        ("signals_schedule", schedule.signals_cron, FETCH_JOB, [ROUND_JOB, FETCH_JOB]),
    ]
    return [_schedule(name, cron, job, rivals) for name, cron, job, rivals in wanted if cron]


@dg.op(
    out={}, description="Fetch, update the study and refit every crypto. A fault in one part stops no other."
)
def fetch_update_refit(context: dg.OpExecutionContext, study: dg.ResourceParam[Study]) -> Iterator[Event]:
    home, recording, group = study.home, Recording(context, study.home), context.run_id[:8]
    # The study's runs join the group, so the whole round's alerts make one message.
    context.instance.add_run_tags(context.run_id, {GROUP_TAG: group})
    with plain_failures(), locked(home, "round"):
        with logging_to(context.log):
            _fetch(recording, home)
            _update(context, recording, home, group)
            outcomes = _refit(recording, home)
            if study.settings.schedule.signals_cron:
                # That schedule has stood aside since the round began.
                _fetch(recording, home)
        yield from finish_recording(context, recording, outcomes)


@dg.op(out={}, description="Fetch, and show each model's health and signal. It trains nothing.")
def fetch_and_show(context: dg.OpExecutionContext, study: dg.ResourceParam[Study]) -> Iterator[Event]:
    recording = Recording(context, study.home)
    with plain_failures(), logging_to(context.log):
        _fetch(recording, study.home)
    yield from finish_recording(context, recording)


@dg.op(out={}, description="Show each model, with its health and signal, as it now is. It trains nothing.")
def show(context: dg.OpExecutionContext, study: dg.ResourceParam[Study]) -> Iterator[Event]:
    yield from finish_recording(context, Recording(context, study.home))


@dg.op(description="Make one crypto's previous model current again, as `cvn rollback --crypto` does.")
def roll_back(context: dg.OpExecutionContext, study: dg.ResourceParam[Study], config: Rollback) -> None:
    """The sensor shows the new state. A fault in that would make this run look as if it had failed."""
    with plain_failures():
        if not (known := cryptos_with_models(study.home)):
            raise InputError("no crypto has a model to roll back")
        log = ModelLog(study.home, crypto_named(config.crypto, known))
        undone, restored = log.roll_back()
    done = f"Rolled back version {undone.number} of {log.crypto}. It now has version {restored.number}."
    write_to(context.log, logging.INFO, done)


def _fetch(recording: Recording, home: Home) -> None:
    """A study cannot finish while its files change, so this waits for any `cvn run`."""
    with sole_batch(home):
        study = Study(home)
        exchange, problems = study.settings.schedule.exchange, dict[str, str]()
        try:
            source, studied = study.source, study.source.cryptos
            if exchange and source.is_synthetic:
                raise InputError("schedule.exchange is set, and the study has no folder of candles")
        except InputError as error:
            recording.note(FETCH, {None: str(error) if exchange else None}, "It is not asked for.")
            return
        if exchange:
            # Those that the study leaves out may still feed its features.
            problems = fetch_newest(exchange, {name: source.candle_files(name) for name in source.offered})
            for crypto, why in problems.items():
                log_event("fetch_failed", level=logging.WARNING, crypto=crypto, why=why)
            log_event("fetched", exchange=exchange, markets=len(source.offered) - len(problems))
    passed = "It has succeeded." if exchange else "It is not asked for."
    recording.note(FETCH, {None: None} | {crypto: problems.get(crypto) for crypto in studied}, passed)


def _update(context: dg.OpExecutionContext, recording: Recording, home: Home, group: str) -> None:
    """A cell that is blocked tells of that itself, from its own run."""
    try:
        run_command(context, home, group)
        problem = None
    except dg.Failure as failure:
        problem = failure.description
    recording.note(UPDATE, {None: problem}, "It has run to its end.")


def _refit(recording: Recording, home: Home) -> list[RefitOutcome]:
    try:
        outcomes, problem = refit(home, unattended=True), None
    except InputError as error:
        outcomes, problem = [], str(error)
    recording.note(REFIT, {None: problem}, "It has run to its end.")
    return outcomes


def finish_recording(
    context: dg.OpExecutionContext, recording: Recording, outcomes: Sequence[RefitOutcome] = ()
) -> Iterator[Event]:
    with plain_failures():
        yield from recording.record(outcomes)
        delete_old_refreshes(context.instance)
    recording.finish()


def _job(name: str, op: dg.OpDefinition) -> dg.JobDefinition:
    # These runs are short or due now, so they pass a backfill in the queue.
    @dg.job(
        name=name,
        description=op.description,
        executor_def=dg.in_process_executor,
        run_tags={"dagster/priority": "1"},
    )
    def job() -> None:
        op()

    return job


def _schedule(name: str, cron: str, job: str, rivals: list[str]) -> dg.ScheduleDefinition:
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        for record in unfinished_runs(context.instance):
            if record.dagster_run.job_name in rivals:
                return dg.SkipReason(f"A run of {record.dagster_run.job_name} is still at work.")
        return dg.RunRequest()

    return dg.ScheduleDefinition(
        name,
        cron_schedule=cron,
        job_name=job,
        execution_fn=tick,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description=f"Starts {job}. To change it, edit [schedule] in the settings file.",
    )
