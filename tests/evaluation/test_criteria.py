from types import SimpleNamespace

import pytest

from cvn_assets.evaluation.criteria import Measurements, abandon_grounds, lock_criteria, verdict
from cvn_assets.evaluation.evidence import Change, Contrast
from cvn_assets.evaluation.results import ModelScores
from cvn_assets.settings.limits import GateLimits

BASELINE = {"f1_buy": 0.3, "always_buy_f1": 0.27, "expectancy_net": 0.001, "sortino": 0.1, "ece_hold": 0.02}
PASSING_TEST = {"ci95": (0.01, 0.03), "p_bh": 0.01, "cohens_d": 1}


def judge(variant="standard", missing=0, mild_focus_f1=0.31, periods=3, suspected_columns=0, **changes):
    """The verdict on a clear winner after `changes`, with the names of the rules that speak against it."""
    ci95, p_bh, size = (changes.pop(name, value) for name, value in PASSING_TEST.items())
    model = ModelScores(variant=variant, **{**BASELINE, "f1_buy": 0.32, **changes})
    change = Change(model.f1_buy - BASELINE["f1_buy"], SimpleNamespace(ci95=ci95, p_value=p_bh), size)
    evidence = Measurements(
        model,
        ModelScores(variant="none", **BASELINE),
        Contrast({"f1": change}, periods=periods),
        "f1",
        p_bh,
        missing_cells=missing,
        suspected_columns=suspected_columns,
        mild_focus=ModelScores(variant="mild_focus", f1_buy=mild_focus_f1),
    )
    criteria, grounds = lock_criteria(evidence, GateLimits()), abandon_grounds(evidence, GateLimits())
    against = [one.name for one in grounds if one.outcome == "MET"]
    against = against or [one.name for one in criteria if one.outcome != "MET"]
    return verdict(evidence, criteria, grounds)[0], *against


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("LOCK",)),
        ({"f1_buy": 0.305}, ("LOCK",)),
        ({"f1_buy": 0.3049}, ("ABANDON", "no_lift")),
        ({"f1_buy": 0.28, "ci95": (-0.03, -0.01)}, ("ABANDON", "no_lift", "clearly_worse")),
        ({"ci95": (0, 0.04)}, ("KEEP_AVAILABLE", "interval")),
        ({"p_bh": 0.05}, ("KEEP_AVAILABLE", "significance")),
        ({"cohens_d": 0.3}, ("LOCK",)),
        ({"cohens_d": 0.29}, ("KEEP_AVAILABLE", "effect_size")),
        ({"expectancy_net": 0.0009}, ("KEEP_AVAILABLE", "expectancy")),
        ({"expectancy_net": -0.004}, ("ABANDON", "expectancy_drop")),
        ({"expectancy_net": None, "sortino": None}, ("KEEP_AVAILABLE", "expectancy", "sortino")),
        ({"sortino": 0.09}, ("KEEP_AVAILABLE", "sortino")),
        ({"sortino": None}, ("LOCK",)),
        ({"ece_hold": 0.03}, ("LOCK",)),
        ({"ece_hold": 0.04}, ("KEEP_AVAILABLE", "calibration")),
        ({"ece_hold": 0.0401}, ("ABANDON", "miscalibrated")),
        ({"always_buy_f1": 0.32}, ("KEEP_AVAILABLE", "beats_always_buy")),
        ({"always_buy_f1": 0.318, "edge_ci95": (-0.001, 0.005)}, ("KEEP_AVAILABLE", "beats_always_buy")),
        ({"always_buy_f1": 0.318, "edge_ci95": (0.001, 0.003)}, ("LOCK",)),
        ({"always_buy_f1": 0.314, "edge_ci95": (-0.004, 0.016)}, ("LOCK",)),
        ({"periods": 2}, ("KEEP_AVAILABLE", "enough_folds")),
        ({"suspected_columns": 1}, ("KEEP_AVAILABLE", "no_leak")),
        ({"implausible": "has a test AUC of 0.99"}, ("KEEP_AVAILABLE", "no_leak")),
        ({"missing": 1}, ("INCONCLUSIVE", "complete")),
        ({"mild_focus_f1": 0.33}, ("LOCK",)),
        ({"variant": "aggressive_focus", "mild_focus_f1": 0.32}, ("LOCK",)),
        ({"variant": "aggressive_focus", "mild_focus_f1": 0.33}, ("ABANDON", "over_focused")),
    ],
    ids=str,
)
def test_verdict_at_each_boundary(changes, expected):
    assert judge(**changes) == expected
