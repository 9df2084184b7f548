"""Nothing is stored under the fingerprint of other bytes than those that were read."""

import pytest

from cvn_assets.errors import InputError
from cvn_assets.pipeline import capturing
from cvn_assets.pipeline.calendar import data_notes
from cvn_assets.pipeline.names import CANDLES, FOLD
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import Cell, Home
from tests.market.candle_samples import csv_of, make_bars

WHOLE, PART = csv_of(make_bars(60)), csv_of(make_bars(40))
FOLD_TEXT = "split,label,x\ntrain,0,1.5\ntrain,1,2.5\nval,1,3.5\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in" / "BTCUSDT-15m.csv").write_text(WHOLE)
    return path


def market(path):
    return study_of(path, "candles")


def study_of(path, kind):
    return Study(Home(path.parent.parent / "home"), Settings.checked({"data": {kind: path.parent}}))


def candles(study):
    return capturing.load_table(study.make(CANDLES, "BTCUSDT").artefact)


@pytest.mark.parametrize("is_undone", [False, True])
def test_candles_rewritten_during_their_read_are_not_kept(path, monkeypatch, is_undone):
    read = capturing.read_candle_files

    def read_while_written(*arguments):
        path.write_text(PART)
        candles = read(*arguments)
        if is_undone:
            path.write_text(WHOLE)
        return candles

    with monkeypatch.context() as patch:
        patch.setattr(capturing, "read_candle_files", read_while_written)
        with pytest.raises(InputError, match="changed while"):
            candles(market(path))
    path.write_text(WHOLE)
    assert len(candles(market(path))) == 60


def test_a_study_keeps_to_the_candles_that_it_first_saw(path):
    first = market(path)
    candles(first)
    path.write_text(PART)
    assert len(candles(first)) == 60
    assert len(candles(market(path))) == 40


@pytest.mark.parametrize(
    "change", [lambda path: path.write_text(FOLD_TEXT + "val,0,4.5\n"), lambda path: path.unlink()]
)
def test_a_fold_changed_after_its_fingerprint_is_refused(tmp_path, change):
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in" / "captured-fold-BTC-1.csv").write_text(FOLD_TEXT)
    study = study_of(path, "folds")
    study.status(FOLD, Cell("BTC", 1))
    change(path)
    with pytest.raises(InputError, match="changed while"):
        study.make(FOLD, Cell("BTC", 1))


def test_a_mend_is_among_the_notes_also_when_the_candles_are_reused(path):
    bars = make_bars()
    table = bars.assign(quote_volume=bars["volume"] * bars["close"])
    table.iloc[:9, -2:] = table.iloc[:9, [-1, -2]].to_numpy()
    path.write_text(csv_of(table))
    for _ in range(2):
        candles(study := market(path))
        assert any("change columns on 9 rows" in note for note in data_notes(study))
