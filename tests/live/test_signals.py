import doctest
import inspect
import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cvn_assets import read_candles, signals
from cvn_assets.errors import InputError
from cvn_assets.live.candle_check import newest_gap
from cvn_assets.live.signals.row import COLUMNS
from cvn_assets.models.model import Model
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.market import Synthetic
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import DECISION
from tests.live.dying_market import dying_candles
from tests.live.refit_project import A, B, Project, run_study
from tests.live.signals_project import (
    CANDLES,
    EXTRA,
    MARKET,
    NOW,
    STEP,
    TRAINED,
    LiveProject,
    close_of,
    up_to_now,
    wall_clock,
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = LiveProject(tmp_path_factory.mktemp("signals"))
    project.build()
    return project


@pytest.fixture
def project(built, tmp_path):
    """A copy, so each test also shows that a project may move."""
    shutil.copytree(built.root, tmp_path, dirs_exist_ok=True)
    return LiveProject(tmp_path)


def candle_file(project, crypto):
    return project.root / "candles" / f"{crypto}-15m.parquet"


def model_of(project, crypto):
    log = project.log(crypto)
    return Model.from_bytes(log.read_model(log.current()))


def test_a_planted_edge_is_traded_on_the_last_bar_that_has_finished(project):
    project.hold(NOW + 1)
    with wall_clock(NOW):
        rows = project.rows()

    assert rows[B].timestamp == close_of(NOW - 1)
    assert [(row.trade, row.reason, row.health) for row in rows.values()] == [(True, None, "ok")] * 2
    assert rows[A].trained_until < close_of(TRAINED)


def test_the_clock_is_the_machines(built):
    assert built.rows()[B].reason.startswith("the candles are stale")


def test_bars_from_the_future_forbid_a_trade_and_a_refit_also_to_the_crypto_that_reads_them(project):
    project.hold(NOW)
    with wall_clock(NOW):
        assert project.rows()[B].trade
        project.write(NOW + 2, **{B: CANDLES[B]})
        rows, followed, outcomes = project.rows(), project.rows(since=close_of(NOW - 2)), project.refit()

    for said in (rows, followed, outcomes):
        assert [f"{B} run to {close_of(NOW + 1):%F %R}" in one.reason for one in said.values()] == [True] * 2
    assert "time zone" in rows[B].reason and "clock" in rows[B].reason
    assert [one.state for one in outcomes.values()] == ["failed"] * 2
    assert project.rows(NOW)[B].trade


def test_the_study_and_the_model_must_both_have_assumed_the_costs(project):
    assert project.rows(NOW)[B].trade
    project.configure("trading.cost_bps = 10")
    assert project.rows(NOW)[B].trade
    project.configure("trading.cost_bps = 16")
    both = project.rows(NOW)[B].reason
    project.hold(TRAINED)
    assert project.states(B) == ["promoted"]
    project.hold()
    study = project.rows(NOW)[B].reason

    assert "theta_trade was chosen at costs of 15 bps" in both
    assert study.startswith("the study assumed costs of 15 bps") and "was chosen" not in study


def test_look_ahead_that_a_refit_finds_forbids_a_trade_until_a_refit_succeeds(project, cvn):
    def refit_with(code):
        (project.root / "mine.py").write_text(code)
        project.hold(5000)
        (state,) = project.states(A)
        (project.root / "mine.py").write_text(EXTRA)
        project.hold()
        return state, "found look-ahead" in (project.rows(NOW)[A].reason or "")

    assert refit_with("1 / 0") == ("failed", False)
    assert f"The last refit of {A} made no model" in cvn("signals").stderr
    assert refit_with(EXTRA.replace(".mean()", ".mean().shift(-1)")) == ("failed", True)
    assert "look-ahead" not in (project.rows(4999)[A].reason or "")
    assert refit_with("1 / 0") == ("failed", True)
    assert refit_with(EXTRA) == ("promoted", False)
    assert project.log(A).last_fault() is None


def test_a_replaced_model_does_not_answer_for_the_present(project):
    project.hold(5000)
    project.refit(B)
    project.hold(4999)

    for row in (project.rows()[B], project.rows(since=close_of(4990))[B]):
        assert np.isnan(row.probability) and "version 2 has seen candles up to" in row.reason
    assert project.rows(4999)[B].probability > 0
    assert f"the first has seen candles up to {close_of(TRAINED):%F %R}" in project.rows(4000)[B].reason


def test_revised_last_bars_keep_the_model(project):
    revised = CANDLES[B].copy()
    revised.iloc[TRAINED - 10 : TRAINED] *= 1.01
    project.write(**{B: revised})

    assert project.signals(NOW)["probability"].notna().all()


def test_a_stop_at_no_price_forbids_a_trade(project):
    scaled = CANDLES[B].copy()
    scaled.iloc[NOW - 1] /= 1000
    project.write(**{B: scaled})

    assert "the stop is not above a price of 0" in project.rows(NOW)[B].reason


def test_trade_is_true_just_where_the_probability_reaches_theta_trade(built):
    rows, theta = built.signals(NOW, since=close_of(TRAINED), cryptos=B), model_of(built, B).theta_trade

    assert 0 < rows["trade"].sum() < len(rows)
    assert rows["trade"].equals(rows["probability"] >= theta)
    assert set(rows["reason"]) == {None, f"the probability is below theta_trade ({theta:.4f})"}


def test_the_barriers_are_the_close_and_the_labels_multiples_of_the_atr(built):
    bars, row = CANDLES[B][:NOW], built.rows(NOW)[B]
    before = bars["close"].shift()
    ranges = np.fmax(bars["high"], before) - np.fmin(bars["low"], before)
    close, atr = bars["close"].iloc[-1], ranges.ewm(alpha=1 / 14, adjust=False).mean().iloc[-1]

    assert (row.take_profit, row.stop_loss) == pytest.approx((close + 1.5 * atr, close - 0.5 * atr))
    assert row.hold_until == close_of(NOW + 4)


@pytest.mark.parametrize("bars", [TRAINED - 1, TRAINED, 5001])
def test_a_past_answer_is_that_of_a_home_with_no_later_candle_and_of_the_full_history(built, project, bars):
    project.hold(bars)
    past, whole = built.signals(bars), built.signals(since=close_of(bars - 3))

    assert past["probability"].notna().tolist() == [bars >= TRAINED] * 2
    assert_frame_equal(past, project.signals(bars), check_exact=True)
    same_bar = whole[whole["timestamp"] == close_of(bars - 1)].reset_index(drop=True)
    assert_frame_equal(past, same_bar, check_exact=True)


@pytest.mark.parametrize(
    "more", ["", 'features = {market = ["UNI_USDT"], timeframes = ["4h"]}'], ids=["plain", "context"]
)
def test_on_real_candles_too(real_data, tmp_path, more):
    files = {name: real_data / "candles" / "15m" / f"{name}-15m.feather" for name in ("OP_USDT", "UNI_USDT")}
    project, real = Project(tmp_path), {name: read_candles(path)[:2600] for name, path in files.items()}
    project.write(2300, **real)
    project.adopt(more)
    assert project.states("OP_USDT") == ["promoted"]
    home, at = tmp_path / ".cvn", real["OP_USDT"].index[2500]

    project.write(2500, **real)
    then = signals(home, at, cryptos="OP/USDT")
    project.write(**real)
    whole = signals(home, since=real["OP_USDT"].index[2299], cryptos="OP/USDT").set_index("timestamp")
    scored = model_of(project, "OP_USDT").predict_candles(real["OP_USDT"], crypto="OP_USDT", market=real)

    assert_frame_equal(signals(home, at, cryptos="OP/USDT"), then, check_exact=True)
    assert_frame_equal(whole.loc[then["timestamp"]], then.set_index("timestamp"), check_exact=True)
    assert whole["probability"].tolist() == scored["probability"][-301:].tolist()


def test_stale_candles_forbid_a_trade(project):
    project.write(NOW, **CANDLES)
    row = signals(project.root / ".cvn", close_of(NOW), cryptos=B).iloc[0]
    project.write(NOW - 8, **CANDLES)
    late = project.rows(NOW)[B]

    assert row.trade
    assert not late.trade
    assert late.timestamp == close_of(NOW - 9)
    assert late.reason.startswith(f"the candles are stale: they end at {close_of(NOW - 8):%F %R} UTC, 8 bars")


def test_a_bar_that_was_saved_before_its_close_is_never_scored(project):
    project.write(NOW, **CANDLES)
    during = (close_of(NOW) - STEP / 2).timestamp()
    os.utime(candle_file(project, B), (during, during))

    row = project.rows(NOW)[B]

    assert (row.timestamp, row.trade) == (close_of(NOW - 2), False)
    assert "stale" in row.reason


@pytest.mark.parametrize(("missing", "is_scored"), [(1, True), (30, False)])
def test_a_gap_forbids_a_trade_also_to_the_crypto_that_reads_it(project, missing, is_scored):
    project.write(**{B: CANDLES[B].drop(CANDLES[B].index[NOW - 100 : NOW - 100 + missing])})

    rows = project.rows(NOW)

    assert f"the candles have a gap from {close_of(NOW - 100):%F %R}" in rows[B].reason
    assert f"the candles of {B} have a gap" in rows[A].reason
    assert [(row.trade, pd.notna(row.probability)) for row in rows.values()] == [(False, is_scored)] * 2


@pytest.mark.parametrize(("timeframes", "reach"), [((), 144), (("1d",), 9 * 96)])
def test_a_gap_counts_for_as_long_as_the_features_read_it(timeframes, reach):
    candles, features = CANDLES[A].drop(CANDLES[A].index[99]), Features(timeframes=timeframes)

    found = [newest_gap(candles[: 99 + bars], features) for bars in (reach, reach + 1)]

    assert [bool(gap) for gap in found] == [True, False]


def test_the_latest_study_must_list_the_recipe_and_the_reason_names_all_that_lacks(project):
    run_study(project.study("trading.cost_bps = 300\nvariants.context.enabled = false"))
    rows = project.rows(NOW)
    project.write(NOW - 1, **CANDLES)

    assert rows[A].reason.startswith("the study does not judge this recipe")
    assert rows[B].reason.startswith("the study does not list 'none' as profitable (it opens no trade)")
    assert not (rows[A].trade or rows[B].trade)
    assert [word in project.rows(NOW)[B].reason for word in ("stale", "profitable")] == [True, True]
    # That study saw later candles than these, so the one before it counts.
    project.configure()
    assert project.rows(4206)[B].trade
    # As of now, the latest counts for the last bar, however it is asked for.
    project.hold(4206)
    assert project.rows(since=close_of(4200))[B].reason.startswith("the study")


def test_failing_health_forbids_a_trade(project):
    project.write(**{B: up_to_now(dying_candles(Synthetic(**MARKET), "SYNTH_BIRCH", TRAINED))})

    rows = project.signals(NOW, since=close_of(TRAINED), cryptos=B)
    failing = rows[rows["health"] == "failing"]

    assert rows["trade"].any()
    assert (failing["probability"] >= model_of(project, B).theta_trade).any()
    assert not failing["trade"].any()
    assert failing["reason"].str.contains("health is failing: ").all()


def test_a_model_made_before_its_study_is_watched_and_no_later_study_or_refit_excuses_it(tmp_path):
    project, dying = (
        Project(tmp_path),
        dying_candles(Synthetic(bars=7000, signal=3, seed=201), "SYNTH_ALDER", 2880),
    )
    project.write(2880, **{A: dying})
    study = project.adopt()
    assert project.states() == ["promoted"]
    run_study(study)
    project.write(**{A: dying})

    def reason():
        return signals(tmp_path / ".cvn")["reason"].item()

    (lost,) = [part for part in reason().split("; ") if "lost its skill" in part]
    run_study(project.adopt())
    assert lost in reason()
    assert project.states() == ["promoted"]
    assert lost in reason()


def test_a_suspected_leak_forbids_a_trade_until_it_is_rolled_back(project):
    log = project.log(B)
    assert project.rows(NOW)[B].trade
    (entry,) = log.model_path(log.current()).parent.glob("*.json")
    suspected = json.loads(entry.read_text())
    suspected["version"] |= {"number": 2, "previous": 1, "suspected_columns": ["body"]}
    entry.with_name("000002.json").write_text(json.dumps(suspected))

    assert project.rows(NOW)[B].reason == "the model's rows may leak through body"
    log.roll_back()
    assert project.rows(NOW)[B].trade


def hourly(project):
    candle_file(project, A).unlink()
    CANDLES[A][::4].to_parquet(project.root / "candles" / f"{A}-1h.parquet")


FAULTS = {
    "unreadable": (lambda project: candle_file(project, A).write_bytes(b"PAR1"), f"{A}-15m.parquet"),
    "removed": (lambda project: candle_file(project, A).unlink(), f"there are no candles of {A}"),
    "one of another timeframe": (hourly, f"there are no 15m candles of {A}"),
    "misnamed timeframe": (lambda project: project.write(**{A: CANDLES[A][::4]}), "trained on 15m bars"),
    "swapped": (
        lambda project: project.write(**{A: CANDLES[B]}),
        "the candles of the same dates are different",
    ),
    "cut short": (
        lambda project: project.write(**{A: CANDLES[A][5000:]}),
        "start too late to be recognised (keep them from",
    ),
    "no model": (
        lambda project: shutil.rmtree(project.root / ".cvn" / "store" / "models" / A),
        "`cvn refit` makes one",
    ),
    "damaged model": (
        lambda project: project.log(A).model_path(project.log(A).current()).write_bytes(b""),
        "is missing or damaged",
    ),
    "edited function": (
        lambda project: (project.root / "mine.py").write_text(EXTRA.replace("20", "21")),
        "the feature 'stretch' has other values",
    ),
    "broken function": (lambda project: (project.root / "mine.py").write_text("1 / 0"), "ZeroDivisionError"),
    "stale series": (lambda project: project.hold_funding(NOW - 60), "the series 'funding' is stale"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_cryptos_fault_is_its_reason_and_stops_no_other(project, fault):
    spoil, cause = FAULTS[fault]
    spoil(project)

    rows = project.rows(NOW)

    assert (rows[A].trade, rows[B].trade) == (False, True)
    assert cause in rows[A].reason
    assert pd.isna([rows[A].probability, rows[A].take_profit, rows[A].hold_until]).all()


def test_stale_candles_of_another_crypto_give_no_probability(project):
    project.write(NOW - 1, **{B: CANDLES[B]})

    row = project.rows(NOW)[A]

    assert row.reason == f"the candles of {B}, which the features read, are stale or lack this bar"
    assert np.isnan(row.probability)


def test_a_study_does_not_vouch_for_a_function_that_was_edited_after_it(project):
    (project.root / "mine.py").write_text(EXTRA.replace("20", "21"))
    project.hold(TRAINED)
    assert project.states(A) == ["promoted"]

    row = project.rows(TRAINED)[A]

    assert row.probability > 0
    assert "the study is of other data, as the feature 'stretch' has other values" in row.reason


def test_no_answer_outlives_a_change_of_its_files(project):
    before, candles = project.rows(NOW)[B], CANDLES[B].copy()
    status = candle_file(project, B).stat()
    candles.iloc[NOW - 1, candles.columns.get_loc("high")] *= 1.05
    project.write(**{B: candles})
    os.utime(candle_file(project, B), ns=(status.st_atime_ns, status.st_mtime_ns))
    decision = project.home.store.path_of(latest_study(project.home).files[DECISION])
    decision.rename(away := project.root / "away")
    without_study = project.rows(NOW)[B]
    away.rename(decision)

    assert without_study.take_profit > before.take_profit
    assert "cannot be checked" in without_study.reason
    assert "study" not in (project.rows(NOW)[B].reason or "")


def test_an_excluded_crypto_has_a_row_only_if_it_is_asked_for(project):
    project.configure(f'data.exclude = ["{B}"]')

    assert list(project.rows(NOW)) == [A]
    assert project.rows(NOW, cryptos="bbb/usdt")[B].reason == "data.exclude leaves it out"


def test_a_crypto_has_no_row_before_it_was_listed(project):
    project.write(CCC_USDT=CANDLES[B][6000:])

    assert [list(project.rows(bars)) for bars in (5000, NOW)] == [[A, B], [A, B, "CCC_USDT"]]


def test_a_time_is_utc_unless_it_has_an_offset(built):
    at = close_of(5000) + pd.Timedelta("14min")
    naive, abroad = at.tz_localize(None), at.tz_convert("Asia/Kolkata")

    for time in (f"{at:%F %R}", abroad.isoformat(), abroad, naive.to_pydatetime(), f"{at.timestamp():.0f}"):
        assert signals(built.root / ".cvn", time, cryptos=B)["timestamp"].item() == close_of(4999)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"at": "teatime"}, "at: 'teatime' is not a date or time"),
        ({"at": "01/02/2024"}, "is ambiguous"),
        ({"at": close_of(NOW + 600)}, "is in the future"),
        ({"at": "2001-01-01"}, "the candles do not begin before 2001-01-01"),
        ({"at": close_of(50), "since": close_of(60)}, "which is after at"),
        ({"cryptos": ["ZZZ/USDT"]}, f"'ZZZ/USDT' is no crypto of this home; use one of {A}"),
        ({"home": "nowhere"}, "there is no study in nowhere"),
    ],
)
def test_bad_arguments_are_named(built, arguments, cause):
    with pytest.raises(InputError, match=cause):
        signals(**{"home": built.root / ".cvn", **arguments})


