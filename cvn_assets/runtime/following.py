"""What the sensors do when a file, a setting or the stored work has changed."""

import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg

from cvn_assets.defs import asset_index
from cvn_assets.defs.inputs import INPUTS, USABLE, why_unusable
from cvn_assets.defs.jobs import UPDATE_ADVICE
from cvn_assets.defs.metadata.decision import UP_TO_DATE
from cvn_assets.defs.partitions import partition_key, sync_partitions
from cvn_assets.errors import CvnError, InputError
from cvn_assets.pipeline.adopting import as_it_stands
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.names import CANDLES, DECISION
from cvn_assets.pipeline.observing import feature_files
from cvn_assets.pipeline.publishing import mark_report, publish_study, why_out_of_date
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.activity import GROUP_TAG
from cvn_assets.runtime.planning import not_shown, plan
from cvn_assets.runtime.reconciling import latest_inputs_version, reconcile, record_inputs
from cvn_assets.store.fingerprints import file_version, fingerprint
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Cell, Home
from cvn_assets.store.stored_settings import StoredSettings


def inputs_version(home: Home) -> str:
    """Changes with the code, and with each write to the settings or data, even one that undoes another."""
    return fingerprint(*(_look(home, study_of) for study_of in (Study, as_it_stands)))


def settings_version(home: Home) -> str:
    """Changes with the code, and with each edit of the study's settings, also one that cannot be applied."""
    stored = StoredSettings.read(home)
    code = [stage.code_version for stage in Study(home, stored.settings).stages.values()]
    try:
        edited: object = stored.updated(None, None, None).settings.unscheduled
    except InputError as error:
        edited = str(error)
    return fingerprint(code, stored.settings.unscheduled, edited)


def awaits_update(home: Home) -> bool:
    """Under a schedule, candles may grow at every bar, and each bar would cost a run for every cell."""
    study = Study(home)
    with suppress(InputError):
        return study.settings.schedule.is_on and any(
            study.status(CANDLES, crypto).state == "due" for crypto in study.source.cryptos
        )
    return False


def follow_inputs(instance: dg.DagsterInstance, loaded: Study) -> dg.SensorResult:
    home = loaded.home
    problem = why_unusable(home)
    study = Study(home)
    reconcile(instance, study, problem)
    stages = [stage for stage in study.stages_in("crypto") if stage.name in loaded.stages]
    version, tags = _occasion(instance, home), _new_group()
    runs = [
        dg.RunRequest(fingerprint(version, crypto), partition_key=partition_key(crypto), tags=tags)
        for crypto in (plan(instance, study, stages, study.source.cryptos) if stages else ())
    ]
    return dg.SensorResult(runs, skip_reason=None if runs else problem or "The UI is up to date.")


def check_changed_cells(instance: dg.DagsterInstance, loaded: Study) -> dg.SensorResult:
    """Also records stored work that the UI does not show, such as models whose fold is cleared again."""
    study = Study(loaded.home)
    if CANDLES in study.stages and any(
        study.status(CANDLES, crypto).state != "done" for crypto in study.source.cryptos
    ):
        return dg.SensorResult(skip_reason="Waiting for every crypto's candles to pass their checks.")
    stages = [stage for stage in study.stages_in("cell") if stage.name in loaded.stages]
    forensics = study.stages.keys() - study.after_forensics
    wanted = not_shown(instance, study, stages, study.source.cells)
    for cell in _cells_to_watch(instance, study):
        due = [s.name for s in stages if s.name in forensics and study.status(s.name, cell).state == "due"]
        wanted[cell] = wanted.get(cell, []) + due
    return _requests(instance, study, wanted, otherwise="No cell needs to be checked again.")


def show_pooled_work(instance: dg.DagsterInstance, loaded: Study) -> dg.SensorResult:
    """A run of one cell makes the pooled models that it needs, but cannot record assets of a whole fold."""
    study = Study(loaded.home)
    stages = [stage for stage in study.stages_in("pool") if stage.name in loaded.stages]
    wanted = not_shown(instance, study, stages, study.partitions("pool"))
    return _requests(instance, study, wanted, otherwise="All pooled work is shown.")


