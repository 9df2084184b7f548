import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from cvn_assets import compare
from cvn_assets.evaluation.resampling import resample_f1
from cvn_assets.evaluation.statistics import Estimate, benjamini_hochberg, cohens_d
from cvn_assets.evaluation.timeline import lay_out
from tests.evaluation.reseeded import reseeded_predictions
from tests.evaluation.studies import BASE_SKILL, SMALL, Market, misses_zero, scored_cells, t_test_rejects


@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_benjamini_hochberg_matches_scipy(p_values):
    assert benjamini_hochberg(p_values) == pytest.approx(stats.false_discovery_control(p_values))


def test_an_estimate_matches_scipys_t_test():
    sample = np.random.default_rng(0).normal(0.4, 1, 12)
    estimate, expected = Estimate(sample.mean(), stats.sem(sample), 11), stats.ttest_1samp(sample, 0)
    assert estimate.p_value == pytest.approx(expected.pvalue)
    assert estimate.ci95 == pytest.approx(expected.confidence_interval())
    assert cohens_d(sample) == pytest.approx(expected.statistic / np.sqrt(12))
    shift, critical = estimate.detectable(0.05) / estimate.error, stats.t.ppf(0.975, 11)
    assert stats.nct.sf(critical, 11, shift) == pytest.approx(0.8, abs=0.01)


def test_f1_is_recomputed_with_each_block_left_out():
    cells = scored_cells(SMALL.predictions(0))
    timeline = lay_out(cells)
    resampled = resample_f1([cell.signal[0] for cell in cells], cells, timeline)
    is_buy, signal, blocks = cells[4].is_buy, cells[4].signal[0], timeline.block_of_rows(4)
    for block in range(timeline.blocks):
        kept = blocks != block
        change = f1_score(is_buy, signal) - f1_score(is_buy[kept], signal[kept])
        assert resampled.influence[4, block] == pytest.approx(change * np.sqrt(kept.mean()))


def test_with_no_true_lift_the_gate_holds_its_level_where_the_t_test_fails():
    market = Market(rows=400, correlation=0.7)
    outcomes = [compare(market.predictions(seed, other=BASE_SKILL)) for seed in range(500)]
    assert np.mean([misses_zero(outcome.best) for outcome in outcomes]) <= 0.07
    assert np.mean([outcome.decision == "LOCK" for outcome in outcomes]) <= 0.05
    assert np.mean([t_test_rejects(outcome, "other") for outcome in outcomes]) > 0.15


@pytest.mark.parametrize(
    "market",
    [
        Market(cryptos=1, rows=800, cell_fit_noise=0.15),
        Market(cryptos=2, rows=400, fold_fit_noise=0.15),
        Market(cryptos=3, folds=1, rows=1000, correlation=0.9),
        Market(cryptos=2, folds=4, rows=800, horizon=48),
        Market(cryptos=2, rows=800, regime_swing=0.4),
    ],
    ids=["one crypto, lucky fits", "lucky folds", "one fold", "long labels", "regimes"],
)
def test_false_locks_stay_rare_in_other_studies(market):
    decisions = [compare(market.predictions(seed, other=BASE_SKILL)).decision for seed in range(100)]
    assert "INCONCLUSIVE" not in decisions
    assert decisions.count("LOCK") <= 5


def test_a_lift_of_three_points_is_locked_four_times_in_five():
    market = Market()
    skill = market.skill_for(0.03)
    best = [compare(market.predictions(seed, other=skill)).best for seed in range(80)]
    assert np.mean([one.delta_f1 for one in best]) == pytest.approx(0.03, abs=0.003)
    assert np.mean([one.verdict == "LOCK" for one in best]) >= 0.8


def test_copies_of_a_crypto_add_no_certainty():
    alone = Market(cryptos=1, rows=600).predictions(0, other=0.3)
    copied = pd.concat([alone.assign(crypto=name) for name in "ABCDE"])
    assert compare(copied).best.ci95 == pytest.approx(compare(alone).best.ci95)


def test_real_baselines_that_differ_only_by_seed_are_never_locked(real_data):
    table = reseeded_predictions(sorted((real_data / "candles" / "1h").iterdir()), seeds=3)
    for seed in range(3):
        assert compare(table, baseline=f"seed_{seed}").decision in ("ABANDON", "KEEP_AVAILABLE")
