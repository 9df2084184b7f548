"""Health in a home: from the study's predictions, through refits, to a failure and back."""

import shutil
from itertools import groupby

import numpy as np
import pandas as pd
import pytest

from cvn_assets.errors import InputError
from cvn_assets.live.health import health_of
from cvn_assets.live.health.skill import TrackRecord
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.models.model import Model
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.market import Synthetic
from tests.live.dying_market import PRICES, dying_candles
from tests.live.refit_project import A, Project, run_study

REFIT, DIES, RETURNS, WEEK = 2_880, 4_500, 7_500, 672
CANDLES = dying_candles(Synthetic(bars=10_000, signal=3, seed=201), "SYNTH_ALDER", DIES, RETURNS)


class Watched(Project):
    def advance(self, bars, study=True, settings=""):
        self.write(bars, **{A: CANDLES})
        adopted = self.adopt(settings)
        if study:
            run_study(adopted)
        assert self.states() == ["promoted"]

    def health(self, bars, candles=CANDLES, version=None, later_record=None):
        self.write(bars, **{A: candles})
        version, inputs = version or self.log().current(), LiveInputs(self.home, Study(self.home).settings)
        model = Model.from_bytes(self.log().read_model(version))
        return health_of(version, model, inputs.candles(A), inputs.features(A, version.recipe), later_record)


@pytest.fixture(scope="module")
def refitted(tmp_path_factory):
    project = Watched(tmp_path_factory.mktemp("health"))
    project.advance(REFIT)
    return project


@pytest.fixture
def project(refitted, tmp_path):
    project = Watched(shutil.copytree(refitted.root, tmp_path / "copy"))
    project.adopt()
    return project


def bar_of(spell):
    return CANDLES.index.get_loc(spell.since)


def test_it_fails_when_the_signal_dies_and_recovers_when_it_returns(project):
    health = project.health(None)

    changes = [next(spells) for _, spells in groupby(health.spells, lambda spell: spell.status)]
    assert [spell.status for spell in changes] == ["unknown", "ok", "failing", "ok"]
    lost = next(spell for spell in health.spells if "lost its skill" in spell.reason)
    assert DIES < bar_of(changes[2]) <= bar_of(lost) < DIES + health.figures["bars_to_notice"]
    assert bar_of(changes[3]) > RETURNS
    assert 0.5 < health.figures["least_healthy_auc"] < health.figures["study_auc"]


def test_each_bars_status_is_what_was_said_at_its_close(project):
    whole = project.health(None)
    bars = [bar_of(spell) + offset for spell in whole.spells[-2:] for offset in (-1, 0)]

    said = [project.health(bar + 1) for bar in bars]

    assert whole.status_at(CANDLES.index[bars]) == [one.status for one in said]
    assert whole.reason_at(CANDLES.index[bars]) == [one.reason for one in said]


def test_a_label_counts_once_its_whole_horizon_has_passed(project):
    assert [project.health(REFIT + bars).figures["matured_labels"] for bars in (0, 1, 50)] == [0, 1, 50]


def test_refits_and_studies_of_the_dead_period_neither_wipe_the_evidence_nor_lower_the_standard(project):
    first = project.health(DIES + 250)
    project.advance(DIES + 250, study=False)
    carried = project.health(DIES + 250)
    assert carried.watch == first.watch and carried.watch.evidence > 0 and carried.status == "ok"

    project.advance(RETURNS - WEEK)
    health = project.health(RETURNS)

    assert health.figures["study_auc"] < first.figures["study_auc"] - 0.05
    assert health.watch.standard == first.watch.standard
    assert [spell.status for spell in health.spells] == ["failing"]


def test_another_label_is_judged_afresh_and_does_not_clear_the_first(project):
    project.advance(RETURNS - 200, study=False, settings="label.horizon_bars = 5")
    other = project.health(RETURNS)
    assert other.status == "unknown" and "no study" in other.reason

    project.advance(RETURNS, study=False)
    assert project.health(RETURNS).status == "failing"


def test_another_seed_inherits_a_failure(project):
    project.advance(RETURNS, study=False, settings="trees.seed = 1")

    assert "lost its skill" in project.health(RETURNS).reason


def test_a_damaged_model_is_presumed_to_have_failed_until_its_successor_shows_skill(project):
    project.log().model_path(project.log().current()).write_bytes(b"junk")
    project.advance(REFIT + 100, study=False)

    health = project.health(DIES)

    assert health.spells[0].status == "failing" and "damaged" in health.spells[0].reason
    assert health.status == "ok"


def test_a_later_study_cannot_undo_a_failure_against_a_standard_that_live_labels_set(project):
    version = project.log().current()
    weak = TrackRecord(labels=100, lift=0.1, variance=0.5, luck=0.01)
    version.health |= {"record": weak.model_dump(), "watch": {}}
    later = weak.model_copy(update={"labels": 10_000, "lift": 0.0})

    assert "lost its skill" in project.health(RETURNS, version=version, later_record=later).reason


@pytest.mark.parametrize("columns", [PRICES, ["volume"]])
def test_a_frozen_feed_fails_even_after_a_refit_and_costs_no_skill(project, columns):
    frozen, start = CANDLES.copy(), REFIT + 300
    frozen.loc[frozen.index[start : start + 400], columns] = CANDLES["close"].iloc[start - 1]

    health = project.health(DIES, frozen)

    assert [spell.status for spell in health.spells] == ["unknown", "ok", "failing", "ok"]
    assert "unchanged for 48 bars" in health.spells[2].reason and bar_of(health.spells[2]) < start + 100
    project.write(start + 120, **{A: frozen})
    assert project.states() == ["promoted"]
    assert project.health(start + 120, frozen).status == "failing"


def test_a_refit_hides_no_shift_that_its_trees_did_not_learn_from(tmp_path):
    project, flow = Project(tmp_path), np.random.default_rng(1).normal(10, 1, len(CANDLES))
    flow[REFIT - 300 :] *= 0.7
    pd.DataFrame({"known_at": CANDLES.index, "level": flow}).to_csv(tmp_path / "flow.csv", index=False)
    project.write(REFIT, **{A: CANDLES})
    project.adopt('features.series.flow = "flow.csv"')
    assert project.states() == ["promoted"]

    assert "below its usual range" in Watched(tmp_path).health(REFIT + 300).reason


def test_volume_in_another_unit_is_harmless(project):
    scaled = CANDLES.assign(
        volume=CANDLES["volume"] * np.where(np.arange(len(CANDLES)) < REFIT + 300, 1, 1e3)
    )

    assert [spell.status for spell in project.health(DIES, scaled).spells] == ["unknown", "ok"]


def test_a_gap_and_candles_from_before_the_refit_are_no_failure(project):
    gapped = pd.concat([CANDLES[: REFIT + 200], CANDLES[REFIT + 400 : DIES]])

    assert project.health(None, gapped).status == "ok"
    assert {project.health(bars).status for bars in (100, REFIT - 500)} == {"unknown"}


@pytest.mark.parametrize(("stored", "cause"), [({"format": 2}, "newer release"), ({"format": 1}, "damaged")])
def test_an_unreadable_record_is_an_error_and_never_health(project, stored, cause):
    with pytest.raises(InputError, match=cause):
        project.health(DIES, version=project.log().current().model_copy(update={"health": stored}))
