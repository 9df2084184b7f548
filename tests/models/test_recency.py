from dataclasses import replace

import numpy as np
import pytest

from cvn_assets.errors import InputError
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.models.learners.booster import LEARNERS
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recency import recency_weights
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.training import Recipe
from tests.models.folds import QUICK, made_up_fold

FOLD = made_up_fold()
HOURS = np.arange(len(FOLD.train)).astype("datetime64[h]").astype("datetime64[ns]")
IS_OLD = np.arange(len(FOLD.train)) < 2500


def fit_with(half_life, learner="xgboost", **train):
    fold = replace(FOLD, train=replace(FOLD.train, **{"timestamp": HOURS, **train}))
    recipe = Recipe(learner=learner, trees=QUICK, weights={"half_life": half_life})
    return fit_booster(TrainingData(fold), recipe)


def test_weights_halve_with_age_in_any_order_of_rows():
    weights = recency_weights(replace(FOLD.train, timestamp=HOURS[::-1]), "10d")
    assert weights[[0, 240, 480]] == pytest.approx([1, 0.5, 0.25])


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_half_life_forgets_a_rule_that_no_longer_holds(learner):
    features = np.where(IS_OLD[:, None], -FOLD.train.features, FOLD.train.features)
    plain, recent = (fit_with(half_life, learner, features=features) for half_life in (None, "15d"))
    assert roc_auc(FOLD.test.label, recent.test_margins) > 0.72 > roc_auc(FOLD.test.label, plain.test_margins)


@pytest.mark.parametrize("buy_weight", [None, 5])
def test_probabilities_follow_the_recent_buy_rate_and_class_weights_are_still_undone(buy_weight):
    label = np.where(IS_OLD, 0, FOLD.train.label)
    fit = fit_with("15d", label=label, weight=buy_weight and np.where(label == 1, buy_weight, 1.0))
    assert fit.record.buy_weight_ratio == pytest.approx(buy_weight or 1)
    probability = calibrate(fit, FOLD.val, "focal_inverse").probabilities(fit.test_margins)
    assert probability.mean() == pytest.approx(FOLD.test.label.mean(), abs=0.03)


def test_the_folds_own_weights_multiply_the_recency():
    fit = fit_with("8w", weight=2 ** (np.arange(len(HOURS))[::-1] / (8 * 7 * 24)))
    assert fit.learning_curve[:5] != fit_with("8w").learning_curve[:5]
    assert fit.test_margins == pytest.approx(fit_with(None).test_margins, abs=1e-4)


@pytest.mark.parametrize(
    "times",
    [None, np.arange(len(HOURS)), np.append(HOURS[1:], np.datetime64("NaT"))],
    ids=["none", "int", "gap"],
)
def test_rows_without_times_are_refused(times):
    with pytest.raises(InputError, match="date and time of every train row"):
        fit_with("60d", timestamp=times)


@pytest.mark.parametrize("half_life", ["1s", "12h"])
def test_a_half_life_that_leaves_too_few_rows_is_refused(half_life):
    with pytest.raises(InputError, match="choose a longer one"):
        fit_with(half_life)
