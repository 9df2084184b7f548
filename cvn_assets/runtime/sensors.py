"""Sensors, all on by default: the UI follows the files, changed cells are checked, and failures alert."""

from collections.abc import Callable
from functools import partial

import dagster as dg

from cvn_assets.defs.jobs import CANDLES_JOB, CELL_JOB, POOL_JOB, ROLLUP_JOB
from cvn_assets.defs.today.names import REFRESH_JOB
from cvn_assets.errors import CvnError
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.activity import is_busy
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.following import (
    awaits_update,
    check_changed_cells,
    follow_inputs,
    inputs_version,
    mark_if_out_of_date,
    refresh_roll_up,
    settings_version,
    show_pooled_work,
)
from cvn_assets.runtime.following_models import follow_models
from cvn_assets.runtime.reconciling import latest_inputs_version
from cvn_assets.runtime.recovery import end_batch_runs, end_lost_runs
from cvn_assets.store.batch_lock import between_batches
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home

_TICK_SECONDS = 5


def build_sensors(loaded: Study) -> list[dg.SensorDefinition]:
    """Each tick takes a new look at the home of `loaded`."""
    home = loaded.home
    sensor = partial(
        dg.sensor, minimum_interval_seconds=_TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )

    @sensor(job_name=CANDLES_JOB if CANDLES in loaded.stages else None)
    def data_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Keeps partitions and colours true to the files and settings, and reads changed candles."""
        follow = partial(follow_inputs, context.instance, loaded)
        return _on_change(context, home, follow, while_busy=follow)

    @sensor(job_name=CELL_JOB)
    def changed_cells(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Runs F1 to F6 again on each cell whose file or settings have changed. It trains nothing."""
        return _on_change(context, home, partial(check_changed_cells, context.instance, loaded))

    @sensor(job_name=POOL_JOB)
    def pooled_work(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Records the pooled checks and models that runs of single cells have made."""
        return _on_change(context, home, partial(show_pooled_work, context.instance, loaded))

    @sensor(job_name=ROLLUP_JOB)
    def refresh_report(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Rolls the study up once its cells are done, or else marks the last one as out of date."""
        refresh = partial(refresh_roll_up, context.instance, home)
        return _on_change(context, home, refresh, while_busy=partial(mark_if_out_of_date, home))

    @sensor(job_name=REFRESH_JOB, minimum_interval_seconds=2 * _TICK_SECONDS)
    def current_models(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Keeps each model, its health and its signal true to the files and the clock. It trains nothing."""
        try:
            return follow_models(context.instance, home, context.cursor)
        except (CvnError, OSError) as error:
            return dg.SensorResult(skip_reason=str(error))

    @sensor(minimum_interval_seconds=2 * _TICK_SECONDS)
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Reports failed checks and runs to `CVN_ALERT_URLS`, or to the log."""
        with between_batches(home) as is_free:
            return dg.SkipReason(send_alerts(context.instance, Study(home), hold_batches=not is_free))

    @sensor(minimum_interval_seconds=2 * _TICK_SECONDS)
    def lost_runs(context: dg.SensorEvaluationContext) -> None:
        """Marks a run as failed when its process has died."""
        with between_batches(home) as is_free:
            if is_free:
                end_batch_runs(context.instance)
        end_lost_runs(context.instance, Study(home))

    for_pools = [pooled_work] if loaded.stages_in("pool") else []
    for_candles = [current_models] if CANDLES in loaded.stages else []
    return [data_files, changed_cells, *for_pools, refresh_report, *for_candles, alerts, lost_runs]


def _on_change(
    context: dg.SensorEvaluationContext,
    home: Home,
    act: Callable[[], dg.SensorResult],
    *,
    while_busy: Callable[[], dg.SensorResult | None] = lambda: None,
) -> dg.SensorResult:
    """Act once after each change. While runs are at work, only a change of the user's own counts."""
    instance, waiting = context.instance, dg.SensorResult(skip_reason="Waiting for runs to finish.")
    with between_batches(home) as is_free:
        if not is_free:
            return waiting
        try:
            settings = settings_version(home)
            if (context.cursor or "").startswith(settings) and awaits_update(home):
                return dg.SensorResult(skip_reason="The new candles join the study when it is next updated.")
            # In this order, a run that starts meanwhile is either seen at work or counts as the next change.
            work, busy = _work_version(instance, home), is_busy(instance)
            inputs = f"{settings}-{inputs_version(home)}"
            state = inputs if busy else f"{inputs}-{work}"
            if (context.cursor or "").startswith(state):
                return dg.SensorResult(skip_reason="Nothing has changed.")
            return ((while_busy if busy else act)() or waiting)._replace(cursor=state)
        except (CvnError, OSError) as error:
            return dg.SensorResult(skip_reason=str(error))


def _work_version(instance: dg.DagsterInstance, home: Home) -> str:
    latest_run = [run.run_id for run in instance.get_runs(limit=1)]
    return fingerprint(home.store.last_change, latest_run, latest_inputs_version(instance))