def test_a_study_of_fold_files_has_no_signals(fresh):
    project = Project(fresh.folder)
    adopt(project.home, fresh.folder / "cvn.toml", None, None)

    with pytest.raises(InputError, match="needs candles"):
        signals(fresh.home)


def test_the_command_prints_json_alone_and_imports_no_heavy_library(project, cvn):
    candle_file(project, "CCC_USDT").write_bytes(b"PAR1")

    done = cvn("signals", "--json", "--at", close_of(NOW), env={"PYTHONPROFILEIMPORTTIME": "1"}, cold=True)
    rows, imported = json.loads(done.stdout), {line.split()[-1] for line in done.stderr.splitlines()}

    assert done.returncode == 0
    assert [list(row) for row in rows] == [list(COLUMNS)] * 3
    assert (rows[0]["timestamp"], rows[2]["timestamp"]) == (close_of(NOW - 1).isoformat(), None)
    # This process scores with XGBoost, and that one without it.
    assert [row["probability"] for row in rows[:2]] == project.signals(NOW)["probability"][:2].tolist()
    assert imported & {"dagster", "xgboost", "sklearn", "sympy", "pandas"} == {"pandas"}


def test_the_table_fits_a_terminal_and_names_a_model_of_a_replaced_recipe(project, cvn):
    project.write(NOW - 8, **{A: CANDLES[A]})

    done = cvn("signals", "--at", close_of(NOW), env={"COLUMNS": "80"})
    lines = done.stdout.splitlines()

    assert max(map(len, lines)) <= 80
    assert [line.split()[-1] for line in lines if line.startswith(B)] == ["YES"]
    assert " 1  the candles are stale" in done.stdout
    assert f"The recipe in force is not that of the model of {B}" in cvn("signals").stderr
    assert cvn("signals", "--at", "teatime").returncode == 2


def test_each_parameter_is_described_and_the_example_runs(built, monkeypatch):
    monkeypatch.chdir(built.root)
    text = inspect.getdoc(signals)

    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, "", None, None)
    )

    assert attempted and not failed
    assert all(f"    {name}: " in text for name in inspect.signature(signals).parameters)
