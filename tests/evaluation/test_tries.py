"""Significance allows for every variant that was ever tried."""

import numpy as np
import pandas as pd
import pytest

from cvn_assets import compare
from cvn_assets.evaluation.outcome import evaluate_study
from cvn_assets.evaluation.predictions_file import StudyTerms
from cvn_assets.evaluation.tries import WiderSearch
from cvn_assets.settings.limits import METRICS
from tests.evaluation.looks import SKILL, Trials
from tests.evaluation.studies import ONE_VARIANT, Market, scored_cells

MARKET = Market(cryptos=2, rows=400)


def test_a_modest_lift_and_a_modest_profit_do_not_outlast_many_tries():
    table = MARKET.predictions(0, none=0.1, other=0.3)
    first, later = (compare(table, metric="auc", cost_bps=2, tries=tries) for tries in (None, 400))
    assert (first.decision, first.tries, first.profitable) == ("LOCK", 1, ["other"])
    assert (later.decision, later.tries, later.profitable) == ("KEEP_AVAILABLE", 400, [])
    assert later.best.p_bh == pytest.approx(min(400 * first.best.p_value, 1))
    assert later.best.smallest_detectable_lift > first.best.smallest_detectable_lift
    assert "with 400 variants tried, a gain of this size could be luck" in later.summary


def test_earlier_baselines_count_against_a_profit_but_not_against_a_lift():
    table, wider = MARKET.predictions(0, none=0.1, standard=0.3), WiderSearch(variants=7, models=398)
    settings = ONE_VARIANT.changed(trading={"cost_bps": 2})
    first, later = (
        evaluate_study(scored_cells(table), [], settings, wider=one) for one in (WiderSearch(), wider)
    )
    assert (first.profitable, first.notes, later.profitable, later.tries) == (["standard"], [], [], 1)
    assert later.best.p_bh == first.best.p_bh
    assert "7 variants were tried" in later.notes[0]
    assert "all 400 models" in later.notes[0]
    table.attrs["cvn_study"] = StudyTerms(cost_bps=2, wider=wider).model_dump_json()
    assert (compare(table).profitable, compare(table).notes) == ([], later.notes)


def test_a_variant_added_to_a_studys_table_is_one_more_try():
    table = MARKET.predictions(0, studied=0.3, added=0.3)
    table.attrs["cvn_study"] = StudyTerms(tries=40, rows={"none": 4000, "studied": 4000}).model_dump_json()
    assert compare(table).tries == 41


def test_hopeless_variants_do_not_help_a_modest_one_through():
    table = Market(cryptos=2, rows=1000).predictions(0, none=0.4, other=0.55, hopeless=0.01)
    hopeless = table[table["variant"] == "hopeless"]
    crowd = pd.concat([table, *(hopeless.assign(variant=f"copy_{number}") for number in range(8))])
    other = compare(crowd, metric="auc").variant("other")
    assert other.p_bh < 0.05
    assert [one.name for one in other.criteria if one.outcome != "MET"] == ["tries"]


def test_a_large_lift_outlasts_forty_tries():
    trials = Trials.of(Market(cryptos=2, rows=1500), 0, [0.6])
    assert all(trials.locks(["v0"], metric, 40) for metric in METRICS)


def test_a_search_through_many_variants_needs_five_folds():
    trials = Trials.of(Market(cryptos=2, folds=3, rows=2500), 0, [0.6])
    assert [trials.locks(["v0"], "auc", tries) for tries in (8, 9)] == [True, False]


def test_forty_useless_variants_in_turn_are_seldom_locked_where_a_plain_interval_misleads():
    market, random = Market(cryptos=1, rows=500, like_baseline=0.95), np.random.default_rng(0)
    locks, misleads = [], []
    for seed in range(1000, 1010):
        trials = Trials.of(market, seed, [SKILL] * 40)
        contrasts = trials.evidence.contrasts
        orders = [random.permutation([*contrasts]).tolist() for _ in range(20)]
        locks += [
            trials.ever_locks(o, m, keep=keep) for o in orders for m in METRICS for keep in (True, False)
        ]
        misleads.append(any(one.changes["auc"].estimate.ci95[0] > 0 for one in contrasts.values()))
    assert np.mean(locks) <= 0.05
    assert np.mean(misleads) >= 0.3
