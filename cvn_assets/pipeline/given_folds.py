"""The fold files that `cvn train` is given, and whether their rows were made as a recipe's must be."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from cvn_assets.dataset.feature_choice import columns_of, timeframes_of
from cvn_assets.dataset.fold import Fold
from cvn_assets.errors import InputError, SettingsError
from cvn_assets.models.model_file.extra_sample import ExtraSample
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.scoring.crypto_names import crypto_of_table
from cvn_assets.pipeline.branches import branches_of
from cvn_assets.pipeline.capturing import PROVENANCE_FILE
from cvn_assets.pipeline.choosing import Choice
from cvn_assets.pipeline.tries import file_names
from cvn_assets.settings.dataset import Features, Label, Rows
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefacts import object_name_of
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import Home


@dataclass(frozen=True)
class GivenFold:
    path: Path
    fold: Fold
    has_own_label: bool = True
    """False if the user has named another column as the label."""

    @cached_property
    def provenance(self) -> Provenance | None:
        """What a study has put beside its capture, unless that is about other rows."""
        with suppress(OSError, ValueError):
            beside = Provenance.model_validate_json(self.path.with_name(PROVENANCE_FILE).read_bytes())
            if beside.rows and beside.rows == Provenance.of(self.fold).rows:
                return beside
        return None

    @property
    def crypto(self) -> str | None:
        return self.provenance.crypto if self.provenance else crypto_of_table(self.path)

    @property
    def label_and_extra(self) -> tuple[Label | None, ExtraSample | None]:
        known = self.provenance or Provenance()
        return known.label if self.has_own_label else None, known.extra


def match_rows(home: Home, choice: Choice, given: Sequence[GivenFold], *, is_named: bool) -> list[str]:
    """Notes on what the folds lack of the recipe, or cannot show.

    Raises:
        InputError: A fold was plainly made otherwise, and the recipe's rows are the point of it.
    """
    wanted, notes = choice.recipe.rows, []
    captures = _Captures(home)
    for one in given:
        made = captures.rows_of(one.path)
        if faults := [*_other_label(wanted.label, one), *_other_features(wanted.features, one, made)]:
            problem = f"{one.path} was not made as the rows of {choice.variant} are: {'; '.join(faults)}"
            advice = captures.advice(wanted, one.path)
            if is_named or choice.has_own_rows or _context(wanted.features):
                raise InputError(f"{problem}; {advice}")
            notes.append(f"{problem}. It is trained on as it is; otherwise {advice}.")
        else:
            notes += _not_applied(choice, one)
    return list(dict.fromkeys(notes))


def _other_label(wanted: Label, given: GivenFold) -> Iterator[str]:
    if label := given.label_and_extra[0]:
        needed = dict(wanted)
        yield from (
            f"its label.{key} is {value:g}, not {needed[key]:g}"
            for key, value in label
            if value != needed[key]
        )


def _other_features(wanted: Features, given: GivenFold, made: Rows | None) -> Iterator[str]:
    names, stamped = given.fold.feature_names, given.fold.feature_settings or Features()
    for source in _context(wanted):
        if source not in _context(stamped) and not columns_of(source, names):
            yield f"it has no columns of {source}"
    yield from (
        f"it has columns of {source}" for source in _context(stamped) if source not in _context(wanted)
    )
    if (stamped.keep or stamped.drop) and (stamped.keep, stamped.drop) != (wanted.keep, wanted.drop):
        yield "another features.keep or features.drop has taken columns from it"
    if given.provenance and bool(given.provenance.extra) != bool(wanted.extra):
        yield f"it was made {'without' if wanted.extra else 'with'} features.extra"
    elif made and (files := file_names(made.features)) and files != file_names(wanted):
        yield f"its features come from {', '.join(files)}"


def _not_applied(choice: Choice, given: GivenFold) -> Iterator[str]:
    """A file's columns are taken as they are. Only a study makes labels and features from candles."""
    recipe, unknown = choice.recipe, []
    if given.label_and_extra[0] is None and recipe.label != Label():
        unknown.append("label")
    if given.provenance is None and recipe.features.extra:
        unknown.append("features.extra")
    if unknown:
        yield (
            f"The {' and '.join(unknown)} of {choice.variant} could not be applied, as a fold file "
            "brings its own columns, and nothing shows how they were made."
        )


def _context(features: Features) -> list[str]:
    return [*features.market, *timeframes_of(features), *features.series]


class _Captures:
    """The captured folds of the home's latest study."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._files: dict[str, str] = {}
        self._rows: dict[str, Rows] = {}
        """By their folder within a cell's."""
        with suppress(SettingsError):
            if latest := latest_study(home):
                settings = Settings.checked(latest.settings)
                self._files = latest.files
                self._rows = {
                    branch.folder: settings.recipe_of(name).rows
                    for name, branch in branches_of(settings).items()
                }

    def rows_of(self, path: Path) -> Rows | None:
        """How the file was made, if it is one of them, or a copy, and only one set of rows came out so."""
        stored = object_name_of(path) if self._files and path.is_file() else None
        found = [rows for name, rows in self._named(path) if self._files[name] == stored]
        return found[0] if len(found) == 1 else None

    def advice(self, wanted: Rows, path: Path) -> str:
        for name, rows in self._named(path):
            if rows == wanted:
                return f"use {self._home.root / name}"
        for folder, rows in self._rows.items():
            if rows == wanted:
                return f"use a captured fold in {self._home.cells}/<crypto>/<fold>/{folder}"
        return "run a study of that variant on candles, and use one of the folds that it captures"

    def _named(self, path: Path) -> Iterator[tuple[str, Rows]]:
        """The captures of the cell that the file is named after."""
        for name in self._files:
            parts = PurePath(name).parts
            folder = "".join(f"{part}/" for part in parts[3:-1])
            if parts[-1] == path.name and folder in self._rows:
                yield name, self._rows[folder]
