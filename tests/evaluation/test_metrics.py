"""Each metric as the one that decides."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss, roc_auc_score

from cvn_assets import compare
from cvn_assets.cli.run_output import _delta_table, _variant_table
from cvn_assets.errors import CvnError
from cvn_assets.evaluation.outcome import MissingCell, evaluate_study
from cvn_assets.evaluation.resampling import resample_auc
from cvn_assets.evaluation.results import Outcome
from cvn_assets.evaluation.timeline import lay_out
from cvn_assets.settings.limits import METRICS
from tests.evaluation.studies import BUY_RATE, ONE_VARIANT, OTHER_VARIANTS_OFF, Market, scored_cells

MARKET = Market(cryptos=2, rows=600)
TABLE = MARKET.predictions(0, none=0.3, better=0.6, worse=0.01).astype({"crypto": str, "variant": str})
BASELINE, BETTER = (TABLE[TABLE["variant"] == name] for name in ("none", "better"))


def beside(baseline, variant, **options):
    return compare(pd.concat([baseline.assign(variant="none"), variant.assign(variant="new")]), **options)


def unmet(outcome):
    return [one.name for one in outcome.best.criteria if one.outcome != "MET"]


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_locks_a_planted_lift_and_finds_a_blind_model_clearly_worse(metric):
    outcome = compare(TABLE, metric=metric, cost_bps=2)
    worse = outcome.variant("worse")
    assert (outcome.metric, outcome.winner, outcome.best.judged_on) == (metric, "better", metric)
    assert (worse.verdict, worse.side(metric)) == ("ABANDON", -1)
    assert f"changes {outcome.measure(metric).name} by" in outcome.summary
    assert Outcome.model_validate_json(outcome.model_dump_json()) == outcome


@pytest.mark.parametrize(("metric", "score"), [("auc", roc_auc_score), ("log_loss", log_loss)])
def test_a_delta_is_the_mean_over_cells_of_scikit_learns_score(metric, score):
    scores = TABLE.groupby(["variant", "crypto", "fold"]).apply(lambda c: score(c["label"], c["probability"]))
    outcome = compare(TABLE)
    assert outcome.best.deltas[metric].value == pytest.approx((scores["better"] - scores["none"]).mean())
    assert [cell.scores["none"][metric] for cell in outcome.cells] == pytest.approx(list(scores["none"]))


def test_a_blocks_influence_on_auc_is_near_that_of_leaving_it_out():
    cells = scored_cells(BETTER)
    timeline, rows = lay_out(cells), BETTER[:600]
    kept = [timeline.block_of_rows(0) != block for block in range(timeline.blocks)]
    without = np.array([roc_auc_score(rows["label"][some], rows["probability"][some]) for some in kept])
    exact = (roc_auc_score(rows["label"], rows["probability"]) - without) * np.sqrt(np.mean(kept, axis=1))
    found = resample_auc("better", cells, timeline).influence[0]
    assert np.linalg.norm(found - exact) < 0.25 * np.linalg.norm(exact)


def test_net_return_is_all_money_over_all_days_so_a_short_cell_counts_for_little():
    cut = TABLE[(TABLE["crypto"] != "COIN0") | (TABLE["timestamp"] < "2024-01-27")]
    best, days = compare(cut).best, (cut["variant"] == "none").sum() / 96
    assert best.net_return == pytest.approx(best.profit.expectancy_net * best.profit.n_trades / days)


def test_rows_without_dates_count_money_by_the_bar():
    row = (TABLE["timestamp"] - TABLE["timestamp"].min()) // pd.Timedelta("15min")
    outcome = compare(TABLE.assign(timestamp=row, label_end=row + 4), metric="net_return")
    assert outcome.best.net_return == pytest.approx(compare(TABLE).best.net_return / 96)
    assert "bps a bar" in outcome.summary


def test_a_better_ranking_with_the_same_signals_is_locked_by_auc_and_pointed_out_by_f1():
    same_signals = BETTER.assign(signal=BASELINE["signal"].to_numpy())
    by_f1 = beside(BASELINE, same_signals)
    assert by_f1.decision == "ABANDON"
    assert "different story" in by_f1.summary
    assert "by AUC, new looks better" in by_f1.summary
    assert beside(BASELINE, same_signals, metric="auc").decision == "LOCK"


def test_a_constant_that_beats_an_overconfident_baseline_on_log_loss_is_not_locked():
    overconfident = BASELINE.assign(probability=expit(4 * logit(BASELINE["probability"])))
    outcome = beside(overconfident, BASELINE.assign(probability=BUY_RATE), metric="log_loss")
    assert (outcome.decision, unmet(outcome)) == ("KEEP_AVAILABLE", ["skill", "ranking"])
    assert beside(overconfident, BASELINE, metric="log_loss").decision == "LOCK"


def test_losing_less_by_standing_aside_is_not_locked():
    rows = BASELINE.assign(trade=BASELINE["signal"])
    outcome = beside(rows, rows.assign(trade=False), metric="net_return", cost_bps=30)
    assert (outcome.best.net_return, outcome.best.side("net_return")) == (0, 1)
    assert (outcome.decision, unmet(outcome)) == ("KEEP_AVAILABLE", ["makes_money"])


def test_holding_longer_in_a_rising_market_is_not_locked():
    blind = TABLE[TABLE["variant"] == "worse"]
    rising = blind.assign(trade_return=blind["trade_return"] + 0.01, trade=blind["probability"] > 0.157)
    outcome = beside(rising, rising.assign(trade=True), metric="net_return")
    assert (outcome.decision, unmet(outcome)) == ("KEEP_AVAILABLE", ["makes_money"])


def test_a_better_ranking_that_clearly_loses_money_is_not_locked():
    outcome = beside(BASELINE.assign(trade=False), BETTER.assign(trade=True), metric="auc")
    assert (outcome.decision, unmet(outcome)) == ("KEEP_AVAILABLE", ["money"])


def test_a_few_small_losses_do_not_make_a_variant_clearly_worse():
    few = (BETTER["trade_return"].abs() < 0.001) & (np.arange(len(BETTER)) % 60 == 0)
    best = beside(BASELINE.assign(trade=False), BETTER.assign(trade=few), metric="auc").best
    assert best.profit.n_trades >= 6
    assert (best.verdict, best.side("net_return")) == ("LOCK", 0)


def test_money_is_written_in_basis_points_in_every_sentence():
    outcome = compare(
        TABLE.assign(trade_return=TABLE["trade_return"] - 0.01 * (TABLE["variant"] == "better"))
    )
    better = outcome.variant("better")
    drop = next(ground for ground in better.abandon_grounds if ground.name == "expectancy_drop")
    assert (drop.shown, drop.shown_limit) == (f"{drop.value * 10_000:.1f}", "-50")
    assert f"earns {-drop.value * 10_000:.1f} bps a trade less" in better.reasons[0]


def test_auc_comes_from_margins_only_while_the_probabilities_follow_them():
    coarse = BETTER.assign(raw_margin=BETTER["probability"], probability=BETTER["probability"].round(1))
    outcome = beside(coarse, coarse.assign(probability=BASELINE["probability"].to_numpy()))
    expected = compare(TABLE)
    assert (outcome.baseline.auc, outcome.best.auc) == (expected.best.auc, expected.baseline.auc)


def test_the_baseline_alone_is_scored_and_its_profit_judged():
    settings = ONE_VARIANT.changed(
        variants={**OTHER_VARIANTS_OFF, "standard": {"enabled": False}}, trading={"cost_bps": 0}
    )
    outcome = evaluate_study(scored_cells(BETTER.assign(variant="none")), [], settings)
    assert (outcome.decision, outcome.best, outcome.tries) == ("KEEP_AVAILABLE", None, 0)
    assert outcome.profitable == ["none"]
    assert outcome.money.startswith("The baseline made money")
    assert f"Its AUC is {outcome.baseline.auc:.4f}" in outcome.summary
    assert evaluate_study([], [], settings).decision == "INCONCLUSIVE"


def test_a_decision_stored_before_there_were_deltas_still_loads():
    stored = json.loads((outcome := compare(TABLE)).model_dump_json())
    for record in (stored, *stored["variants"], *stored["cells"]):
        for key in ("metric", "tries", "time_unit", "deltas", "judged_on", "other_label", "scores"):
            record.pop(key, None)
    best = Outcome.model_validate(stored).best
    assert (best.variant, best.deltas["f1"]) == ("better", outcome.best.deltas["f1"])
    assert best.deltas["auc"].value is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "sharpe"}, "metric"),
        ({"tries": 1}, "a whole number from 2"),
        ({"tries": 2.5}, "a whole number"),
        ({"other_label": ["wide"]}, "no variant 'wide'"),
        ({"other_label": True}, "no variant 'True'"),
    ],
)
def test_a_wrong_option_is_named(options, words):
    with pytest.raises(CvnError, match=words):
        compare(TABLE, **options)


WIDE = Market(cryptos=2, rows=600, horizon=6).predictions(0, none=0.62).assign(variant="wide")
WITH_WIDE = pd.concat([TABLE, WIDE[np.arange(len(WIDE)) % 600 < 596]]).astype({"crypto": str})


def test_another_label_is_refused_unless_it_is_named_and_covers_the_same_dates():
    with pytest.raises(CvnError, match="other_label="):
        compare(WITH_WIDE)
    later = {name: WIDE[name] + pd.Timedelta("90D") for name in ("timestamp", "label_end")}
    with pytest.raises(CvnError, match="cover different periods"):
        compare(pd.concat([TABLE, WIDE.assign(**later)]), other_label="wide")


@pytest.mark.parametrize("baseline", ["none", "wide"])
@pytest.mark.parametrize("rows", [120, 500])
def test_a_label_that_covers_part_of_the_dates_is_refused_on_either_side(baseline, rows):
    part = WIDE[np.arange(len(WIDE)) % 600 < rows]
    with pytest.raises(CvnError, match="cover different periods"):
        compare(pd.concat([BASELINE, part]), baseline, other_label="wide")


def test_the_same_trades_on_fewer_numbered_rows_are_no_gain():
    row = (BETTER["timestamp"] - BETTER["timestamp"].min()) // pd.Timedelta("15min")
    rows = BETTER.assign(timestamp=row, label_end=row + 4, trade=BETTER["signal"] & (row % 4 == 0))
    best = beside(rows, rows[row % 4 == 0], other_label="new", cost_bps=2).best
    assert best.profit.n_trades
    assert (best.verdict, best.deltas["net_return"].value) == ("ABANDON", pytest.approx(0))


def test_two_models_that_stand_aside_are_not_said_to_be_measured_alike():
    outcome = beside(BASELINE.assign(trade=0), WIDE.assign(trade=0), other_label="new")
    assert "opens no trade, and neither does the baseline" in outcome.summary
    assert "interval" not in outcome.summary
    assert "neither it nor the baseline opens a trade" in outcome.best.reasons[0]
    assert str(next(iter(_delta_table(outcome).columns[-1].cells))) == "both aside"
    assert [list(column.cells)[-1] for column in _variant_table(outcome).columns[1:4]] == ["n/a"] * 3


def test_the_summary_gives_the_commonest_cause_of_missing_cells():
    reason = "in the rows of clock, blocked by forensics: a score of 0.{} is too high. Mend it."
    missing = [MissingCell("A", 1, "it failed"), *(MissingCell("B", n, reason.format(n)) for n in (1, 2, 3))]
    assert evaluate_study([], missing, ONE_VARIANT).summary.endswith(
        "B fold 1, like 2 more, is left out: in the rows of clock, blocked by forensics: "
        "a score of 0.1 is too high."
    )


def test_many_models_are_counted_and_not_named():
    same = BETTER.assign(signal=BASELINE["signal"].to_numpy(), trade=BETTER["signal"])
    copies = (same.assign(variant=f"v{number}") for number in range(7))
    outcome = compare(pd.concat([BASELINE.assign(trade=False), *copies]), cost_bps=2)
    assert outcome.money.startswith("7 of the 8 models made money")
    assert "by AUC, 7 variants (v0 among them) look better" in outcome.summary


def test_another_label_is_judged_on_money_and_leaves_the_other_figures_alone():
    outcome = compare(WITH_WIDE, other_label=["wide"], cost_bps=10)
    wide = outcome.variant("wide")
    assert (wide.verdict, wide.judged_on, wide.other_label) == ("LOCK", "net_return", True)
    assert [metric for metric, delta in wide.deltas.items() if delta.value is not None] == ["net_return"]
    assert "label" in wide.deltas["auc"].reason
    assert wide.deltas["net_return"].value == pytest.approx(wide.net_return - outcome.baseline.net_return)
    total = wide.profit.expectancy_net * wide.profit.n_trades / MARKET.cryptos
    assert outcome.equity.curves["wide"][-1] == pytest.approx(total, abs=1e-6)
    assert outcome.variant("better").deltas == compare(TABLE, cost_bps=10).best.deltas


def test_against_a_baseline_of_another_label_the_usual_variants_are_judged_on_money():
    twin = WITH_WIDE[WITH_WIDE["variant"] == "wide"].assign(variant="twin")
    outcome = compare(pd.concat([WITH_WIDE, twin]), "wide", other_label=["wide", "twin"])
    assert [one.variant for one in outcome.variants if one.judged_on == "f1"] == ["twin"]


def test_another_label_with_no_buy_in_one_cell_is_still_judged_and_can_be_suspected():
    is_wide = WITH_WIDE["variant"] == "wide"
    label = WITH_WIDE["label"].mask(is_wide & (WITH_WIDE["crypto"] == "COIN0") & (WITH_WIDE["fold"] == 0), 0)
    wide = compare(WITH_WIDE.assign(label=label), other_label="wide", cost_bps=10).variant("wide")
    assert (wide.verdict, wide.auc) == ("LOCK", None)
    assert "one class" in wide.undefined["auc"]
    leaky = WITH_WIDE.assign(label=label, probability=WITH_WIDE["probability"].mask(is_wide, 0.9 * label))
    assert compare(leaky, other_label="wide").variant("wide").implausible