def _requests(
    instance: dg.DagsterInstance, study: Study, wanted: Mapping[Any, list[str]], otherwise: str
) -> dg.SensorResult:
    version, tags = _occasion(instance, study.home), _new_group()
    runs = [
        dg.RunRequest(
            fingerprint(version, partition, names),
            partition_key=partition_key(partition),
            asset_selection=list(map(dg.AssetKey, names)),
            tags=tags,
        )
        for partition, names in wanted.items()
        if names
    ]
    if runs:
        # `data_files` may not have had its turn since a new fold was full.
        sync_partitions(instance, study.source)
    return dg.SensorResult(runs, skip_reason=None if runs else otherwise)


def mark_if_out_of_date(home: Home) -> dg.SensorResult | None:
    """Says so on the last report and decision, if no roll-up can make them current."""
    problem, study = why_unusable(home), Study(home)
    if problem:
        return _out_of_date(study, f"The settings or data cannot be used: {problem}", advice="")
    if any(cell.is_due for cell in cell_statuses(study)) and (reason := why_out_of_date(study)):
        return _out_of_date(study, reason, UPDATE_ADVICE)
    return None


def refresh_roll_up(instance: dg.DagsterInstance, home: Home) -> dg.SensorResult:
    if marked := mark_if_out_of_date(home):
        return marked
    study = Study(home)
    if all(cell.is_due for cell in cell_statuses(study)) and not latest_study(home):
        return dg.SensorResult(skip_reason="No cell has been run.")
    for status in (study.status(stage.name) for stage in study.roll_up):
        # Each attempt would count as a change, and so ask for the next.
        if status.state == "failed":
            return dg.SensorResult(skip_reason=f"The roll-up {status.reason}")
    record_inputs(instance, study)
    if plan(instance, study, study.roll_up, [None]):
        key = fingerprint(_occasion(instance, home), latest_inputs_version(instance), home.store.last_change)
        return dg.SensorResult([dg.RunRequest(key)])
    # The settings or files may have gone back to those of the report, which then loses its mark.
    publish_study(study)
    events = [_up_to_date(None)] if latest_study(home) else []
    return dg.SensorResult(skip_reason="The report is current.", asset_events=events)


def _occasion(instance: dg.DagsterInstance, home: Home) -> str:
    """Goes into each run's key, so that one that crashed or was cancelled is not started again and again.

    A folder that was away can come back untouched, and what was withdrawn meanwhile has to be shown again.
    """
    return fingerprint(inputs_version(home), asset_index.last_failure(instance, INPUTS, USABLE))


def _cells_to_watch(instance: dg.DagsterInstance, study: Study) -> list[Cell]:
    """Until a study has finished, a cell that nobody has run is left alone."""
    if latest_study(study.home):
        return study.source.cells
    changed = asset_index.withdrawn_partitions(instance)
    return [cell for cell in study.source.cells if partition_key(cell) in changed]


def _out_of_date(study: Study, reason: str, advice: str) -> dg.SensorResult:
    mark_report(study, reason)
    events = [_up_to_date(f"{reason} {advice}".strip())] if latest_study(study.home) else []
    return dg.SensorResult(skip_reason=f"Out of date. {reason}", asset_events=events)


def _up_to_date(objection: str | None) -> dg.AssetCheckEvaluation:
    return dg.AssetCheckEvaluation(
        dg.AssetKey(DECISION),
        UP_TO_DATE.name,
        passed=not objection,
        severity=dg.AssetCheckSeverity.WARN,
        description=objection,
    )


def _new_group() -> dict[str, str]:
    return {GROUP_TAG: uuid.uuid4().hex[:8]}


def _look(home: Home, study_of: Callable[[Home], Study]) -> object:
    try:
        study = study_of(home)
        files = [*study.source.files, *feature_files(study), *filter(Path.is_file, [home.settings_file])]
        code = [stage.code_version for stage in study.stages.values()]
        return code, study.settings, [(path, file_version(path)) for path in files]
    except (CvnError, OSError) as error:
        return str(error)
