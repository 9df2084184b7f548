"""Sensors, all on by default: new files become partitions, the report refreshes, failures alert."""

from functools import partial

import dagster as dg

from cvn_assets.defs.jobs import CANDLES_JOB, ROLLUP_JOB
from cvn_assets.defs.metadata.decision import UP_TO_DATE
from cvn_assets.defs.partitions import partition_key, sync_partitions
from cvn_assets.errors import CvnError
from cvn_assets.pipeline.adopting import as_it_stands
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.names import CANDLES, DECISION
from cvn_assets.pipeline.publishing import mark_report, publish_study, why_out_of_date
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.activity import is_busy
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.planning import plan
from cvn_assets.runtime.recovery import end_batch_runs, end_lost_runs
from cvn_assets.store.batch_lock import between_batches
from cvn_assets.store.fingerprints import file_version, fingerprint
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Partition

_TICK_SECONDS = 10


def build_sensors(loaded: Study) -> list[dg.SensorDefinition]:
    """Each tick takes a new look at the home of `loaded`."""
    home = loaded.home
    sensor = partial(
        dg.sensor, minimum_interval_seconds=_TICK_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING
    )

    @sensor(job_name=CANDLES_JOB if CANDLES in loaded.stages else None)
    def data_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Keeps the partitions equal to the files, and checks candles that are new or changed."""
        study = Study(home)
        with between_batches(home) as is_free:
            try:
                version = _inputs_version(study)
                if not is_free:
                    return dg.SensorResult(skip_reason="Waiting for `cvn run` to finish.")
                if version == context.cursor:
                    return dg.SensorResult(skip_reason="No file has changed.")
                sync_partitions(context.instance, study.source.cells)
            except (CvnError, OSError) as error:
                return dg.SensorResult(skip_reason=str(error))
        stages = study.stages_in("crypto") if CANDLES in loaded.stages else []
        due = plan(context.instance, study, stages, study.source.cryptos)
        runs = [
            dg.RunRequest(
                fingerprint(crypto, stages[0].version, _files_version(study, crypto)),
                partition_key=partition_key(crypto),
            )
            for crypto in due
        ]
        return dg.SensorResult(runs, cursor=version)

    @sensor(job_name=ROLLUP_JOB)
    def refresh_report(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Rolls the study up once its cells are done, or else marks the last one as out of date."""
        with between_batches(home) as is_free:
            if not is_free or is_busy(context.instance):
                return dg.SensorResult(skip_reason="Waiting for runs to finish.")
            try:
                study = as_it_stands(home)
                version = fingerprint(_inputs_version(study), Study(home).settings, home.store.last_change)
                if version == context.cursor:
                    return dg.SensorResult(skip_reason="Nothing has changed.")
                return _refresh(context.instance, study)._replace(cursor=version)
            except (CvnError, OSError) as error:
                return dg.SensorResult(skip_reason=str(error))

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


def _refresh(instance: dg.DagsterInstance, study: Study) -> dg.SensorResult:
    cells = cell_statuses(study)
    if any(cell.is_due for cell in cells) and (reason := why_out_of_date(study)):
        mark_report(study, reason)
        return dg.SensorResult(skip_reason=f"Out of date. {reason}", asset_events=[_up_to_date(reason)])
    if study.settings != Study(study.home).settings:
        return dg.SensorResult(skip_reason="The settings file was edited. `cvn run` or `cvn ui` applies it.")
    if all(cell.is_due for cell in cells) and not latest_study(study.home):
        return dg.SensorResult(skip_reason="No cell has been run.")
    for status in (study.status(stage.name) for stage in study.roll_up):
        # Each attempt would count as a change, and so ask for the next.
        if status.state == "failed":
            return dg.SensorResult(skip_reason=f"The roll-up {status.reason}")
    if plan(instance, study, study.roll_up, [None]):
        return dg.SensorResult([dg.RunRequest()])
    # The settings or files may have gone back to those of the report, which then loses its mark.
    publish_study(study)
    events = [_up_to_date(None)] if latest_study(study.home) else []
    return dg.SensorResult(skip_reason="The report is current.", asset_events=events)


def _up_to_date(objection: str | None) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(
        dg.AssetKey(DECISION),
        UP_TO_DATE.name,
        passed=not objection,
        severity=dg.AssetCheckSeverity.WARN,
        description=objection,
    )


def _inputs_version(study: Study) -> str:
    return fingerprint(study.settings, [(path, file_version(path)) for path in study.source.files])


def _files_version(study: Study, crypto: Partition) -> object:
    return [] if study.source.is_synthetic else list(map(file_version, study.source.digests_of(crypto)))
