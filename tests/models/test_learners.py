"""Every learner gets the same loss, stopping, tuning, calibration and model file."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from cvn_assets import FocalClassifier, load_model
from cvn_assets.errors import ConstantModelError, DivergedFitError, SettingsError, TrainingError
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.models.learners.booster import LEARNERS, require_learner
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import train_recipe
from cvn_assets.settings.training import Recipe, Trees
from tests.models.folds import LOG_LOSS, QUICK, fit_on, made_up_fold, table_of, true_probability

FOLD = made_up_fold(2000)
every_learner = pytest.mark.parametrize("learner", LEARNERS)
forest_learners = pytest.mark.parametrize("learner", ["lightgbm", "catboost"])


def with_features(change, fold=FOLD):
    splits = {name: replace(rows, features=change(rows)) for name, rows in fold.splits.items()}
    return replace(fold, **splits)


def coarse(split):
    """So few distinct values that a library's own bins are ours. One column has gaps."""
    features = split.features.clip(-2, 2).round(1)
    features[::7, 1] = np.nan
    return features


def own_lightgbm(fold, start):
    import lightgbm

    params = QUICK.model_dump(exclude={"n_estimators", "early_stopping_rounds"})
    params |= {"objective": "binary", "subsample_freq": 1, "min_data_in_leaf": 0, "min_data_in_bin": 1}
    rows = lightgbm.Dataset(fold.train.features, fold.train.label, weight=fold.train.weight)
    model = lightgbm.Booster({**params, "verbosity": -1, "num_threads": 1}, rows)
    # As taking up a custom objective does. It moves the random choice of columns on by one draw.
    model.reset_parameter({"verbosity": -1})
    for _ in range(12):
        model.update()
    return lambda rounds: model.predict(fold.test.features, num_iteration=rounds)


def own_catboost(fold, start):
    import catboost

    train = fold.train
    rows = catboost.Pool(train.features, train.label, weight=train.weight, baseline=[start] * len(train))
    params = {"depth": 4, "learning_rate": 0.2, "rsm": 0.5, "l2_leaf_reg": 1, "border_count": 64}
    params |= {"bootstrap_type": "Bernoulli", "subsample": 0.8, "leaf_estimation_iterations": 1}
    params |= {"has_time": True, "allow_writing_files": False, "silent": True, "thread_count": 1}
    model = catboost.CatBoost({**params, "loss_function": "Logloss", "iterations": 12}).fit(rows)
    return lambda rounds: expit(start + model.predict(fold.test.features, ntree_end=rounds))


@pytest.mark.parametrize("weight", [None, np.tile([0.5, 1.5], 1000)], ids=["plain", "weighted"])
@pytest.mark.parametrize(("learner", "own"), [("lightgbm", own_lightgbm), ("catboost", own_catboost)])
def test_gamma_zero_equals_the_librarys_own_log_loss(learner, own, weight):
    fold = with_features(coarse, replace(FOLD, train=replace(FOLD.train, weight=weight)))
    fit = fit_on(fold, LOG_LOSS, learner=learner, n_estimators=12)
    expected = own(fold, logit(np.average(fold.train.label, weights=weight)))
    assert fit.best_iteration > 8
    assert expit(fit.test_margins) == pytest.approx(expected(fit.best_iteration), abs=1e-5)


@forest_learners
def test_a_tuned_model_is_true_quiet_and_needs_no_library_to_load(
    learner, tmp_path, monkeypatch, capfd, recwarn
):
    monkeypatch.chdir(tmp_path)
    recipe = Recipe(learner=learner, trees=QUICK, tuning={"trials": 7})
    trained = train_recipe(TrainingData(FOLD), recipe, Provenance())
    assert (capfd.readouterr(), list(tmp_path.iterdir())) == (("", ""), [])
    assert not [each for each in recwarn if each.category in (UserWarning, RuntimeWarning)]
    trained.model.save("model.cvn")
    monkeypatch.setitem(sys.modules, learner, None)
    loaded = load_model("model.cvn")
    probability = loaded.predict_proba(table_of(FOLD.test))

    assert (loaded.booster.learner, learner in loaded.record.versions) == (learner, True)
    assert np.array_equal(probability, trained.test_probability)
    assert loaded.predict_proba(table_of(FOLD.test)[5:6]) == probability[5]
    assert np.abs(probability - true_probability(FOLD.test.features)).mean() < 0.05
    assert np.array_equal(loaded.booster.margins(FOLD.val.features), trained.fit.val_margins)
    assert json.loads(loaded.booster.content)["trees"] == np.argmin(trained.fit.learning_curve) + 1


@every_learner
def test_importance_ranks_the_columns_by_their_true_effect(learner):
    importance = fit_on(FOLD, learner=learner, colsample_bytree=1).record.importance
    assert sum(importance) == pytest.approx(1)
    assert importance[0] > importance[1] > importance[2] > max(importance[3:])


@forest_learners
def test_results_depend_on_no_threads_or_earlier_fits(learner, monkeypatch):
    monkeypatch.setattr("cvn_assets.models.training.boosting._VALUES_PER_THREAD", 1)
    fold = made_up_fold(12_000)
    hours = np.arange(12_000).astype("datetime64[h]").astype("datetime64[ns]")
    shared = TrainingData(fold := replace(fold, train=replace(fold.train, timestamp=hours)))
    recipe = Recipe(learner=learner, trees=QUICK.changed(n_estimators=5))
    recent = recipe.changed(weights={"half_life": "100d"})
    fits = [fit_booster(shared, each).to_bytes() for each in (recent, recipe)]
    assert fits == [fit_booster(TrainingData(fold), each, threads=3).to_bytes() for each in (recent, recipe)]


