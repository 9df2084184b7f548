"""Recording today's model and sending its alerts from a command, which cannot count on a running UI."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import dagster as dg

from cvn_assets.defs.resources import study_resource
from cvn_assets.defs.today.board import Board
from cvn_assets.defs.today.changes import due_cryptos, left_cryptos
from cvn_assets.defs.today.looking import Look
from cvn_assets.defs.today.names import HEALTH, REFRESH_JOB
from cvn_assets.defs.today.recording import Event, Recording
from cvn_assets.events import log_event
from cvn_assets.live.refit import RefitOutcome
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.instance import open_instance
from cvn_assets.runtime.launching import QUIET
from cvn_assets.runtime.rounds import finish_recording
from cvn_assets.store.batch_lock import between_batches
from cvn_assets.store.database import plain_database_errors
from cvn_assets.store.home import Home


def tell_of_models(home: Home, outcomes: Sequence[RefitOutcome] = ()) -> list[str]:
    """Returns a note on each model whose health is failing. A fault here is one warning, never an error."""
    try:
        with plain_database_errors(), open_instance(home) as instance:
            return record_and_alert(instance, home, outcomes)
    except Exception as error:  # The command's own work is done and stored, whatever happens here.
        log_event("models_unwatched", level=logging.WARNING, cause=str(error), effect="no alert was sent")
        return []


def record_and_alert(instance: dg.DagsterInstance, home: Home, outcomes: Sequence[RefitOutcome]) -> list[str]:
    """It shares the board and the record of alerts with the UI, so nothing is told twice."""
    look, board = Look(home, datetime.now(UTC)), Board.load(instance)
    if outcomes or due_cryptos(instance, look, board) or left_cryptos(look, board):
        _refresh_job(home, outcomes).execute_in_process(QUIET, instance, raise_on_error=False)
    with between_batches(home) as is_free:
        send_alerts(instance, Study(home), hold_batches=not is_free)
    board = Board.load(instance)
    failures = [board.failure(crypto, HEALTH) for crypto in look.cryptos]
    return [f"Note on {one.crypto}: {one.text} {one.next_step}" for one in failures if one]


def _refresh_job(home: Home, outcomes: Sequence[RefitOutcome]) -> dg.JobDefinition:
    """The UI's job of that name, told what the refit has just found."""

    @dg.op(out={}, required_resource_keys={"study"})
    def show(context: dg.OpExecutionContext) -> Iterator[Event]:
        yield from finish_recording(context, Recording(context, home), outcomes)

    @dg.job(name=REFRESH_JOB, resource_defs={"study": study_resource(home.root)})
    def job() -> None:
        show()

    return job
