import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import xgboost
from scipy.special import expit

from cvn_assets import focal_loss_eval
from cvn_assets.errors import ConstantModelError, DivergedFitError, InputError
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.models.learners.xgboost import quantise, xgboost_params
from cvn_assets.models.losses.objective import Objective
from cvn_assets.models.training.booster_fit import BoosterFit
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.training import CALIBRATIONS, Loss, Recipe
from tests.models.folds import LOG_LOSS, QUICK, VARIANTS, fit_on, made_up_fold

FOLD = made_up_fold()


def with_train(fold=FOLD, **changes):
    return replace(fold, train=replace(fold.train, **changes))


def trees_of(fit):
    return json.loads(fit.booster.content)["learner"]["gradient_booster"]["model"]["trees"]


@pytest.mark.parametrize("weight", [None, np.tile([0.5, 1.5], 2000)])
def test_gamma_zero_equals_binary_logistic_with_its_own_early_stopping(weight):
    rounds = 200 if weight is None else 15
    fit = fit_on(with_train(weight=weight), LOG_LOSS, n_estimators=rounds)
    train = quantise(FOLD.train.features, QUICK.max_bin)
    train.set_info(label=FOLD.train.label, weight=weight)
    rate = np.average(FOLD.train.label, weights=weight)
    built_in = xgboost.train(
        {**xgboost_params(QUICK, 0, threads=1), "objective": "binary:logistic", "base_score": rate},
        train,
        rounds,
        evals=[(xgboost.DMatrix(FOLD.val.features, FOLD.val.label), "val")],
        early_stopping_rounds=QUICK.early_stopping_rounds,
        verbose_eval=False,
    )
    assert fit.best_iteration == built_in.best_iteration + 1
    assert len(fit.learning_curve) == built_in.num_boosted_rounds()
    expected = built_in[: fit.best_iteration].inplace_predict(FOLD.test.features)
    assert expit(fit.test_margins) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("loss", VARIANTS.values(), ids=VARIANTS)
def test_every_variant_starts_at_its_best_constant_with_the_hessian_of_log_loss(loss):
    objective = Objective(FOLD.train, FOLD.val, loss)
    gradient, hessian = objective.derivatives(np.full(len(FOLD.train), objective.base_margin, np.float32))
    assert gradient.mean() == pytest.approx(0, abs=1e-6)
    assert hessian.mean() == pytest.approx(FOLD.train.label.var(), rel=1e-4)


def test_focus_does_not_shrink_the_trees():
    plain, focused = (
        np.mean([len(tree["parents"]) for tree in trees_of(fit_on(FOLD, VARIANTS[name], n_estimators=10))])
        for name in ("none", "aggressive_focus")
    )
    assert focused == pytest.approx(plain, rel=0.2)


def test_the_stored_fit_is_cut_at_the_round_of_lowest_val_loss():
    fit = BoosterFit.from_bytes(fit_on(FOLD, n_estimators=200).to_bytes())
    assert len(trees_of(fit)) == fit.best_iteration == np.argmin(fit.learning_curve) + 1
    assert len(fit.learning_curve) == fit.best_iteration + QUICK.early_stopping_rounds
    assert np.array_equal(fit.booster.margins(FOLD.val.features), fit.val_margins)
    assert focal_loss_eval(FOLD.val.label, fit.val_margins) == pytest.approx(min(fit.learning_curve))


def test_rows_of_zero_weight_teach_nothing():
    weight = np.tile([1.0, 0.0], 2000)
    flipped = np.where(weight == 0, 1 - FOLD.train.label, FOLD.train.label)
    first, second = fit_on(with_train(weight=weight)), fit_on(with_train(weight=weight, label=flipped))
    assert np.array_equal(first.test_margins, second.test_margins)


def test_the_unit_of_the_weights_does_not_matter():
    weighted = fit_on(with_train(weight=np.full(len(FOLD.train), 1024.0)))
    assert np.array_equal(weighted.test_margins, fit_on(FOLD).test_margins)


def test_class_weights_neither_stop_the_fit_nor_inflate_its_probabilities():
    fit = fit_on(with_train(weight=1 + 4 * FOLD.train.label))
    assert fit.best_iteration > 10
    assert fit.test_margins.mean() > fit_on(FOLD).test_margins.mean() + 0.2
    probability = calibrate(fit, FOLD.val, "focal_inverse").probabilities(fit.test_margins)
    assert probability.mean() == pytest.approx(FOLD.test.label.mean(), abs=0.02)


