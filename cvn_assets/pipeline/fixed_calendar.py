"""Holding the calendar still: which of a home's calendars suits the data, or why a new one is planned."""

import logging
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath

import pandas as pd

from cvn_assets.dataset.history import History
from cvn_assets.dataset.walk_forward import Range, fits, fix_calendar, range_of
from cvn_assets.errors import InputError, StaleError
from cvn_assets.events import log_event
from cvn_assets.pipeline.calendar import histories, labels_of
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.study import Settings
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Home
from cvn_assets.store.stored_settings import KeptCalendar, StoredSettings

_OTHER_SETTINGS = "[walk_forward] has changed"


def with_calendar(study: Study, stored: StoredSettings, before: StoredSettings) -> StoredSettings:
    """`stored` with its dates fixed, once `study` has read its candles. `before` is what the home had."""
    asked = stored.asked
    if asked.first_test or CANDLES not in study.stages or (found := histories(study)) is None:
        return stored
    settings, span = stored.settings, range_of(found, asked)
    seen = KeptCalendar.of(asked, asked, settings, *span)
    suited = [one for one in stored.calendars[::-1] if not _misfit(one, seen, span)]
    is_same_folder = settings.data.candles == before.settings.data.candles
    # First the one that last had these very candles, so that undoing a change brings its calendar back.
    kept = [
        *(one for one in suited if (one.start, one.end) == (seen.start, seen.end)),
        *(one for one in suited if one == before.calendar and is_same_folder),
        *(one for one in suited if one.start == seen.start),
    ]
    if kept:
        fixed, cause = kept[0].fixed, kept[0].cause
    else:
        fixed, cause = fix_calendar(found, asked, labels_of(settings)[0]), _cause(before, seen, span)
    return stored.keeping(seen.changed(fixed=fixed, cause=cause))


def log_move(before: StoredSettings, after: StoredSettings) -> None:
    if (old := before.calendar) and (new := after.calendar) and old.fixed != new.fixed:
        is_known = any(one.fixed == new.fixed for one in before.calendars)
        why = "back to an earlier calendar, with its data and settings" if is_known else new.cause
        log_event("calendar_changed", level=logging.WARNING, why=why)


def with_inherited_calendar(home: Home, stored: StoredSettings) -> StoredSettings:
    """Earlier releases stored no calendar. They cut the range that all of a study's candles shared."""
    if stored.calendars or (latest := latest_study(home)) is None:
        return stored
    objects = [
        name for path, name in latest.files.items() if PurePosixPath(path).match("cells/*/candles.parquet")
    ]
    with suppress(InputError, StaleError):
        settings = Settings.checked(latest.settings)
        asked = settings.walk_forward
        if objects and asked == stored.asked and not asked.first_test:
            found = {
                name: History.of(pd.read_parquet(BytesIO(home.store.read(name)), columns=[]))
                for name in objects
            }
            span = range_of(found, asked)
            shared = History(
                max(one.first for one in found.values()), min(one.last for one in found.values()), span.step
            )
            fixed = fix_calendar({"": shared}, asked, settings.label)
            return stored.keeping(KeptCalendar.of(asked, fixed, settings, *span))
    return stored


def _cause(before: StoredSettings, seen: KeptCalendar, span: Range) -> str | None:
    """Why a new calendar takes the last one's place. None for a home's first."""
    if before.calendar:
        return _misfit(before.calendar, seen, span) or "the candles come from another folder"
    return _OTHER_SETTINGS if before.asked.first_test else None


def _misfit(kept: KeptCalendar, seen: KeptCalendar, span: Range) -> str | None:
    if kept.asked != seen.asked:
        return _OTHER_SETTINGS
    if kept.step != seen.step:
        return "the timeframe has changed"
    if kept.synthetic_bars != seen.synthetic_bars:
        return "the market is another one, or of another size"
    return None if fits(kept.fixed, span) else "the candles do not reach all the folds of the last one"