@forest_learners
def test_every_tree_setting_takes_effect_or_is_refused(learner):
    others = {"max_depth": 2, "learning_rate": 0.1, "subsample": 0.5, "colsample_bytree": 1, "seed": 1}
    others |= {"min_child_weight": 5, "reg_lambda": 30, "max_bin": 300}
    others |= {"n_estimators": 3, "early_stopping_rounds": 2}
    assert others.keys() == Trees.model_fields.keys()
    usual = fit_on(FOLD, learner=learner, n_estimators=80).learning_curve
    for key, value in others.items():
        if key in LEARNERS[learner].lacks:
            with pytest.raises(SettingsError, match=key):
                fit_on(FOLD, learner=learner, **{key: value})
        else:
            assert fit_on(FOLD, learner=learner, **{"n_estimators": 80, key: value}).learning_curve != usual


def test_tuning_leaves_alone_what_catboost_lacks():
    tuned = fit_on(FOLD, learner="catboost", trials=2, max_depth=1, learning_rate=0.001, n_estimators=10)
    assert (tuned.trees.learning_rate > 0.001, tuned.trees.min_child_weight) == (True, 0)
    assert fit_on(FOLD, learner="catboost", **tuned.trees.model_dump()).booster == tuned.booster


@forest_learners
@pytest.mark.parametrize("mark", [np.nan, np.inf, -np.inf])
def test_missing_and_infinite_values_carry_their_signal(learner, mark):
    def marked(split):
        features = split.features.copy(order="F")
        features[:, 3], features[:, 4] = np.nan, np.where(split.label == 1, mark, features[:, 4] > 0)
        return features

    fit = fit_on(fold := with_features(marked), learner=learner, n_estimators=10)
    assert roc_auc(fold.test.label, fit.test_margins) == 1
    assert np.array_equal(fit.booster.margins(fold.val.features), fit.val_margins)


@forest_learners
@pytest.mark.parametrize(
    "trees",
    [
        {"max_depth": 16, "min_child_weight": 0, "reg_lambda": 0, "n_estimators": 2, "max_bin": 4},
        {"max_bin": 3},
        {"max_bin": 1024, "n_estimators": 2},
        {"colsample_bytree": 0.1},
    ],
    ids=str,
)
def test_settings_at_their_limits_train(learner, trees):
    fit = fit_on(FOLD, learner=learner, **trees)
    assert np.array_equal(fit.booster.margins(FOLD.val.features), fit.val_margins)


@forest_learners
def test_rounds_without_a_split_still_count(learner):
    fold = with_features(lambda split: split.features * np.float32([1, 0, 0, 0, 0]))
    fit = fit_on(fold, learner=learner, colsample_bytree=0.2, early_stopping_rounds=30)
    assert fit.record.importance == (1, 0, 0, 0, 0)
    assert np.array_equal(fit.booster.margins(fold.val.features), fit.val_margins)


@forest_learners
def test_useless_fits_are_errors_and_print_nothing(learner, capfd):
    with pytest.raises(ConstantModelError):
        fit_on(with_features(lambda split: np.ones_like(split.features)), learner=learner)
    for subsample in (1e-9, 6e-4):
        with pytest.raises(TrainingError):
            fit_on(FOLD, learner=learner, subsample=subsample)
    opposed = replace(
        FOLD,
        train=replace(FOLD.train, label=(FOLD.train.features[:, 0] < -2.3) * 1.0),
        val=replace(FOLD.val, label=(FOLD.val.features[:, 0] > 2.3) * 1.0),
    )
    wild = {"learning_rate": 1, "min_child_weight": 0, "reg_lambda": 0, "colsample_bytree": 1}
    with pytest.raises(DivergedFitError):
        fit_on(opposed, LOG_LOSS, learner=learner, **wild)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("where", ["Hooks.calc_ders_range", "Hooks.evaluate", "EarlyStopping.record"])
def test_ctrl_c_inside_catboost_is_still_an_interrupt(where, monkeypatch):
    def interrupted(self, *_):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"cvn_assets.models.learners.catboost_hooks.{where}", interrupted)
    # CatBoost leaves the exception set on its thread, where every later failure would cite it.
    with ThreadPoolExecutor(1) as thread, pytest.raises(KeyboardInterrupt):
        thread.submit(fit_on, FOLD, learner="catboost").result()


def test_without_catboost_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "catboost", None)
    require_learner(Recipe(learner="lightgbm"))
    with pytest.raises(SettingsError, match="`catboost` extra"):
        fit_on(FOLD, learner="catboost")


@every_learner
def test_the_estimator_takes_a_learner(learner):
    classifier = FocalClassifier(learner=learner, n_estimators=20).fit(
        FOLD.train.features[:600], FOLD.train.label[:600]
    )
    assert classifier.model_.booster.learner == learner
    assert roc_auc(FOLD.test.label, classifier.predict_proba(FOLD.test.features)[:, 1]) > 0.7
