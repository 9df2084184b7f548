import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from cvn_assets.metrics.thresholds import best_threshold, f1_buy


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), max_size=30))
def test_theta_is_the_highest_of_the_best_cuts_and_keeps_ties_together(rows):
    labels, scores = np.array([(1, 3), *rows]).T
    by_cut = {cut: round(f1_score(labels, scores >= cut), 12) for cut in set(scores)}
    theta, f1 = best_threshold(labels, scores)
    assert theta == max(by_cut, key=lambda cut: (by_cut[cut], cut))
    assert f1 == pytest.approx(by_cut[theta])
    assert f1_buy(labels, scores >= theta) == f1


def test_theta_is_found_between_the_steps_of_a_grid():
    labels = np.array([0] * 8 + [1] * 2)
    scores = np.linspace(0.151, 0.169, 10)
    on_grid = max(f1_score(labels, scores >= theta) for theta in np.arange(0.05, 0.55, 0.05))
    assert on_grid == f1_buy(labels, np.ones(10, bool))
    assert best_threshold(labels, scores) == (scores[8], 1)


def test_f1_is_undefined_only_with_no_buy_and_no_signal():
    assert f1_buy(np.zeros(2), np.zeros(2, bool)) is None
    assert f1_buy(np.array([0, 1]), np.zeros(2, bool)) == 0
