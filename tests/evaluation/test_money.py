"""The sentence that people act on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvn_assets import compare
from cvn_assets.evaluation.outcome import evaluate_study
from tests.evaluation.studies import BASE_SKILL, ONE_VARIANT, SMALL, Market, scored_cells

TABLE = SMALL.predictions(0, better=0.6, worse=0).astype({"crypto": str, "variant": str})
EVEN = compare(TABLE).best.profit.break_even_cost_bps
IS_BETTER = TABLE["variant"] == "better"


@pytest.mark.parametrize(
    ("cost", "status", "words"),
    [
        (EVEN + 8, "LOSES", "No model makes money"),
        (EVEN + 1, "NOT_SHOWN", "a gain is not ruled out"),
        (EVEN - 0.1, "NOT_SHOWN", "within the margin of error"),
        (EVEN - 8, "PROFITABLE", "better made money"),
    ],
)
def test_money_is_claimed_only_beyond_chance(cost, status, words):
    outcome = compare(TABLE, cost_bps=cost)
    assert outcome.best.profit.status == status
    assert words in outcome.money
    assert outcome.profitable == ["better"] * (status == "PROFITABLE")


def test_the_trade_column_decides_money_and_the_signal_decides_f1():
    greedy = TABLE.assign(signal=TABLE["probability"] > 0.02)
    picky = compare(greedy.assign(trade=TABLE["probability"] > 0.3))
    assert (compare(greedy).profitable, picky.profitable) == ([], ["better"])
    assert picky.best.f1_buy == compare(greedy).best.f1_buy
    assert compare(TABLE.assign(trade=0)).baseline.profit.status == "STANDS_ASIDE"


def test_the_baseline_is_called_the_baseline_and_no_variant_reads_as_nobody():
    swapped = TABLE.assign(variant=TABLE["variant"].replace({"none": "better", "better": "none"}))
    outcome = compare(swapped, cost_bps=EVEN - 8)
    assert outcome.profitable == ["none"]
    assert outcome.money.startswith("The baseline made money")
    assert "none" not in outcome.money + outcome.summary
    assert compare(swapped, "worse", cost_bps=EVEN - 8).money.startswith("The variant 'none' made money")


@pytest.mark.parametrize("drifts", [(0.011, 0.011, 0.011), (0.02, 0, -0.01)])
def test_drift_is_not_taken_for_skill(drifts):
    claims = 0
    for seed in range(60):
        table = SMALL.predictions(seed, blind=0, deaf=0).query("variant != 'none'")
        drift = np.array(drifts)[table["crypto"].cat.codes]
        table = table.assign(trade_return=table["trade_return"] + drift, trade=table["signal"] & (drift > 0))
        outcome = compare(table, "blind")
        assert outcome.baseline.profit.expectancy_ci95[0] > 0
        assert outcome.profitable or "buying on every bar" in outcome.money
        claims += bool(outcome.profitable)
    assert claims <= 3


def test_skill_is_found_on_top_of_drift():
    assert "better" in compare(TABLE.assign(trade_return=TABLE["trade_return"] + 0.002)).profitable


def test_a_run_of_small_wins_is_no_proof_when_losses_are_rare_and_large():
    claims = 0
    for seed in range(100):
        table, random = SMALL.predictions(seed, blind=0), np.random.default_rng(seed)
        crash = np.tile(random.random(len(table) // 2) < 0.02, 2)
        rare = random.random(len(table)) < 0.005
        table = table.assign(trade_return=np.where(crash, -0.098, 0.002), trade=rare)
        claims += bool(compare(table, cost_bps=0).profitable)
    assert claims <= 5


def test_trying_many_models_finds_no_profit_in_noise():
    market, blind = Market(cryptos=2, folds=3, rows=400), {f"blind_{n}": 0 for n in range(12)}
    tables = (market.predictions(seed, **blind).query("variant != 'none'") for seed in range(40))
    assert sum(bool(compare(table, "blind_0", cost_bps=0).profitable) for table in tables) <= 2


def test_a_few_lucky_trades_get_no_interval():
    lucky = TABLE["signal"] & (TABLE["label"] == 1) & (TABLE["timestamp"] < "2024-01-02")
    outcome = compare(TABLE.assign(signal=lucky))
    assert outcome.best.expectancy_net > 0
    assert outcome.best.undefined["expectancy_ci95"] == "it trades in too few time blocks"
    assert "could be luck" in outcome.money


def test_an_incomplete_study_claims_no_profit():
    outcome = compare(TABLE[(TABLE["crypto"] != "COIN0") | (TABLE["fold"] != 0)], cost_bps=0)
    assert (outcome.profitable, outcome.best.profit.status) == ([], "WITHHELD")
    assert outcome.money.startswith("No profit is claimed, because 1 cell is missing")


def test_without_every_rows_return_there_is_no_benchmark_and_no_claim():
    outcome = compare(TABLE.assign(trade_return=TABLE["trade_return"].where(TABLE["signal"])), cost_bps=0)
    assert (outcome.decision, outcome.profitable) == ("LOCK", [])
    assert "cannot be compared with buying on every bar" in outcome.money


def test_a_suspected_column_withholds_the_lock_and_the_profit_in_the_headline():
    cells, settings = (
        scored_cells(SMALL.predictions(0, standard=0.6)),
        ONE_VARIANT.changed(trading={"cost_bps": 0}),
    )
    clean, suspected = (evaluate_study(cells, [], settings, columns) for columns in ([], ["btc_1d"]))
    assert (clean.decision, "standard" in clean.profitable) == ("LOCK", True)
    assert (suspected.decision, suspected.winner, suspected.profitable) == ("KEEP_AVAILABLE", None, [])
    assert suspected.summary.startswith("Look-ahead is suspected in 'btc_1d'")
    assert suspected.money.startswith("No profit is claimed, because a leak is suspected")


KNOWS_THE_LABEL = 0.01 + 0.9 * TABLE["label"] + 0.05 * TABLE["probability"]
IN_ONE_CELL = IS_BETTER & (TABLE["crypto"] == "COIN1") & (TABLE["fold"] == 2)
LEAKS = {
    "probability": TABLE.assign(probability=TABLE["probability"].mask(IS_BETTER, KNOWS_THE_LABEL)),
    "one cell": TABLE.assign(probability=TABLE["probability"].mask(IN_ONE_CELL, KNOWS_THE_LABEL)),
    "signal": TABLE.assign(signal=TABLE["signal"].mask(IS_BETTER, TABLE["label"] == 1)),
    "trade": TABLE.assign(trade=TABLE["signal"] & (~IS_BETTER | (TABLE["trade_return"] > 0))),
}


@pytest.mark.parametrize("where", LEAKS)
def test_a_model_too_good_to_be_true_is_neither_locked_nor_said_to_make_money(where):
    outcome = compare(LEAKS[where], cost_bps=5)
    assert outcome.decision != "LOCK"
    assert "better" not in outcome.profitable
    assert outcome.summary.startswith("A leak is suspected: better has")


def test_the_limit_of_belief_can_be_raised():
    table = SMALL.predictions(0, strong=0.72)
    assert compare(table).decision == "KEEP_AVAILABLE"
    assert compare(table, limits={"max_auc": 0.95}).decision == "LOCK"


@pytest.mark.parametrize("folds", [1, 2])
def test_too_few_folds_never_lock(folds):
    outcome = compare(replace(SMALL, folds=folds, rows=1200).predictions(0, better=0.6))
    assert outcome.decision == "KEEP_AVAILABLE"
    assert f"3 or more folds of separate dates can tell a lift from luck, not {folds}" in outcome.summary


def test_copies_of_one_period_are_not_folds_enough():
    once = TABLE[TABLE["fold"] == 0]
    assert compare(pd.concat([once.assign(fold=fold) for fold in range(5)])).decision == "KEEP_AVAILABLE"


def test_the_detectable_lift_holds_for_every_variant():
    table = SMALL.predictions(0, worse=0)
    baseline = table[table["variant"] == "none"]
    twin = baseline.assign(variant="twin", signal=baseline["signal"] ^ (np.arange(len(baseline)) % 200 == 0))
    outcome = compare(pd.concat([table, twin]))
    lifts = [variant.smallest_detectable_lift for variant in outcome.variants]
    assert max(lifts) > 3 * min(lifts)
    assert f"A true lift of {max(lifts):.4f} or more" in outcome.summary


def test_the_summary_and_the_criterion_judge_always_buy_alike():
    seen = set()
    for seed in range(40):
        outcome = compare(replace(SMALL, signal_rate=0.7).predictions(seed, other=BASE_SKILL))
        met = {one.name: one.outcome == "MET" for one in outcome.best.criteria}["beats_always_buy"]
        assert outcome.best.beats_always_buy == met
        assert not (met and "No model, not even the baseline" in outcome.summary)
        seen.add((met, outcome.best.edge_ci95[0] > 0))
    assert (True, False) in seen


def test_a_model_just_under_the_limit_beside_a_suspected_one_is_suspected_too():
    assert compare(SMALL.predictions(0, near=0.63), cost_bps=0).decision == "LOCK"
    outcome = compare(SMALL.predictions(0, near=0.63, leaky=0.9, honest=0.45), cost_bps=0)
    assert outcome.variant("near").implausible
    assert {"near", "leaky"}.isdisjoint(outcome.profitable)
    assert "honest" in outcome.profitable


def test_folds_of_unequal_length_count_in_full():
    short = (TABLE["fold"] < 2) | (TABLE["timestamp"] < "2024-01-15")
    assert compare(TABLE[short]).decision == "LOCK"


def test_drift_is_not_taken_for_skill_when_rows_are_sparser_than_bars():
    """A model that picks calm spells holds its trades longer, and so collects more of the drift."""
    table = SMALL.predictions(0, calm=0).query("variant != 'none'")
    hours = np.where(table["signal"], 20, 2)
    table = table.assign(
        timestamp=(days := pd.Timestamp("2020") + (table["timestamp"] - table["timestamp"].min()) * 96),
        label_end=days + pd.to_timedelta(hours, "h"),
        trade_return=table["trade_return"] + 0.0005 * hours,
    )
    outcome = compare(pd.concat([table, table.assign(variant="none", signal=~table["signal"])]))
    assert outcome.best.profit.expectancy_ci95[0] > 0
    assert outcome.profitable == []
