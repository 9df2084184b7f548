from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvn_assets import compare
from cvn_assets.evaluation.results import Outcome
from tests.evaluation.studies import SMALL, Market

TABLE = SMALL.predictions(0, better=0.6, worse=0).astype({"crypto": str, "variant": str})
EXPECTED = compare(TABLE)
IN_FIRST_CELL = (TABLE["crypto"] == "COIN0") & (TABLE["fold"] == 0)
IS_BETTER = TABLE["variant"] == "better"


def outcomes_of(judged):
    return {criterion.name: criterion.outcome for criterion in judged.criteria}


def test_a_planted_lift_is_locked_with_all_its_evidence():
    better, worse = EXPECTED.variants
    assert (EXPECTED.decision, EXPECTED.winner, worse.verdict) == ("LOCK", "better", "ABANDON")
    assert better.ci95[0] < better.delta_f1 < better.ci95[1]
    assert 0 < better.smallest_detectable_lift < better.delta_f1
    assert better.p_bh == pytest.approx(2 * better.p_value)
    assert list(outcomes_of(better).values()) == ["MET"] * 11
    assert len(better.abandon_grounds) == 5
    assert str(EXPECTED).startswith("LOCK. better beats the baseline")
    assert Outcome.model_validate_json(EXPECTED.model_dump_json()) == EXPECTED


def test_a_copy_of_the_baseline_is_abandoned():
    baseline = TABLE[TABLE["variant"] == "none"]
    copy = compare(pd.concat([baseline, baseline.assign(variant="copy")])).best
    assert (copy.verdict, copy.delta_f1, copy.p_bh, copy.cohens_d) == ("ABANDON", 0, 1, None)
    assert copy.undefined["cohens_d"] == "the change in F1 is the same in every cell"


def test_a_lift_that_comes_only_from_buying_nearly_every_bar_is_not_locked():
    market, verdicts, lucky = Market(cryptos=3, rows=800), [], 0
    for seed in range(40):
        table = market.predictions(seed, greedy=0)
        random, is_greedy = np.random.default_rng(seed), table["variant"] == "greedy"
        table["signal"] = random.random(len(table)) < np.where(is_greedy, 0.98, 0.3)
        greedy = compare(table).best
        assert greedy.ci95[0] > 0
        lucky += greedy.f1_buy > greedy.always_buy_f1
        verdicts.append(greedy.verdict)
    assert lucky >= 5
    assert "LOCK" not in verdicts


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (TABLE[~IN_FIRST_CELL], "it has no rows"),
        (TABLE[~(IN_FIRST_CELL & IS_BETTER)], "it has no predictions of better"),
        (TABLE.assign(label=TABLE["label"].mask(IN_FIRST_CELL, 0)), "hold no BUY label"),
        (TABLE.assign(label=TABLE["label"].mask(IN_FIRST_CELL, 1)), "hold no NOT_BUY label"),
    ],
)
def test_a_missing_cell_prevents_a_decision_but_the_rest_is_shown(table, reason):
    outcome = compare(table)
    (missing,) = outcome.missing
    assert (outcome.decision, outcome.winner, missing.crypto, missing.fold) == (
        "INCONCLUSIVE",
        None,
        "COIN0",
        0,
    )
    assert reason in missing.reason
    assert len(outcome.cells) == 8
    assert outcome.best.ci95[0] > 0


def test_the_expected_cells_can_be_named():
    cells = {(cell.crypto, cell.fold) for cell in EXPECTED.cells}
    assert compare(TABLE[~IN_FIRST_CELL], cells=cells - {("COIN0", 0)}).decision == "LOCK"
    assert compare(TABLE, cells=[*cells, ("GONE", "1")]).decision == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("market", "reason"),
    [
        (Market(cryptos=1, folds=2), "too few cells"),
        (replace(SMALL, horizon=100), "too short a test period"),
        (replace(SMALL, rows=20), "too short a test period"),
    ],
)
def test_a_study_too_small_to_test_is_inconclusive(market, reason):
    outcome = compare(market.predictions(0, better=0.9))
    assert (outcome.decision, outcome.best.ci95) == ("INCONCLUSIVE", None)
    assert reason in outcome.summary
    assert reason in outcome.best.undefined["ci95"]


