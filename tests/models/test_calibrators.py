from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit
from sklearn import metrics
from sklearn.calibration import _sigmoid_calibration, calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.calibration import mean_scores
from cvn_assets.errors import InputError, SettingsError
from cvn_assets.metrics.probability import brier, ece_hold, log_loss
from cvn_assets.metrics.thresholds import f1_buy
from cvn_assets.models.calibration.calibrators import CalibrationSet, fit_calibrator
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.training import BUILT_IN_VARIANTS, CALIBRATIONS, Calibration, Loss
from tests.market import folds_of, made_up_candles
from tests.models.folds import VARIANTS, fit_on, made_up_fold, true_probability

RANDOM = np.random.default_rng(0)
MARGINS = RANDOM.normal(-0.5, 1, 3000).round(2)
LABELS = (RANDOM.random(3000) < expit(1.7 * MARGINS - 0.6)) * 1.0
WEIGHTS = RANDOM.integers(1, 4, 3000) * 1.0
NEW = np.linspace(-6, 6, 101)


def fitted(method, margins=MARGINS, labels=LABELS, weights=None):
    weights = np.ones(len(labels)) if weights is None else weights
    return fit_calibrator(method, CalibrationSet(margins, labels, weights, Loss()))


def test_isotonic_matches_scikit_learn():
    expected = IsotonicRegression(out_of_bounds="clip").fit(MARGINS, LABELS, WEIGHTS).predict(NEW)
    assert fitted("isotonic", weights=WEIGHTS)(NEW) == pytest.approx(expected, abs=1.1e-6)


def test_platt_matches_scikit_learn():
    slope, intercept = _sigmoid_calibration(MARGINS, LABELS, WEIGHTS)
    assert fitted("platt", weights=WEIGHTS)(NEW) == pytest.approx(expit(-slope * NEW - intercept), abs=1e-5)


def test_temperature_matches_scipy():
    best = minimize_scalar(lambda t: metrics.log_loss(LABELS, expit(MARGINS / t)), bounds=(0.1, 5))
    assert fitted("temperature_scaling").temperature == pytest.approx(best.x, abs=1e-4)


def test_beta_matches_a_logistic_regression_on_both_logs():
    def terms(margins):
        return np.c_[log_expit(margins), -log_expit(-margins)]

    expected = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12).fit(terms(MARGINS), LABELS)
    assert fitted("beta")(NEW) == pytest.approx(expected.predict_proba(terms(NEW))[:, 1], abs=1e-5)


def test_beta_drops_a_term_that_would_make_it_fall():
    beta = fitted("beta", labels=(np.random.default_rng(1).random(3000) < expit(MARGINS**2 - 2)) * 1.0)
    assert min(beta.a, beta.b) == 0


@pytest.mark.parametrize("method", CALIBRATIONS)
def test_no_calibrator_depends_on_the_number_of_threads(method):
    def on(threads):
        with threadpool_limits(threads):
            return fitted(method, np.tile(MARGINS, 20), np.tile(LABELS, 20))

    assert on(1) == on(2)


def test_hybrid_is_the_mean_of_isotonic_and_platt():
    assert fitted("hybrid")(NEW) == pytest.approx((fitted("isotonic")(NEW) + fitted("platt")(NEW)) / 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", CALIBRATIONS)
@pytest.mark.parametrize(
    ("margins", "labels"),
    [(MARGINS, LABELS), (MARGINS, (MARGINS > 0) * 1.0), (-1.7 + 1e-5 * np.sign(MARGINS), LABELS)],
    ids=["usual", "separable", "one small tree"],
)
def test_probabilities_rise_and_are_never_certain(method, margins, labels):
    probability = fitted(method, margins, labels)(np.r_[-1e6, NEW, 1e6])
    assert ((probability > 0) & (probability < 1)).all()
    assert (np.diff(probability) >= 0).all()


@pytest.mark.parametrize("method", CALIBRATIONS)
def test_soft_labels_are_refused(method):
    with pytest.raises(InputError, match="labels of 0 and 1"):
        fitted(method, labels=LABELS * 0.85)


@pytest.mark.parametrize("loss", [*VARIANTS.values(), Loss(eps_buy=0.15, eps_hold=0.05)], ids=str)
def test_the_inverse_gives_true_probabilities(loss):
    fold = made_up_fold(rows=12_000)
    fit = fit_on(fold, loss, n_estimators=80)
    error = calibrate(fit, fold.val, "focal_inverse").probabilities(fit.test_margins)
    error -= true_probability(fold.test.features)
    assert abs(error.mean()) < 0.01
    assert np.abs(error).mean() < 0.03


def test_temperature_cannot_undo_alpha():
    fold = made_up_fold()
    fit = fit_on(fold, VARIANTS["class_balanced"])
    none, temperature, inverse = (
        ece_hold(fold.test.label, calibrate(fit, fold.val, method).probabilities(fit.test_margins))
        for method in ("none", "temperature_scaling", "focal_inverse")
    )
    assert none > temperature > 2 * inverse


def test_theta_respects_the_ties_of_isotonic():
    fold = made_up_fold()
    fit = fit_on(fold)
    model = calibrate(fit, fold.val, "isotonic")
    probability = model.probabilities(fit.val_margins)
    best = max(metrics.f1_score(fold.val.label, probability >= cut) for cut in np.unique(probability))
    assert f1_buy(fold.val.label, probability >= model.theta) == pytest.approx(best)


def test_a_method_is_known_by_its_names_alone():
    assert Calibration(method="sigmoid") == Calibration(method="platt")
    with pytest.raises(SettingsError, match="isotonic"):
        Calibration.checked({"method": "isotonik"})


def test_metrics_match_scikit_learn():
    probability = expit(MARGINS + np.linspace(0, 0.001, len(MARGINS)))
    assert log_loss(LABELS, probability) == pytest.approx(metrics.log_loss(LABELS, probability))
    assert brier(LABELS, probability) == pytest.approx(metrics.brier_score_loss(LABELS, probability))
    observed, predicted = calibration_curve(1 - LABELS, 1 - probability, n_bins=10, strategy="quantile")
    assert ece_hold(LABELS, probability) == pytest.approx(np.abs(observed - predicted).mean())


def test_ece_counts_certain_and_tied_rows():
    assert ece_hold(np.zeros(100), np.ones(100)) == 1
    assert ece_hold((np.arange(100) < 17) * 1.0, np.full(100, 0.6)) == pytest.approx(0.43)


def test_ece_does_not_favour_a_forecast_for_being_coarse():
    fine = 0.17 + np.linspace(-1e-6, 1e-6, 2000)
    samples = (np.random.default_rng(0).random((200, 2000)) < 0.17) * 1.0
    of_fine, of_tied = (np.mean([ece_hold(labels, p) for labels in samples]) for p in (fine, fine.round(2)))
    assert of_tied == pytest.approx(of_fine, rel=0.1)


@pytest.mark.parametrize("metric", [log_loss, brier, ece_hold])
def test_a_metric_of_no_rows_is_undefined(metric):
    assert metric(np.empty(0), np.empty(0)) is None


def test_the_benchmark_scores_every_method_and_variant(tmp_path, monkeypatch):
    """That the default beats isotonic on real candles is asserted of their whole study, in `test_run.py`."""
    made_up_candles(bars=3000).reset_index().to_feather(tmp_path / "AAA_USDT-15m.feather")
    monkeypatch.setattr("benchmarks.calibration.folds_of", partial(folds_of, folds=1))

    means = mean_scores(tmp_path)

    assert sorted(means.dropna().index) == sorted(product(CALIBRATIONS, BUILT_IN_VARIANTS))
