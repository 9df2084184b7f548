import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cvn_assets.metrics.ranking import roc_auc


@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_auc_matches_scikit_learn_with_and_without_ties(decimals):
    random = np.random.default_rng(decimals)
    labels = (random.random(500) < 0.2).astype(float)
    scores = (labels + random.standard_normal(500)).round(decimals)
    assert roc_auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores), abs=1e-12)


def test_a_constant_score_is_at_chance():
    assert roc_auc(np.array([0, 1, 0]), np.ones(3)) == 0.5


@pytest.mark.parametrize("labels", [[0, 0], [1, 1], []])
def test_auc_is_undefined_without_both_classes(labels):
    assert roc_auc(np.array(labels), np.arange(len(labels))) is None
