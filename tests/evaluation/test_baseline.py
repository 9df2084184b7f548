import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cvn_assets.errors import LockRefusedError, SettingsError
from cvn_assets.evaluation.outcome import evaluate_study
from cvn_assets.pipeline.choosing import recipe_in_force, recipe_to_train
from cvn_assets.registry.baseline import baseline_path, lock_baseline, rollback_baseline
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BASELINE, BUILT_IN_VARIANTS
from cvn_assets.store.home import Home
from tests.evaluation.studies import ONE_VARIANT, SMALL, scored_cells

WON, LOST = (
    evaluate_study(scored_cells(SMALL.predictions(0, standard=s)), [], ONE_VARIANT) for s in (0.6, 0)
)


def lock(home, outcome=WON, settings=ONE_VARIANT, fingerprint="abc", **options):
    return lock_baseline(
        home, outcome, settings, fingerprint=fingerprint, source="x", synthetic=False, **options
    )


def chosen(home):
    return recipe_to_train(Home.at(home), Settings(), None, has_config=False)


def in_force(home):
    loss = chosen(home).recipe.loss
    return loss.gamma, loss.alpha


def test_a_lock_adopts_the_loss_and_calibration_with_its_evidence(tmp_path, caplog):
    assert chosen(tmp_path).source == "default"
    lock(tmp_path, settings=ONE_VARIANT.changed(calibration={"method": "beta"}))
    with caplog.at_level(logging.INFO, "cvn_assets"):
        assert chosen(tmp_path).recipe.calibration.method == "beta"
    assert "ftf_baseline.json" in caplog.text
    assert in_force(tmp_path) == (2, 0.25)
    stored = json.loads((tmp_path / "ftf_baseline.json").read_text())["current"]
    assert not stored["forced"]
    assert stored["evidence"]["variant"]["ci95"] == list(WON.best.ci95)


def test_a_lock_holds_the_whole_recipe_whatever_becomes_of_the_settings(tmp_path):
    idea = {
        "learner": "lightgbm",
        "pooled": True,
        "weights": {"half_life": "60d"},
        "label": {"horizon_bars": 8},
        "features": {"market": ["BTC_USDT"], "series": {"funding": "/data/{crypto}.csv"}, "drop": ["body*"]},
    }
    settings = Settings.checked({"variants": {"idea": idea}, "gate": {"metric": "auc"}})
    adoption = lock(tmp_path, evaluate_study([], [], settings, tries=9), settings, variant="idea", force=True)
    assert "learner lightgbm, pooled, features.market BTC_USDT" in str(adoption)
    choice = recipe_in_force(Home.at(tmp_path), Settings(label={"atr_bars": 5}))
    assert choice.recipe == settings.recipe_of("idea")
    assert [choice.evidence[key] for key in ("metric", "tries", "is_profitable")] == ["auc", 9, False]


@pytest.mark.parametrize(("profitable", "expected"), [(["standard"], True), (["none"], False)])
def test_the_evidence_says_whether_this_very_recipe_is_profitable(
    tmp_path, monkeypatch, profitable, expected
):
    lock(tmp_path, WON.model_copy(update={"profitable": profitable}))
    assert chosen(tmp_path).evidence["is_profitable"] is expected
    monkeypatch.setenv("CVN_FOCAL_GAMMA", "1")
    assert chosen(tmp_path).evidence is None


def test_a_named_baseline_is_in_force_until_a_lock_and_can_be_adopted_alone(tmp_path):
    others = {name: {"enabled": False} for name in BUILT_IN_VARIANTS}
    alone = Settings.checked({"variants": {**others, "pool": {"pooled": True}}, "gate": {"baseline": "pool"}})
    assert recipe_in_force(Home.at(tmp_path), alone).recipe.pooled
    with pytest.raises(LockRefusedError, match="pool is the baseline"):
        lock(tmp_path, evaluate_study([], [], alone), alone)
    lock(tmp_path, evaluate_study([], [], alone), alone, force=True)
    assert chosen(tmp_path).recipe == alone.recipe_of("pool")


