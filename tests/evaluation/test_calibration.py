import numpy as np
import pytest

from cvn_assets.evaluation.outcome import MissingCell, evaluate_study
from cvn_assets.settings.study import Settings
from tests.evaluation.studies import ONE_VARIANT, Market, scored_cells

MARKET = Market(cryptos=3, folds=4, rows=2000)
TABLE = MARKET.predictions(0, standard=0.4)


def true(probability):
    return probability


def inflated(probability):
    return probability**0.7


def nearly_true(probability):
    return probability * 1.005


def comparison_of(**methods):
    return evaluate_study(scored_cells(TABLE, methods), [], ONE_VARIANT).calibration


def test_true_probabilities_have_an_ece_above_the_gates_margin_but_no_clear_difference():
    comparison = comparison_of(focal_inverse=true, temperature_scaling=nearly_true, isotonic=true)
    variant = comparison.variants[1]
    configured, other, _ = variant.methods
    assert configured.ece_hold > Settings().gate.max_ece_rise
    assert other.ece_vs_configured.ci95[0] < 0 < other.ece_vs_configured.ci95[1]
    assert (other.log_loss, other.brier) == pytest.approx((configured.log_loss, configured.brier), abs=1e-3)
    assert variant.temperature_vs_isotonic == "no clear winner"
    assert (comparison.clear_winner, comparison.recommended) == (False, "focal_inverse")
    assert "no clear winner" in comparison.summary


@pytest.mark.parametrize(
    ("good", "bad"), [("temperature_scaling", "isotonic"), ("isotonic", "temperature_scaling")]
)
def test_a_clearly_better_method_is_recommended(good, bad):
    comparison = comparison_of(focal_inverse=inflated, **{good: true, bad: inflated})
    assert (comparison.clear_winner, comparison.recommended) == (True, good)
    assert comparison.variants[1].temperature_vs_isotonic == good
    assert f"set calibration.method to {good}" in comparison.summary


def test_predicting_the_base_rate_does_not_win_on_ece_alone():
    comparison = comparison_of(focal_inverse=nearly_true, isotonic=lambda p: np.full_like(p, 0.155))
    configured, flat = comparison.variants[1].methods
    assert flat.ece_hold < configured.ece_hold
    assert comparison.recommended == "focal_inverse"


def test_reliability_curves_show_the_distortion():
    straight, bent = comparison_of(focal_inverse=true, none=inflated).variants[1].methods
    assert straight.observed == pytest.approx(straight.predicted, abs=0.03)
    assert np.all(np.array(bent.predicted) > np.array(bent.observed) + 0.03)


def test_the_order_of_cells_changes_nothing():
    cells = scored_cells(TABLE)
    assert evaluate_study(cells[::-1], [], ONE_VARIANT) == evaluate_study(cells, [], ONE_VARIANT)


def test_cells_scored_under_another_calibration_are_left_out():
    settings = ONE_VARIANT.changed(calibration={"method": "beta"})
    outcome = evaluate_study(scored_cells(TABLE), [MissingCell("GONE", 1, "blocked")], settings)
    assert (outcome.decision, len(outcome.missing), outcome.calibration) == ("INCONCLUSIVE", 13, None)
    assert outcome.best.undefined["delta_f1"] == "no cell could be compared"