@pytest.mark.parametrize("column", ["timestamp", "label_end", "trade_return"])
def test_a_criterion_whose_column_is_absent_or_empty_is_not_passed(column):
    outcome = compare(TABLE.drop(columns=column))
    assert outcome.decision == "KEEP_AVAILABLE"
    assert outcomes_of(outcome.best)["expectancy"] == "NOT_CHECKED"
    assert f"not checked: there is no {column} column" in outcome.money
    assert compare(TABLE.assign(**{column: None})) == outcome


def test_row_numbers_that_differ_between_cryptos_are_lined_up_by_fold():
    start = TABLE["crypto"].str[-1].astype(int) * 150
    row = start + (TABLE["timestamp"] - TABLE["timestamp"].min()) // pd.Timedelta("15min")
    outcome = compare(TABLE.assign(timestamp=row, label_end=row + 4))
    assert outcome.best.ci95 == pytest.approx(EXPECTED.best.ci95)
    assert "start at different row numbers" in outcome.notes[0]


def test_a_period_that_several_folds_repeat_counts_once():
    once = TABLE[TABLE["fold"] == 0]
    repeated = compare(pd.concat([once.assign(fold=fold) for fold in range(6)]))
    assert repeated.time_blocks == compare(once).time_blocks
    assert np.ptp(repeated.best.ci95) > 0.8 * np.ptp(compare(once).best.ci95)


def test_a_variant_with_worse_returns_of_its_own_is_abandoned_whatever_its_lift():
    outcome = compare(TABLE.assign(trade_return=TABLE["trade_return"] - 0.01 * IS_BETTER))
    assert outcome.variant("better").verdict == "ABANDON"
    assert "each is traded at its own returns" in outcome.notes[0]
    assert EXPECTED.notes == []


def test_exits_of_a_variants_own_are_pointed_out():
    outcome = compare(TABLE.assign(label_end=TABLE["label_end"].mask(IS_BETTER, TABLE["timestamp"])))
    assert "differ in label_end" in outcome.notes[0]


def test_one_lucky_call_shared_by_all_cryptos_is_not_locked():
    table = TABLE[(TABLE["fold"] == 0) & (TABLE["variant"] != "worse")]
    rally, miss = (table["timestamp"] == day for day in ("2024-01-02", "2024-01-04"))
    signal = rally.where(table["variant"] == "better", miss)
    returns = np.where(rally, 0.02, -0.01)
    outcome = compare(table.assign(label=rally, signal=signal, probability=0.01, trade_return=returns))
    assert (outcome.decision, outcome.best.delta_f1) == ("INCONCLUSIVE", 1)
    assert "too few BUY labels" in outcome.summary


def test_bars_stamped_seconds_apart_add_no_history():
    delay = pd.to_timedelta(TABLE["crypto"].str[-1].astype(int), "s")
    outcome = compare(
        TABLE.assign(timestamp=TABLE["timestamp"] + delay, label_end=TABLE["label_end"] + delay)
    )
    assert outcome.time_blocks == EXPECTED.time_blocks
    assert outcome.best.ci95 == pytest.approx(EXPECTED.best.ci95, abs=0.002)


def test_costs_and_limits_can_be_changed():
    free = compare(TABLE, cost_bps=0, limits={"min_delta_f1": 0.5})
    assert free.decision == "ABANDON"
    assert free.baseline.expectancy_net == pytest.approx(EXPECTED.baseline.expectancy_net + 0.003)


def test_the_interval_of_expectancy_covers_the_truth():
    market = Market(cryptos=3, folds=4, rows=400, correlation=0.8)
    found = [compare(market.predictions(seed, blind=0)).variant("blind") for seed in range(100)]
    assert sum(one.expectancy_ci95[0] < -0.003 < one.expectancy_ci95[1] for one in found) >= 92


def test_equity_ends_at_the_summed_net_return_per_crypto():
    best = EXPECTED.best
    total = best.expectancy_net * best.n_trades / SMALL.cryptos
    assert EXPECTED.equity.curves["better"][-1] == pytest.approx(total, abs=1e-6)
