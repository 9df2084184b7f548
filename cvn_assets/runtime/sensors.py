"""Sensors, all on by default: new files become partitions, the report refreshes, failures alert."""

from functools import partial

import dagster as dg

from cvn_assets.errors import CvnError
from cvn_assets.pipeline.rollup import Rollup
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.history import is_busy, is_recorded, unrecorded_candles
from cvn_assets.runtime.jobs import CANDLES_JOB, ROLLUP_JOB
from cvn_assets.runtime.partitions import sync_partitions
from cvn_assets.runtime.recovery import end_batch_runs, end_lost_runs
from cvn_assets.store.batch_lock import between_batches
from cvn_assets.store.fingerprints import file_version, fingerprint
from cvn_assets.store.home import Home

_TICK_SECONDS = 10


def build_sensors(home: Home, *, from_candles: bool) -> list[dg.SensorDefinition]:
    sensor = partial(
        dg.sensor, minimum_interval_seconds=_TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )

    @sensor(job_name=CANDLES_JOB if from_candles else None)
    def data_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Keeps the partitions equal to the files, and checks candles that are new or changed."""
        study = Study(home)
        with between_batches(home) as is_free:
            try:
                version = _inputs_version(study)
                if not is_free or version == context.cursor:
                    return dg.SensorResult(skip_reason="No file has changed.")
                sync_partitions(context.instance, study.source.cells)
            except (CvnError, OSError) as error:
                return dg.SensorResult(skip_reason=str(error))
        due = unrecorded_candles(context.instance, study.source) if from_candles else {}
        runs = [
            dg.RunRequest(f"{key}:{stored.fingerprint}", partition_key=key) for key, stored in due.items()
        ]
        return dg.SensorResult(runs, cursor=version)

    @sensor(job_name=ROLLUP_JOB)
    def refresh_report(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Refreshes the results, gate and report once work has stopped, even if some cells failed."""
        with between_batches(home) as is_free:
            if not is_free or is_busy(context.instance):
                return dg.SensorResult(skip_reason="Waiting for runs to finish.")
        records = sorted(home.cells.glob("*/*/.records/*.json"))
        study = Study(home)
        try:
            version = fingerprint(_inputs_version(study), [file_version(path) for path in records])
            if not records or version == context.cursor:
                return dg.SensorResult(skip_reason="No cell has changed.")
            if is_recorded(context.instance, "report", None, Rollup(study).report):
                return dg.SensorResult(skip_reason="The report is current.", cursor=version)
        except (CvnError, OSError) as error:
            return dg.SensorResult(skip_reason=str(error))
        return dg.SensorResult([dg.RunRequest()], cursor=version)

    @sensor()
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Reports failed checks and runs to `CVN_ALERT_URLS`, or to the log."""
        with between_batches(home) as is_free:
            return dg.SkipReason(send_alerts(context.instance, Study(home), hold_batches=not is_free))

    @sensor()
    def lost_runs(context: dg.SensorEvaluationContext) -> None:
        """Marks a run as failed when its process has died."""
        with between_batches(home) as is_free:
            if is_free:
                end_batch_runs(context.instance)
        end_lost_runs(context.instance, Study(home))

    return [data_files, refresh_report, alerts, lost_runs]


def _inputs_version(study: Study) -> str:
    return fingerprint(study.settings, [(path, file_version(path)) for path in study.source.files])
