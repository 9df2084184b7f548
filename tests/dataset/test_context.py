"""Other cryptos, slower timeframes and outside series: what a bar knows of them, and from when."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.market_lead import following
from cvn_assets.dataset.context import Context
from cvn_assets.dataset.extra_features import refuse_look_ahead
from cvn_assets.dataset.feature_choice import chosen_names
from cvn_assets.dataset.feature_table import feature_table
from cvn_assets.dataset.features import WARM_UP_BARS, build_features
from cvn_assets.dataset.market_clock import check_clock
from cvn_assets.dataset.series_file import read_series
from cvn_assets.errors import InputError
from cvn_assets.settings.dataset import Features
from tests.market import made_up_candles

STEP = pd.Timedelta("15min")
OWN, OTHER = (made_up_candles(coin, bars=1500) for coin in range(2))
SPREAD = """
def make(candles, context):
    other = context.candles("B").close.reindex(candles.index)
    return {"spread": (candles.close / other).pct_change(3).shift(SHIFT), "is_a": context.crypto == "A"}
"""


def table_of(features, own=OWN, other=OTHER, **series):
    context = Context("A", {"A": own, "B": other}.__getitem__, series)
    return feature_table(own, Features(**features), context)


def function(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    return f"{tmp_path}/mine.py:make"


def spoilt(table, is_later, rng):
    """The later rows with other values, and some or all of them gone."""
    changed = table.mul(np.where(is_later, rng.uniform(0.5, 2, len(table)), 1), axis=0)
    return changed[~is_later | (rng.random(len(table)) > rng.choice([0, 0.1, 1]))]


@pytest.mark.parametrize("seed", range(5))
def test_changing_any_candle_or_series_after_a_time_changes_no_feature_up_to_it(tmp_path, seed):
    rng = np.random.default_rng(seed)
    # Gaps, a late listing, and bars that do not lie on the slower candles' grid or on each other's.
    own = OWN[rng.random(len(OWN)) > 0.02].shift(freq=f"{rng.choice([0, 7])}min")
    other = OTHER[rng.random(len(OTHER)) > 0.02][rng.integers(300) :].shift(freq=f"{rng.choice([0, 4])}min")
    stamps = OWN.index[0] + pd.to_timedelta(rng.integers(1, 120, 400).cumsum(), unit="min")
    series = pd.DataFrame(rng.normal(size=(400, 2)), stamps.rename("time"), ["x", "y"]).mask(lambda v: v > 2)
    features = {
        "market": ["A", "B"],
        "timeframes": ["30m", "4h", "1d"],
        "series": {"outside": ""},
        "extra": function(tmp_path, SPREAD.replace("SHIFT", "0")),
    }
    before = table_of(features, own, other, outside=read_series(series))
    moment = own.index[rng.integers(900, 1300)] + STEP

    after = table_of(
        features,
        spoilt(own, own.index + STEP > moment, rng),
        spoilt(other, other.index + STEP > moment, rng),
        outside=read_series(spoilt(series, series.index > moment, rng)),
    )

    pd.testing.assert_frame_equal(before[: moment - STEP], after[: moment - STEP], check_exact=True)
    assert before[: moment - STEP].drop(columns="spread").notna().any().all()
    assert not before.equals(after)


def test_another_crypto_is_known_on_its_own_bars_only_and_changes_no_row():
    patchy = OTHER[500:].drop(OTHER.index[1000:1003])
    table, alone = table_of({"market": ["A", "B"]}, other=patchy), build_features(patchy)

    assert table.index.equals(build_features(OWN).index)
    assert table.filter(like="B.").dropna(how="all").index.equals(alone.index)
    assert table["B.return_16"].dropna().equals(alone["return_16"])
    assert (table["A.relative_4"] == 0).all() and np.allclose(table["A.correlation"], 1)
    ahead = np.log(OWN.close / OTHER.close).diff(4).iloc[-400:]
    assert (np.sign(table["B.relative_4"].iloc[-400:]) == np.sign(ahead)).all()


def test_a_wrong_clock_is_refused_and_a_lead_is_noted():
    leader, notes = made_up_candles(seed=9, bars=1500), []
    check_clock(OWN, "A", OTHER, "B", notes)
    assert not notes

    check_clock(following(OWN, leader, 0.4, 2), "A", leader, "B", notes)
    assert "moves with the candles of B from 30m earlier" in notes[0]
    same_trading = OTHER.assign(volume=OWN["volume"] * OTHER["volume"])
    with pytest.raises(InputError, match=r"of B from 2h earlier .* clocks differ"):
        check_clock(OWN, "A", same_trading.shift(freq="-2h"), "B", notes)


def test_a_slower_candle_appears_on_the_bar_that_closes_it():
    table = table_of({"timeframes": ["240m"]})
    slow = OWN.resample("4h").agg({"high": "max", "low": "min", "close": "last"})
    position = (2 * slow.close - slow.high - slow.low) / (slow.high - slow.low)

    seen = table["4h.close_in_bar"]
    assert seen["2024-01-05 11:45"] == pytest.approx(position["2024-01-05 08:00"], abs=0.02)
    assert seen["2024-01-05 11:30"] == pytest.approx(position["2024-01-05 04:00"], abs=0.02)
    assert seen["2024-01-05 11:45":"2024-01-05 15:30"].nunique() == 1


def test_a_week_closes_on_monday_and_a_part_of_one_is_no_candle():
    known = table_of({"timeframes": "1w"}, OWN[1:])["1w.body"].first_valid_index()

    assert known + STEP == pd.Timestamp("2024-01-15", tz="UTC")


@pytest.mark.parametrize("timeframe", ["5m", "15m", "20m"])
def test_a_timeframe_must_be_a_slower_multiple(timeframe):
    with pytest.raises(InputError, match=f"{timeframe} is not a whole number of 15m bars"):
        table_of({"timeframes": timeframe})


def test_a_series_is_seen_from_its_stamp_until_it_goes_stale():
    times = pd.date_range("2024-01-01", "2024-01-10", freq="8h", tz="UTC", name="time")
    series = pd.Series(np.arange(len(times)) ** 2.0, times, name="rate")
    table = table_of({"series": {"funding": ""}}, funding=read_series(series))
    seen = table["funding.value"].shift(freq=STEP)

    assert seen["2024-01-05 08:00"] == series["2024-01-05 08:00"]
    assert seen["2024-01-05 07:45"] == series["2024-01-05 00:00"]
    assert seen.last_valid_index() + STEP == times[-1] + 5 * pd.Timedelta("8h")
    rescaled = table_of({"series": {"funding": ""}}, funding=read_series(series * 1e-12))
    unitless = ["funding.change", "funding.zscore"]
    assert table[unitless].abs().max().min() > 0.1
    np.testing.assert_allclose(rescaled[unitless], table[unitless], rtol=1e-4)


def test_the_look_ahead_test_cuts_other_cryptos_too(tmp_path):
    context = Context("A", {"B": OTHER}.__getitem__)
    refuse_look_ahead(OWN, function(tmp_path, SPREAD.replace("SHIFT", "0")), context)

    seer = "def make(candles, context): return {'next': context.candles('B').close.shift(-1)}"
    with pytest.raises(InputError, match="'next' changed when later bars were taken away"):
        refuse_look_ahead(OWN, function(tmp_path, seer), context)


@pytest.mark.parametrize(
    ("parameters", "value"),
    [
        ("window=14", "window"),
        ("other", "14 * (other.crypto == 'A')"),
        ("n=14, context=None", "n * bool(context)"),
    ],
)
def test_a_function_gets_the_context_only_if_it_asks(tmp_path, parameters, value):
    source = f"def make(candles, {parameters}): return {{'x': 0 * candles.close + {value}}}"

    assert (table_of({"extra": function(tmp_path, source)})["x"] == 14).all()


def test_keep_comes_before_drop_and_an_idle_pattern_is_noted():
    names, notes = [*build_features(OWN[:WARM_UP_BARS]), "bb[20]"], []
    features = Features(keep=["time_*", "bb[20]"], drop=["*_cos", "hour_*"])

    assert chosen_names(names, features, notes) == ["time_of_day_sin", "bb[20]"]
    assert notes == ["features.drop: 'hour_*' matches no feature. Near it: time_of_day_sin, time_of_day_cos."]
    with pytest.raises(InputError, match=r"leave no feature.*'retrun_4' matches no.*return_4"):
        chosen_names(names, Features(keep="retrun_4"))


def test_a_clock_that_is_wrong_for_a_while_is_refused_and_a_late_one_is_noted():
    stitched, notes = pd.concat([OWN[:1000], OWN[1001:].shift(freq=-STEP)]), []
    with pytest.raises(InputError, match=r"from 15m earlier between 2024-01-.* clocks differ"):
        check_clock(OWN, "A", stitched, "B", notes)

    check_clock(OWN, "A", OWN.shift(freq="8h"), "B", notes)
    assert len(notes) == 1 and "of B from 8h later" in notes[0]


@pytest.mark.parametrize("fill", ["bfill", "interpolate"])
def test_filling_another_cryptos_gap_from_later_bars_is_refused(tmp_path, fill):
    context = Context("A", lambda _: OTHER.drop(OTHER.index[900:905]))
    source = SPREAD.replace("SHIFT", "0").replace("candles.index)", "candles.index).FILL()")
    refuse_look_ahead(OWN, function(tmp_path, source.replace("FILL", "ffill")), context)

    with pytest.raises(InputError, match="'spread' changed"):
        refuse_look_ahead(OWN, function(tmp_path, source.replace("FILL", fill)), context)


def test_nothing_else_may_take_a_sources_prefix(tmp_path):
    extra = function(tmp_path, "def make(candles): return {'B.lead': candles.close}")
    with pytest.raises(InputError, match=r"rename 'B\.lead'"):
        table_of({"market": ["B"], "extra": extra})
    with pytest.raises(InputError, match="two sources"):
        table_of({"market": ["B"], "series": {"B": ""}}, B=OTHER[["volume"]])
