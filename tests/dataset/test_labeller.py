import pytest
from pandas.testing import assert_frame_equal

from cvn_assets import triple_barrier
from cvn_assets.dataset import labels
from cvn_assets.errors import InputError
from cvn_assets.settings.dataset import Label
from tests.market import made_up_candles

CANDLES = made_up_candles(bars=300)


@pytest.mark.parametrize(
    "settings", [{}, {"take_profit_atr": 2, "stop_loss_atr": 1, "horizon_bars": 9, "atr_bars": 5}]
)
def test_the_labels_are_the_studys_own_in_any_order_and_zone(settings):
    expected = labels.triple_barrier(CANDLES, Label(**settings))

    for candles in (CANDLES, CANDLES[::-1].tz_convert("Asia/Tokyo"), CANDLES.tz_localize(None)):
        assert_frame_equal(triple_barrier(candles, **settings), expected, check_dtype=False, check_freq=False)


@pytest.mark.parametrize(
    ("candles", "settings", "cause"),
    [
        (CANDLES, {"stop_loss_atr": -0.5}, "stop_loss_atr: Input should be greater than 0"),
        (CANDLES, {"horizon_bars": 2.5}, "horizon_bars"),
        (CANDLES[:4], {}, "needs 5 bars or more, got 4"),
        (CANDLES.reset_index(), {}, "on an index of times"),
        ("BTC_USDT-15m.csv", {}, "as read_candles gives"),
        (CANDLES.assign(close="n/a"), {}, "missing or impossible value"),
        (CANDLES.rename(columns={"high": "low", "low": "high"}), {}, "beyond its high or low"),
    ],
)
def test_bad_input_is_named(candles, settings, cause):
    with pytest.raises(InputError, match=cause):
        triple_barrier(candles, **settings)
