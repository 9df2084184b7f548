"""The study's folds and cells, which rest on every crypto's candles. Asking for them writes nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar, cast

from cvn_assets.dataset.coverage import Coverage, Place, has_both_classes
from cvn_assets.dataset.history import History
from cvn_assets.dataset.walk_forward import Window, plan_windows, range_of
from cvn_assets.errors import InputError
from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.code_version import code_version
from cvn_assets.pipeline.feature_notes import feature_notes
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.settings.dataset import Label
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefacts import Output
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.stored_settings import StoredSettings

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_Value = TypeVar("_Value")
_BOTH_CLASSES = "both_classes"


def read_all_candles(study: "Study") -> None:
    for crypto in study.source.cryptos:
        if not study.find(CANDLES, crypto):
            study.make(CANDLES, crypto)


def observe_coverage(study: "Study") -> None:
    """Store all that `coverage_of` needs, if the candles can make a study."""
    read_all_candles(study)
    try:
        by_dates = _by_dates(study)
    except InputError:
        return  # Whoever asks for the windows is told.
    for (crypto, _), (key, window) in _cut_short(study, by_dates).items() if by_dates else ():
        if study.home.store.find(key) is None:
            candles = load_table(study.require(CANDLES, crypto))
            has_both = all(has_both_classes(candles, window, label) for label in labels_of(study.settings))
            study.home.store.put(key, Output({}, {_BOTH_CLASSES: has_both}))


def histories(study: "Study") -> dict[str, History] | None:
    """None until every crypto's candles are read. Raises `InputError` if one's cannot be."""
    found = {crypto: study.find(CANDLES, crypto) for crypto in study.source.cryptos}
    for candles in found.values():
        if candles and candles.blocks:
            raise InputError(candles.blocks)
    facts = {crypto: candles.facts for crypto, candles in found.items() if candles}
    return (
        {crypto: History.from_facts(of) for crypto, of in facts.items()} if len(facts) == len(found) else None
    )


def labels_of(settings: Settings) -> list[Label]:
    """Those of all variants, which share their cells. The first has the longest horizon."""
    labels = dict.fromkeys(settings.recipe_of(name).label for name in settings.variant_names)
    return sorted(labels, key=lambda label: -label.horizon_bars)


def coverage_of(study: "Study") -> Coverage | None:
    """None until `observe_coverage` has seen these candles. Raises `InputError` if they make no study."""
    return _kept(study, "coverage", lambda: _with_classes(study))


def known_coverage(study: "Study") -> Coverage | None:
    """Also None for candles that make no study, which the stages that need them report."""
    with suppress(InputError, OSError):
        return coverage_of(study)
    return None


def windows_of(study: "Study") -> list[Window] | None:
    return list(coverage.windows) if (coverage := coverage_of(study)) else None


def data_notes(study: "Study") -> list[str]:
    """What the user should know of how the data was understood."""
    notes = study.source.notes
    read = [study.find(CANDLES, crypto) for crypto in study.source.cryptos] if CANDLES in study.stages else []
    notes += [note for candles in read if candles for note in candles.facts.get("notes", ())]
    if read and (coverage := known_coverage(study)):
        notes += [*_calendar_notes(study, coverage), *coverage.notes]
    return notes + feature_notes(study)


def _calendar_notes(study: "Study", coverage: Coverage) -> list[str]:
    plan, windows = study.settings.walk_forward, coverage.windows
    start, end, step = range_of(coverage.histories, plan)
    (first, *_), (_, _, last_test, last) = windows[0], windows[-1]
    notes = [
        f"The calendar was planned afresh, because {one.cause}."
        for one in StoredSettings.read(study.home).calendars
        if one.fixed == plan and one.cause
    ][-1:]
    # Each window is rounded down to whole bars, which leaves a few over.
    if first - start > step * (len(windows) + 2):
        notes.append(
            f"The candles from {start:%F} to {first:%F} lie before the first fold, and are not used."
            " To bring them in, change [walk_forward], which plans the calendar afresh."
        )
    if end > last and not plan.end:
        notes.append(
            f"The candles after {last:%F %H:%M} are not scored yet: fold {len(windows) + 1} is added"
            f" once they reach {last + (last - last_test):%F %H:%M}."
        )
    if coverage.leaves_a_crypto_out:
        notes.append(
            "The folds span the longest history. To place them where more cryptos have candles,"
            " set walk_forward.start or .end."
        )
    return notes


def _by_dates(study: "Study") -> Coverage | None:
    def planned() -> Coverage | None:
        if (found := histories(study)) is None:
            return None
        plan, label = study.settings.walk_forward, labels_of(study.settings)[0]
        return Coverage.of(found, plan_windows(found, plan, label), plan.folds or 0, label.horizon_bars)

    return _kept(study, "coverage by dates", planned)


def _with_classes(study: "Study") -> Coverage | None:
    if (coverage := _by_dates(study)) is None:
        return None
    places = dict(coverage.places)
    for cell, (key, _) in _cut_short(study, coverage).items():
        if (seen := study.home.store.find(key)) is None:
            return None
        if not seen.facts[_BOTH_CLASSES]:
            places[cell] = Place.ONE_CLASS
    coverage = replace(coverage, places=places)
    if not coverage.cells:
        (start, *_), (*_, end) = coverage.windows[0], coverage.windows[-1]
        raise InputError(
            f"no crypto covers any fold from {start:%F} to {end:%F}; change [walk_forward]."
            f" {coverage.notes[0]}"
        )
    return coverage


def _cut_short(study: "Study", coverage: Coverage) -> dict[tuple[str, int], tuple[str, Window]]:
    """The cells that have only part of their test window, with where the classes of its labels are noted."""
    windows = {cell: coverage.windows[cell[1] - 1] for cell, at in coverage.places.items() if at.is_cut_short}
    asked = windows and (code_version(has_both_classes), labels_of(study.settings))
    return {
        (crypto, fold): (fingerprint(asked, study.require(CANDLES, crypto).digest, window), window)
        for (crypto, fold), window in windows.items()
    }


def _kept(study: "Study", name: str, find: Callable[[], _Value | None]) -> _Value | None:
    if study.observed.get(name) is None:
        study.observed[name] = find()
    return cast("_Value | None", study.observed[name])
