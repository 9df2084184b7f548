import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.extra_features import refuse_look_ahead
from cvn_assets.dataset.feature_table import feature_table
from cvn_assets.dataset.features import build_features
from cvn_assets.errors import InputError
from cvn_assets.settings.dataset import Features
from tests.market import made_up_candles


@pytest.fixture(scope="module")
def candles():
    return made_up_candles(bars=1200)


@pytest.mark.parametrize("last_kept", [150, 601, 1198])
def test_changing_later_candles_changes_no_feature(candles, last_kept):
    changed = candles.copy()
    changed.iloc[last_kept + 1 :] = made_up_candles(coin=1, bars=1200).iloc[last_kept + 1 :]
    before, after, moment = build_features(candles), build_features(changed), candles.index[last_kept]

    pd.testing.assert_frame_equal(before.loc[:moment], after.loc[:moment], check_exact=True)
    assert not before.iloc[-1].equals(after.iloc[-1])


def test_the_warm_up_is_all_the_history_that_a_row_needs(candles):
    np.testing.assert_allclose(
        build_features(candles.iloc[-145:]), build_features(candles).iloc[-1:], atol=1e-5
    )


def test_features_have_no_unit_of_price_or_volume(candles):
    rescaled = candles * [1e-6, 1e-6, 1e-6, 1e-6, 1e9]

    np.testing.assert_allclose(build_features(rescaled), build_features(candles), atol=1e-3)


def test_flat_stretches_no_volume_and_a_flash_crash_give_finite_features(candles):
    odd = candles.copy()
    odd.iloc[300:520] = [*[odd["close"].iloc[299]] * 4, 0]
    odd.loc[odd.index[800], "low"] = odd["open"].iloc[800] * 0.2

    features = build_features(odd)

    assert features.shape == (1056, 100)
    assert np.isfinite(features).all(axis=None)


def extra(tmp_path, expression):
    path = tmp_path / "mine.py"
    path.write_text(f"def make(candles):\n    return {expression}\n")
    return f"{path}:make"


def test_own_features_are_added_under_their_own_names(candles, tmp_path):
    features = feature_table(
        candles, Features(extra=extra(tmp_path, "{'rsi<30': candles.close.pct_change()}"))
    )

    np.testing.assert_allclose(features["rsi<30"], candles["close"].pct_change().iloc[144:], rtol=1e-6)


@pytest.mark.parametrize(
    "expression",
    [
        "candles.close.shift(-1)",
        "candles.close / candles.close.mean()",
        "candles.close.resample('D').transform('last')",
        "candles.close.shift(-2) / candles.close > 1.015",
        "candles.low == candles.low.rolling(41, center=True).min()",
    ],
)
def test_own_features_that_look_ahead_are_refused(candles, tmp_path, expression):
    refuse_look_ahead(candles, extra(tmp_path, "{'fair': candles.close.pct_change(3) > 0.015}"))

    with pytest.raises(InputError, match="'seer' changed when later bars were taken away"):
        refuse_look_ahead(candles, extra(tmp_path, f"{{'fair': candles.close, 'seer': {expression}}}"))


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("exit()", "SystemExit"),
        ("{'label': candles.close}", "already in use"),
        ("{'body': candles.close}", "already in use"),
        ("candles[['close']].reset_index(drop=True)", "on the index of the candles"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_unusable_own_features_are_refused(candles, tmp_path, expression, complaint):
    with pytest.raises(InputError, match=complaint):
        feature_table(candles, Features(extra=extra(tmp_path, expression)))
