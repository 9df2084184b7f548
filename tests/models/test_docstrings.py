import doctest
import inspect

import pytest

from cvn_assets import FocalClassifier, focal_loss_eval, focal_loss_obj, load_model, triple_barrier
from cvn_assets.dataset.fold_file import write_fold
from cvn_assets.models.model import Model
from tests.market import folds_of, made_up_candles
from tests.models.folds import model_on

METHODS = [Model.predict_proba, Model.predict, Model.predict_candles, Model.save]
PUBLIC = [FocalClassifier, load_model, focal_loss_obj, focal_loss_eval, triple_barrier, *METHODS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name."""
    folder, candles = tmp_path_factory.mktemp("examples"), made_up_candles(bars=5000)
    (fold,) = folds_of(candles, folds=1)
    candles.to_csv(folder / "BTC_USDT-15m.csv")
    write_fold(fold, folder / "fold.parquet")
    model_on(fold).save(folder / "model.cvn")
    return folder


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)
def test_each_parameter_is_described_and_the_example_runs(public, folder, monkeypatch):
    monkeypatch.chdir(folder)
    text = inspect.getdoc(public)
    names = {"model": load_model("model.cvn")} if public in METHODS else {}

    example = doctest.DocTestParser().get_doctest(text, names, public.__qualname__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)

    assert attempted and not failed
    assert {name for name in inspect.signature(public).parameters if f"    {name}: " not in text} <= {"self"}
