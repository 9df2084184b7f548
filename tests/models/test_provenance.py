from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.features import LONGEST_BRIDGED_GAP, WARM_UP_BARS
from cvn_assets.errors import InputError
from cvn_assets.models.model import Model
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.scoring.crypto_names import is_same_crypto
from cvn_assets.pipeline import names
from cvn_assets.pipeline.capturing import PROVENANCE_FILE, load_fold
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.study import Settings
from cvn_assets.store.opening import open_home
from tests.market import folds_of, made_up_candles
from tests.models.folds import model_on

CANDLES, OTHER = made_up_candles(bars=5000), made_up_candles(1, bars=5000)
LATER = CANDLES[-2000:].shift(freq="365D")
FOLD = folds_of(CANDLES, folds=1)[0]
HELPER = """
def make(candles):
    return {
        "slow": candles.close.pct_change(1200),
        "level": candles.close.ewm(span=20).mean(),
        "rare": candles.close.pct_change() > 0.015,
    }
"""


@pytest.fixture(scope="module")
def model():
    return replace(model_on(FOLD), provenance=Provenance.of(FOLD, "BTC_USDT"))


def test_the_newest_bars_after_a_long_gap_are_refused(model):
    with pytest.raises(InputError, match=r"gap from 2024-02-22.* got 2; fill the gap"):
        model.predict_candles(pd.concat([CANDLES, LATER[:2]]))


def test_bars_after_a_long_gap_are_scored_as_if_nothing_came_before(model, capsys):
    scores = model.predict_candles(pd.concat([CANDLES, LATER]))
    assert "bars_not_scored=144" in capsys.readouterr().err
    pd.testing.assert_frame_equal(
        scores[len(CANDLES) - WARM_UP_BARS :], model.predict_candles(LATER), check_freq=False
    )


@pytest.mark.parametrize(
    ("missing", "cold"), [(LONGEST_BRIDGED_GAP, 0), (LONGEST_BRIDGED_GAP + 1, WARM_UP_BARS)]
)
def test_training_and_scoring_resume_at_the_same_bar(model, missing, cold):
    candles = CANDLES.drop(CANDLES.index[1000 : 1000 + missing])
    fold = folds_of(candles, folds=1)[0]
    for times in (pd.to_datetime(fold.train.timestamp, utc=True), model.predict_candles(candles).index):
        assert times[times > candles.index[999]][0] == candles.index[1000 + cold]
    assert any("144 rows are left out" in note for note in fold.notes) == bool(cold)


def test_another_crypto_is_known_by_its_values_or_its_name(model, capsys):
    with pytest.raises(InputError, match="other candles than these"):
        model.predict_candles(OTHER)
    with pytest.raises(InputError, match="this is 'XRP'"):
        model.predict_candles(LATER, crypto="XRP")
    assert len(model.predict_candles(OTHER, any_crypto=True)) == len(OTHER) - WARM_UP_BARS
    model.predict_candles(CANDLES[2000:], crypto="renamed")
    model.predict_candles(LATER, crypto="BTC")
    assert not capsys.readouterr().err
    model.predict_candles(LATER)
    assert "crypto_not_confirmed model_crypto=BTC_USDT" in capsys.readouterr().err
    model.predict_candles(OTHER, crypto="BTC")
    assert "candles_differ" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("BTC_USDT", "btc-usdt", True),
        ("BTC", "BTCUSDT", True),
        ("BTCUSDT_PERP", "BTC/USDT", True),
        ("ETH", "ETHFI", False),
        ("ETH", "ETHFI_USDT", False),
        ("ETH_BTC", "ETH_USDT", False),
    ],
)
def test_spellings_of_a_crypto(first, second, is_same):
    assert is_same_crypto(first, second) == is_same_crypto(second, first) == is_same


@pytest.mark.parametrize(
    ("column", "old", "new"),
    [("slow", "1200", "1300"), ("level", "span=20", "span=21"), ("rare", "0.015", "0.012")],
)
def test_a_studys_model_refuses_an_edited_function(tmp_path, capsys, column, old, new):
    (helper := tmp_path / "mine.py").write_text(HELPER)
    extra = f"{helper}:make"
    settings = Settings(
        synthetic={"cryptos": 1, "bars": 5000}, walk_forward={"folds": 1}, features={"extra": extra}
    )
    study = Study(open_home(tmp_path / "home"), settings)
    (cell,) = study.source.cells
    captured = study.make(names.FOLD, cell).artefact
    fold = load_fold(captured)
    made = replace(model_on(fold), provenance=Provenance.model_validate_json(captured.read(PROVENANCE_FILE)))
    model = Model.from_bytes(made.to_bytes())
    assert model == made
    assert (model.provenance.crypto, model.provenance.label) == (cell.crypto, settings.label)
    assert model.provenance.trained_until == pd.Timestamp(fold.val.timestamp[-1], tz="UTC")
    before = model.predict_candles(LATER, extra)

    helper.write_text(f"# A comment changes no value.{HELPER}")
    assert np.array_equal(model.predict_candles(LATER, extra), before)
    helper.write_text(HELPER.replace(old, new))
    with pytest.raises(InputError, match=f"other values of '{column}'"):
        model.predict_candles(LATER, extra)

    of_a_fold_file = replace(model, provenance=Provenance.of(fold))
    of_a_fold_file.predict_candles(LATER, extra)
    assert "extra_not_confirmed" in capsys.readouterr().err
    helper.write_text(HELPER.replace("span=20", "span=50"))
    of_a_fold_file.predict_candles(CANDLES, extra)
    assert "extra_differs" in capsys.readouterr().err