def test_results_depend_on_the_seed_but_not_on_threads_or_earlier_fits(monkeypatch):
    monkeypatch.setattr("cvn_assets.models.training.boosting._VALUES_PER_THREAD", 1)
    fold = made_up_fold(rows=12_000)
    shared = TrainingData(fold)
    fit_booster(shared, Recipe(loss=LOG_LOSS, trees=QUICK.changed(seed=5)))
    alone = fit_on(fold, n_estimators=8).to_bytes()
    assert fit_booster(shared, Recipe(trees=QUICK.changed(n_estimators=8))).to_bytes() == alone
    assert fit_on(fold, n_estimators=8, threads=3).to_bytes() == alone
    assert fit_on(fold, n_estimators=8, seed=1).booster != BoosterFit.from_bytes(alone).booster


def test_test_rows_change_no_model_calibrator_or_theta():
    other = replace(FOLD, test=replace(FOLD.test, features=-FOLD.test.features, label=1 - FOLD.test.label))
    first, second = fit_on(FOLD, trials=2), fit_on(other, trials=2)
    for method in CALIBRATIONS:
        assert calibrate(first, FOLD.val, method).to_bytes() == calibrate(second, FOLD.val, method).to_bytes()


def test_tuning_is_seeded_and_improves_poor_settings():
    poor = {"max_depth": 1, "learning_rate": 0.02, "n_estimators": 25}
    tuned = fit_on(FOLD, trials=8, **poor)
    assert min(tuned.learning_curve) < min(fit_on(FOLD, **poor).learning_curve)
    assert tuned.to_bytes() == fit_on(FOLD, trials=8, **poor).to_bytes()
    assert (
        fit_booster(TrainingData(FOLD), Recipe(loss=tuned.loss, trees=tuned.trees)).booster == tuned.booster
    )


def test_a_rare_flag_keeps_its_own_bin():
    features = np.zeros((30_000, 2), np.float32)
    features[7, 0] = 1
    features[:, 1] = np.arange(30_000)
    starts, cuts = quantise(features, 16).get_quantile_cut()
    assert 1 in cuts[starts[0] : starts[1]]
    assert np.diff(starts)[1] == 17
    assert cuts[-1] > 29_999


def test_missing_and_infinite_values_carry_their_signal():
    def marked(split):
        features = split.features.copy(order="F")
        features[split.label == 1, 4] = np.resize([np.nan, np.inf], int(split.label.sum()))
        features[:, 3] = np.nan
        return replace(split, features=features)

    fold = replace(FOLD, **{name: marked(split) for name, split in FOLD.splits.items()})
    assert roc_auc(fold.test.label, fit_on(fold).test_margins) > 0.999


@pytest.mark.parametrize(
    ("fold", "loss", "trees"),
    [
        (with_train(features=np.ones_like(FOLD.train.features)), LOG_LOSS, {}),
        (FOLD, LOG_LOSS, {"min_child_weight": 1e9}),
        (FOLD, Loss(alpha=0), {}),
        (FOLD, Loss(alpha=1), {}),
    ],
)
def test_a_constant_model_is_an_error(fold, loss, trees):
    with pytest.raises(ConstantModelError):
        fit_on(fold, loss, **trees)


def test_a_diverged_fit_is_an_error():
    label = (FOLD.train.features[:, 0] < -2.3) * 1.0
    with pytest.raises(DivergedFitError, match="learning_rate"):
        fit_on(
            replace(
                with_train(label=label), val=replace(FOLD.val, label=(FOLD.val.features[:, 0] > 2.3) * 1.0)
            ),
            LOG_LOSS,
            learning_rate=1,
            min_child_weight=0,
            reg_lambda=0,
            colsample_bytree=1,
        )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"label": FOLD.train.label * 0}, "no BUY row"),
        ({"label": FOLD.train.label * 0.85}, "eps_buy"),
        ({"weight": FOLD.train.label}, "no NOT_BUY row with a weight"),
        ({"weight": FOLD.train.label - 0.5}, "negative"),
    ],
)
def test_unusable_rows_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        fit_on(with_train(**changes))


def test_reading_stored_work_imports_no_heavy_library():
    script = "import sys, cvn_assets.models.training.recipe, cvn_assets.models.losses.proof\n"
    shown = subprocess.run(
        [sys.executable, "-c", script + "print(*sys.modules)"], capture_output=True, check=True
    )
    heavy = {"xgboost", "lightgbm", "catboost", "sklearn", "sympy", "optuna", "scipy.stats", "scipy.optimize"}
    assert not heavy & set(shown.stdout.decode().split())
