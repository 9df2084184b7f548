"""From a command's arguments to a study, whose settings the home then remembers."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cvn_assets.errors import InputError, StaleError
from cvn_assets.models.learners.booster import require_learner
from cvn_assets.pipeline.calendar import observe_coverage, read_all_candles
from cvn_assets.pipeline.fixed_calendar import log_move, with_calendar, with_inherited_calendar
from cvn_assets.pipeline.handover import received
from cvn_assets.pipeline.names import CANDLES, DECISION
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.file import load_settings
from cvn_assets.store.batch_lock import sole_batch
from cvn_assets.store.following import follow_bucket
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Home
from cvn_assets.store.opening import open_used_home
from cvn_assets.store.stored_settings import StoredSettings


def adopt(
    home: Home, config: Path | None, candles: Path | None, folds: Path | None, buy_class: str | None = None
) -> Study:
    """Apply a command's arguments. The home remembers them only if the data can make the study."""
    if candles and folds:
        raise InputError("give either --candles or --folds, not both")
    if handover := received():
        if handover.unusable:
            raise InputError(handover.unusable)
        return as_adopted(home)
    follow_bucket(home)
    before = with_inherited_calendar(home, StoredSettings.read(home))
    stored, study = _observed(home, _updated(before, config, candles, folds, buy_class), before)
    stored.write(home)
    log_move(before, stored)
    return study


def resume(
    home: Home, config: Path | None, candles: Path | None, folds: Path | None, buy_class: str | None = None
) -> Study:
    """As `adopt`, but if nothing changes it neither reads the data nor waits for a `cvn run`."""
    follow_bucket(home)
    stored = StoredSettings.read(home)
    if (
        home.settings_file.exists()
        and not (candles and folds)
        and _updated(stored, config, candles, folds, buy_class) == stored
    ):
        return Study(home, stored.settings)
    with sole_batch(home):
        if home.settings_file.exists() and not (config or candles or folds or buy_class):
            stored = StoredSettings.read(home)
            edited = _updated(stored, None, None, None, None)
            # An edit of a comment or the schedule must not bring waiting candles into the study.
            if edited.settings.unscheduled == stored.settings.unscheduled:
                edited.write(home)
                return Study(home, edited.settings)
        return adopt(home, config, candles, folds, buy_class)


def as_adopted(home: Home) -> Study:
    """The study that the home remembers, or on a worker the one that its run began with."""
    return Study(home, handover.settings if (handover := received()) else None)


def as_it_stands(home: Home) -> Study:
    """The study with any edit of its settings file, which the home is not made to remember."""
    if received():
        return as_adopted(home)
    before = StoredSettings.read(home)
    stored = _updated(before, None, None, None, None)
    study = Study(home, stored.settings)
    if stored != before:
        # Data that cannot make the study has no current work under any calendar.
        with suppress(InputError, OSError):
            return Study(home, with_calendar(study, stored, before).settings)
    return study


def as_observed(home: Home) -> Study:
    """As it stands, once the data have been looked into. Raises if they cannot make the study."""
    if received():
        return _with_observations(as_adopted(home))
    before = StoredSettings.read(home)
    return _observed(home, _updated(before, None, None, None, None), before)[1]


def decided_study(root: Path) -> Study:
    """The home's study, if its stored decision still holds for its data, settings and code."""
    home = open_used_home(root)
    if home is None or not (latest_study(home) or as_it_stands(home).find(DECISION)):
        raise StaleError(f"there is no decision in {root} yet; run `cvn run` first")
    study = as_observed(home)
    if not study.find(DECISION):
        raise StaleError(
            "the data, settings or code have changed since the decision, or more variants have been tried;"
            " run `cvn run` again"
        )
    return study


def _updated(
    stored: StoredSettings,
    config: Path | None,
    candles: Path | None,
    folds: Path | None,
    buy_class: str | None,
) -> StoredSettings:
    """A BUY class belongs to its folder of folds: it is remembered with it, and not passed on to another."""
    updated = stored.updated(config, candles, folds)
    before, data = stored.settings.data, updated.settings.data
    if buy_class is not None:
        if not data.folds:
            raise InputError("--buy-class is for --folds; the labels made from candles are BUY and NOT_BUY")
    elif data.folds == before.folds:
        buy_class = data.buy_class or before.buy_class
    elif updated.config and updated.config.is_file():
        buy_class = load_settings(updated.config).data.buy_class
    return replace(updated, settings=updated.settings.changed(data=data.changed(buy_class=buy_class)))


def _observed(home: Home, stored: StoredSettings, before: StoredSettings) -> tuple[StoredSettings, Study]:
    study = Study(home, stored.settings)
    for variant in study.settings.variant_names:
        require_learner(study.settings.recipe_of(variant))
    if CANDLES in study.stages:
        read_all_candles(study)
        stored = with_calendar(study, stored, before)
        study = study if stored.settings == study.settings else Study(home, stored.settings)
        observe_coverage(study)
    return stored, _with_observations(study)


def _with_observations(study: Study) -> Study:
    for cell in study.source.cells:
        for stage in study.captures:
            if stage.observe:
                stage.observe(study, cell)
    return study
