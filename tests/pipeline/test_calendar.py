"""Uneven universes, and a calendar that holds still while candles arrive."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from cvn_assets.errors import InputError
from cvn_assets.pipeline.adopting import adopt, as_adopted, as_it_stands
from cvn_assets.pipeline.calendar import data_notes, windows_of
from cvn_assets.pipeline.capturing import load_fold
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.deciding import load_outcome
from cvn_assets.pipeline.handover import offering, receiving
from cvn_assets.pipeline.names import DECISION, FOLD, model_name
from cvn_assets.pipeline.preparing import prepare
from cvn_assets.pipeline.publishing import publish_study
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import Cell
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import StoredSettings
from tests.market import made_up_candles

A, B = (made_up_candles(coin, bars=4200) for coin in (0, 1))
SMALL = """
trees.n_estimators = 5
variants.mild_focus.enabled = false
variants.aggressive_focus.enabled = false
variants.class_balanced.enabled = false
"""


@dataclass
class Project:
    root: Path

    def write(self, folder="candles", **candles):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, table in candles.items():
            table.to_parquet(self.root / folder / f"{name}.parquet")

    def adopt(self, settings="walk_forward.folds = 2", folder="candles"):
        (self.root / "cvn.toml").write_text(f"{SMALL}{settings}")
        return adopt(self.home, self.root / "cvn.toml", folder and self.root / folder, None)

    @property
    def home(self):
        return open_home(self.root / ".cvn")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def captures(study):
    return {cell: study.make(FOLD, cell).artefact.digest for cell in study.source.cells}


def finish(study):
    for scope in ("cell", "study"):
        for partition in study.partitions(scope):
            for stage in study.stages_in(scope):
                study.make(stage.name, partition)
    publish_study(study)
    return load_outcome(study.require(DECISION))


def notes(study):
    return " ".join(data_notes(study))


def test_late_and_delisted_cryptos_leave_holes_and_no_cell_is_missing(project):
    project.write(OLD=A, LATE=B[1500:], GONE=B[:3000], NEW=B[-300:])

    study = project.adopt()

    assert study.source.cells == [Cell("GONE", 1), Cell("LATE", 2), Cell("OLD", 1), Cell("OLD", 2)]
    assert finish(study).missing == []
    gone, old = (load_fold(study.require(FOLD, Cell(name, 1))) for name in ("GONE", "OLD"))
    assert gone.test.timestamp[-1] == B.index[2999 - 4].to_datetime64()
    assert old.train.timestamp[0] <= A.index[150].to_datetime64()
    assert "NEW (2024-02-10 to 2024-02-13) is in no fold" in notes(study)
    with (
        offering(study.home, "run", prepare(study, None, on_last_capture=False)),
        receiving(study.home, "run"),
    ):
        on_worker = as_adopted(study.home)
        assert (on_worker.source.cells, notes(on_worker)) == (study.source.cells, notes(study))


def test_last_bars_of_one_class_are_a_hole(project):
    dying = B[:3400].copy()
    dying.iloc[-140:, :4] = dying["close"].iloc[-141] * 0.99 ** np.arange(140)[:, None]
    project.write(OLD=A, GONE=dying)

    study = project.adopt()

    assert not study.has(Cell("GONE", 2))
    assert "the few test rows in fold 2 all have one label" in notes(study)


def test_the_longest_horizon_decides_for_all_variants(project):
    project.write(OLD=A, GONE=B[:3400])

    assert project.adopt().has(Cell("GONE", 2))
    assert not project.adopt("walk_forward.folds = 2\nvariants.far.label.horizon_bars = 80").has(
        Cell("GONE", 2)
    )


def test_include_is_the_opposite_of_exclude(project):
    project.write(AAA=A, BBB=B)

    study = project.adopt('data.include = ["BBB", "CCC"]')

    assert study.source.cryptos == ["BBB"]
    assert "data.include names CCC" in notes(study)
    with pytest.raises(InputError, match="names none of the cryptos in the data: AAA, BBB"):
        project.adopt('data.include = ["CCC"]')


def test_status_writes_nothing_while_candles_are_unread_or_broken(project):
    project.write(AAA=A, BBB=B[:3000])
    project.adopt()
    (project.root / "candles" / "BBB.parquet").write_bytes(b"PAR1")
    stored = project.home.store.notes()

    statuses = cell_statuses(as_it_stands(project.home))

    assert [status.is_due for status in statuses] == [True] * 4
    assert project.home.store.notes() == stored


def test_week_by_week_equals_one_run_on_the_copied_calendar(project):
    project.write(AAA=A[:2400], BBB=B[:2400])
    first = project.adopt()
    finish(first)
    seen = captures(first)

    for more, folds in (
        ({"AAA": A[:3000]}, 3),
        ({"BBB": B[:2600]}, 3),
        ({"AAA": A[:3500], "BBB": B[:3500]}, 4),
    ):
        project.write(**more)
        study = project.adopt("walk_forward.folds = 2\ntrading.cost_bps = 3")
        now = captures(study)
        assert now.items() >= seen.items()
        assert len(windows_of(study)) == folds
        seen = now
    assert all(study.find(model_name("standard"), cell) for cell in first.source.cells)

    other = Project(project.root / "other")
    other.write(AAA=A[:3500], BBB=B[:3500])
    calendar = tomllib.loads(project.home.settings_file.read_text())["walk_forward"]
    at_once = other.adopt(f"trading.cost_bps = 3\n{tomli_w.dumps({'walk_forward': calendar})}")
    assert captures(at_once) == seen
    assert finish(at_once) == finish(study)


@pytest.mark.parametrize(
    ("candles", "folder", "settings", "cause"),
    [
        (A, "candles", "walk_forward.folds = 3", "[walk_forward] has changed"),
        (A[::2], "candles", "walk_forward.folds = 2", "the timeframe has changed"),
        (A[:2000], "candles", "walk_forward.folds = 2", "do not reach all the folds"),
        (A[200:], "others", "walk_forward.folds = 2", "another folder"),
    ],
)
def test_a_calendar_is_planned_afresh_with_its_cause_and_comes_back(
    project, candles, folder, settings, cause
):
    project.write(AAA=A[:3000])
    project.adopt()
    project.write(AAA=A)
    windows = windows_of(project.adopt())

    project.write(folder, AAA=candles)
    study = project.adopt(settings, folder)

    assert windows_of(study)[0] != windows[0]
    assert cause in notes(study)
    project.write(AAA=A)
    assert windows_of(project.adopt()) == windows


def test_later_candles_change_no_fold_with_context_features(project):
    settings = 'walk_forward.folds = 1\nfeatures = {market = ["AAA"], timeframes = ["1h"]}'
    project.write(AAA=A[:3001], BBB=B[:3001])
    seen = captures(project.adopt(settings))

    project.write(AAA=A, BBB=B)

    assert captures(project.adopt(settings)) == seen


def test_a_synthetic_market_of_another_size_is_planned_afresh(project):
    project.adopt("synthetic = {cryptos = 1, bars = 2000}", None)

    study = project.adopt("synthetic = {cryptos = 1, bars = 4000}", None)

    assert len(study.source.cells) == 5
    assert "another size" in notes(study)


def test_earlier_history_moves_nothing_and_is_pointed_out(project):
    project.write(AAA=A[1000:])
    windows = windows_of(project.adopt())

    project.write(AAA=A)
    study = project.adopt()

    assert windows_of(study) == windows
    assert "from 2024-01-02 to 2024-01-12 lie before the first fold" in notes(study)


def test_settings_outside_any_table_are_remembered(project):
    StoredSettings(Settings(pooled=True, learner="lightgbm")).write(project.home)

    assert StoredSettings.read(project.home).settings == Settings(pooled=True, learner="lightgbm")
