import numpy as np
import pytest
from mpmath import mp
from scipy.optimize import minimize_scalar
from scipy.special import expit
from sklearn.metrics import log_loss

from cvn_assets import focal_loss_eval, focal_loss_obj
from cvn_assets.errors import DerivativeError, DivergedFitError, InputError, SettingsError
from cvn_assets.models.losses import focal
from cvn_assets.models.losses.objective import Objective
from cvn_assets.models.losses.proof import prove_derivatives
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Loss


def exact_loss(margin, label, gamma, alpha):
    p = 1 / (1 + mp.exp(-margin))
    return -label * alpha * (1 - p) ** gamma * mp.log(p) - (1 - label) * (1 - alpha) * p**gamma * mp.log(
        1 - p
    )


def test_known_derivatives_at_margin_zero():
    gradient, hessian = focal_loss_obj([0, 1], [0.0, 0.0], gamma=2, alpha=0.25)
    assert gradient == pytest.approx([0.22372, -0.07457], abs=1e-5)
    assert hessian == pytest.approx([0.29936, 0.09979], abs=1e-5)


@pytest.mark.parametrize("gamma", [0, 0.5, 2, 10])
@pytest.mark.parametrize("label", [0, 0.85, 1])
def test_loss_and_derivatives_keep_their_digits_in_the_tails(gamma, label):
    for margin in (-30.0, -4.0, 0.3, 18.0):
        with mp.workdps(80):
            loss, slope, curvature = map(
                float, mp.diffs(lambda m: exact_loss(m, label, gamma, 0.25), margin, 2)
            )
        gradient, hessian = focal_loss_obj([label], [margin], gamma, 0.25)
        assert focal_loss_eval([label], [margin], gamma, 0.25) == pytest.approx(loss, rel=1e-9, abs=0)
        assert gradient[0] == pytest.approx(slope, rel=1e-9, abs=0)
        assert hessian[0] == pytest.approx(max(curvature, 1e-7), rel=1e-9, abs=0)


def test_a_negative_hessian_is_floored():
    assert mp.diff(lambda margin: exact_loss(margin, 1, 2, 0.25), -4, 2) < 0
    assert focal_loss_obj([1], [-4.0])[1][0] == 1e-7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("gamma", [0, 0.5, 2, 10])
@pytest.mark.parametrize("label", [0, 0.15, 1])
def test_float32_agrees_with_float64_at_any_margin(gamma, label):
    margins = np.array([-1e4, -80, -17.5, 0, 17.5, 80, 1e4], np.float32)
    labels = np.full(len(margins), label)
    single = np.array(focal_loss_obj(labels, margins, gamma))
    assert single.dtype == np.float32
    assert np.isfinite(single).all()
    assert single == pytest.approx(np.array(focal_loss_obj(labels, margins.astype(float), gamma)), abs=1e-6)
    assert np.isfinite(focal_loss_eval(labels, margins, gamma))


def test_a_long_array_of_hard_and_soft_labels_equals_its_rows_one_by_one():
    margins = np.random.default_rng(0).normal(size=20_000)
    labels = (np.arange(20_000) % 3 == 0) * 1.0
    labels[9_000:9_100] = 0.3
    together = np.array(focal_loss_obj(labels, margins))
    for row in (0, 8_191, 8_192, 9_050, 9_102, 19_999):
        assert together[:, row] == pytest.approx(np.ravel(focal_loss_obj([labels[row]], [margins[row]])))


def test_the_metric_at_gamma_zero_is_half_the_log_loss():
    labels, margins = [0, 1, 1, 0], np.array([-2, 0.5, -1, 3])
    assert focal_loss_eval(labels, margins, 0, 0.5) == pytest.approx(log_loss(labels, expit(margins)) / 2)


@pytest.mark.parametrize(("gamma", "alpha"), [(0, 0.5), (2, 0.25), (4, 0.75)])
@pytest.mark.parametrize("rate", [0.02, 0.17, 0.9])
def test_the_inverse_recovers_the_rate_behind_the_best_margin(gamma, alpha, rate):
    best = minimize_scalar(lambda margin: focal_loss_eval([rate], [margin], gamma, alpha), bounds=(-9, 9))
    assert focal.true_probability(np.array([best.x]), Loss(gamma=gamma, alpha=alpha)) == pytest.approx(
        rate, abs=1e-4
    )


@pytest.mark.parametrize(
    ("gamma", "alpha"), [(-0.1, 0.25), (10.1, 0.25), (2, -0.1), (2, 1.1), (np.nan, 0.25), (2, np.inf)]
)
def test_guardrails(gamma, alpha):
    for function in (focal_loss_obj, focal_loss_eval):
        with pytest.raises(SettingsError, match=r"gamma|alpha"):
            function([1], [0.0], gamma, alpha)
    with pytest.raises(SettingsError, match=r"variants\.mine"):
        Settings.checked({"variants": {"mine": {"gamma": gamma, "alpha": alpha}}})


def test_log_loss_may_not_pose_as_a_variant():
    with pytest.raises(SettingsError, match="baseline under another name"):
        Settings.checked({"variants": {"mine": {"gamma": 0, "alpha": 0.5}}})


@pytest.mark.parametrize(
    "given",
    [{"trees": {"scale_pos_weight": 5}}, {"variants": {"standard": {"trees": {"scale_pos_weight": 5}}}}],
)
def test_scale_pos_weight_is_refused(given):
    with pytest.raises(SettingsError, match=r"scale_pos_weight.*alpha"):
        Settings.checked(given)


@pytest.mark.parametrize(
    ("labels", "margins"), [([-1, 1], [0, 0]), ([np.nan], [0]), ([0, 1], [0]), ([], []), (["BUY"], [0])]
)
def test_bad_rows_are_refused(labels, margins):
    with pytest.raises(InputError):
        focal_loss_obj(labels, margins)


def test_margins_that_are_not_finite_are_a_diverged_fit():
    with pytest.raises(DivergedFitError):
        focal_loss_obj([0, 1], [0, np.nan])


def test_the_proof_holds():
    proof = prove_derivatives()
    assert proof.passed
    assert 0 < max(proof.max_gradient_error, proof.max_hessian_error) < 1e-4


def test_the_proof_catches_a_formula_that_is_wrong_by_too_little_to_measure(monkeypatch):
    right = focal.class_derivatives

    def wrong(*terms):
        descent, curvature = right(*terms)
        return descent, curvature + curvature / 10**7

    monkeypatch.setattr(focal, "class_derivatives", wrong)
    proof = prove_derivatives()
    assert (proof.symbolic_ok, proof.finite_difference_ok) == (False, True)
    with pytest.raises(DerivativeError, match="symbolic"):
        proof.require()


def test_finite_differences_catch_a_fault_in_the_code_around_the_formulas(monkeypatch):
    right = Objective.derivatives
    monkeypatch.setattr(Objective, "derivatives", lambda self, margins: right(self, -margins))
    proof = prove_derivatives()
    assert (proof.symbolic_ok, proof.finite_difference_ok) == (True, False)
