import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from cvn_assets import FocalClassifier, load_model
from cvn_assets.errors import ConstantModelError, InputError, SettingsError
from tests.models.folds import made_up_split, table_of

ROWS = made_up_split(3000, seed=0)
X, Y = table_of(ROWS), ROWS.label

EXCEPTIONS = {
    "check_classifiers_train": "predict cuts at the θ with the best F1, not at 0.5",
    "check_sample_weight_equivalence_on_dense_data": "repeating rows changes which are held out and sampled",
    "check_positive_only_tag_during_fit": "its rows are sorted by class, so the last ones cannot be val",
}


def quick(**params):
    return FocalClassifier(**{"learning_rate": 0.2, "n_estimators": 25, **params})


@parametrize_with_checks([FocalClassifier()], expected_failed_checks=lambda _: EXCEPTIONS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_under_grid_search():
    grid = {"focalclassifier__gamma": np.array([0, 2]), "focalclassifier__max_depth": np.arange(1, 3)}
    search = GridSearchCV(
        make_pipeline(StandardScaler(), quick()),
        grid,
        scoring="roc_auc",
        cv=TimeSeriesSplit(2),
        error_score="raise",
    )
    assert search.fit(X, Y).best_score_ > 0.72


def test_the_last_rows_are_held_out():
    explicit = quick().fit(X[:2400], Y[:2400], eval_set=[(X[:2400], Y[:2400]), (X[2400:], Y[2400:])])
    assert quick().fit(X, Y).model_ == explicit.model_


def test_the_latest_rows_are_held_out_of_a_table_that_runs_newest_first():
    timed = X.set_axis(pd.date_range("2024-01-01", periods=len(X), freq="15min", tz="Asia/Tokyo")[::-1])
    explicit = quick().fit(timed[600:], Y[600:], eval_set=(timed[:600], Y[:600]))
    assert quick().fit(timed, Y).model_ == explicit.model_
    assert explicit.model_.record.bar_seconds == 900


@pytest.mark.parametrize(
    ("buy", "other"), [("BUY", "NOT_BUY"), ("buy", "hold"), ("yes", "no"), (True, False), (1, -1), ("b", "a")]
)
def test_buy_is_the_positive_class_however_it_is_spelt(buy, other):
    numeric, spelt = quick().fit(X, Y), quick().fit(X, np.where(Y == 1, buy, other))
    assert spelt.buy_class_ == buy
    assert np.array_equal(
        spelt.predict_proba(X)[:, list(spelt.classes_).index(buy)], numeric.predict_proba(X)[:, 1]
    )
    assert np.array_equal(spelt.predict(X) == buy, numeric.predict_proba(X)[:, 1] >= numeric.theta_)


def test_columns_match_by_name():
    classifier = quick().fit(X, Y)
    assert np.array_equal(classifier.predict_proba(X.iloc[:, ::-1]), classifier.predict_proba(X))


def test_a_model_of_an_array_scores_arrays_after_saving(tmp_path):
    classifier = quick().fit(ROWS.features, Y)
    classifier.save(tmp_path / "m.cvn")
    loaded = load_model(tmp_path / "m.cvn")
    assert np.array_equal(loaded.predict_proba(ROWS.features), classifier.predict_proba(ROWS.features)[:, 1])
    with pytest.raises(InputError, match="rows of 5 values"):
        loaded.predict_proba(ROWS.features[:, :4])


def test_text_columns_are_features():
    table = X[["noise"]].assign(regime=np.where(ROWS.features[:, 0] > 0.5, "bull", "bear"))
    assert roc_auc_score(Y, quick().fit(table, Y).predict_proba(table)[:, 1]) > 0.65


def test_weights_count_rows():
    weight = 1 + 4 * Y
    probability = quick().fit(X, Y, sample_weight=weight).predict_proba(X)[:, 1]
    assert np.average(probability, weights=weight) == pytest.approx(np.average(Y, weights=weight), abs=0.02)


@pytest.mark.parametrize(
    "params", [{"gamma": -1}, {"calibration": "best"}, {"validation_fraction": 1}, {"max_depth": 0}]
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(SettingsError, match=next(iter(params))):
        quick(**params).fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": np.sort(Y)}, "time order"),
        ({"y": np.r_[Y[1:], np.nan]}, "missing labels"),
        ({"X": X.assign(date=pd.Timestamp("2024-01-01"))}, "'date' holds times"),
        ({"X": X.set_axis(X.index + 5), "y": pd.Series(Y, X.index + 5).iloc[::-1]}, "different orders"),
        ({"eval_set": (X, Y + 1)}, "which y lacks"),
        ({"eval_set": []}, "eval_set must be"),
    ],
)
def test_bad_rows_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        quick().fit(**{"X": X, "y": Y, **arguments})


def test_a_failed_fit_leaves_no_earlier_model_behind():
    classifier = quick().fit(X, Y)
    with pytest.raises(ConstantModelError):
        classifier.fit(X * 0, Y)
    with pytest.raises(NotFittedError):
        classifier.predict(X)