def test_format_1_opens_with_the_rows_of_its_study_and_outlasts_a_new_lock(tmp_path):
    old = {
        "variant": "standard",
        "loss": {"gamma": 2.0, "alpha": 0.25, "eps_buy": 0.0, "eps_hold": 0.0},
        "calibration": "beta",
        "trees": ONE_VARIANT.trees.changed(max_depth=2).model_dump(),
        "tuning": {"trials": 3},
        "locked_at": "2026-01-01T00:00:00Z",
        "forced": False,
        "synthetic": False,
        "evidence": {"fingerprint": "old"},
    }
    baseline_path(tmp_path).write_text(json.dumps({"format": 1, "current": old, "history": []}))
    lock(tmp_path, variant=BASELINE, force=True)
    stored = json.loads(baseline_path(tmp_path).read_text())
    assert (stored["format"], {key: stored["history"][0][key] for key in old}) == (2, old)
    rollback_baseline(tmp_path)
    study = Settings(learner="lightgbm", label={"horizon_bars": 8})
    recipe = recipe_in_force(Home.at(tmp_path), study).recipe
    assert (recipe.learner, recipe.label.horizon_bars, recipe.trees.max_depth) == ("xgboost", 8, 2)


def test_a_lock_keeps_the_search_that_was_judged(tmp_path, monkeypatch):
    assert "tuning.trials 7" in str(lock(tmp_path, settings=ONE_VARIANT.changed(tuning={"trials": 7})))
    monkeypatch.setenv("CVN_FOCAL_GAMMA", "1")
    assert chosen(tmp_path).recipe.tuning.trials == 7


@pytest.mark.parametrize("options", [{"outcome": LOST}, {"variant": "none"}])
def test_anything_but_a_lock_needs_force(tmp_path, options):
    with pytest.raises(LockRefusedError, match="--force"):
        lock(tmp_path, **options)
    assert not baseline_path(tmp_path).exists()
    assert lock(tmp_path, **options, force=True).forced


def test_an_unknown_variant_is_refused_even_when_forced(tmp_path):
    with pytest.raises(SettingsError, match="use one of none, standard"):
        lock(tmp_path, variant="mild_focus", force=True)


def test_rollback_goes_back_one_lock_at_a_time_and_a_repeated_lock_is_no_step(tmp_path):
    lock(tmp_path)
    lock(tmp_path)
    lock(tmp_path, variant="none", force=True)
    assert rollback_baseline(tmp_path)[1].variant == "standard"
    assert in_force(tmp_path) == (2, 0.25)
    assert rollback_baseline(tmp_path)[1] is None
    assert in_force(tmp_path) == (0, 0.5)
    with pytest.raises(LockRefusedError, match="nothing to roll back"):
        rollback_baseline(tmp_path)


def test_locks_at_the_same_moment_lose_no_history(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: lock(tmp_path, fingerprint=str(number)), range(8)))
    assert len(json.loads(baseline_path(tmp_path).read_text())["history"]) == 7


def test_a_tilde_in_the_home_means_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    lock(Path("~/study"))
    assert in_force(tmp_path / "study") == (2, 0.25)


@pytest.mark.parametrize(
    ("is_locked", "variables", "expected"),
    [
        (False, {"CVN_LOSS_FUNCTION": "focal"}, (2, 0.25)),
        (False, {"CVN_LOSS_FUNCTION": "focal", "CVN_FOCAL_ALPHA": "0.75"}, (2, 0.75)),
        (True, {"CVN_FOCAL_GAMMA": "1"}, (1, 0.25)),
        (True, {"CVN_LOSS_FUNCTION": "binary:logistic"}, (0, 0.5)),
    ],
)
def test_variables_override_the_lock(tmp_path, monkeypatch, is_locked, variables, expected):
    if is_locked:
        lock(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert in_force(tmp_path) == expected
    assert chosen(tmp_path).source.startswith(f"environment ({', '.join(variables)})")


def test_a_focal_variable_without_focal_loss_is_reported(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CVN_FOCAL_GAMMA", "3")
    assert in_force(tmp_path) == (0, 0.5)
    assert "loss_variables_unused" in caplog.text


@pytest.mark.parametrize(
    "variables",
    [
        {"CVN_LOSS_FUNCTION": "hinge"},
        {"CVN_FOCAL_GAMMA": "11"},
        {"CVN_FOCAL_GAMMA": "nan"},
        {"CVN_FOCAL_ALPHA": "high"},
        {"CVN_LOSS_FUNCTION": "focal", "CVN_FOCAL_GAMMA": "0", "CVN_FOCAL_ALPHA": "0.5"},
    ],
)
def test_a_bad_variable_is_named(tmp_path, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=next(iter(variables))):
        chosen(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 1', "damaged"), ('{"format": 3}', "upgrade"), ("[]", "ftf_baseline")],
)
def test_an_unreadable_file_is_neither_used_nor_overwritten(tmp_path, content, message):
    baseline_path(tmp_path).write_text(content)
    for use in (chosen, lock, rollback_baseline):
        with pytest.raises(SettingsError, match=message):
            use(tmp_path)
    assert baseline_path(tmp_path).read_text() == content
