"""Studies whose features read more than a crypto's own candles, and the models that they make."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks.market_lead import LEADER, judge_market
from cvn_assets.dataset.fold_file import fold_frame, write_fold
from cvn_assets.errors import InputError
from cvn_assets.models.model import Model
from cvn_assets.pipeline import names
from cvn_assets.pipeline.calendar import data_notes
from cvn_assets.pipeline.capturing import load_fold
from cvn_assets.pipeline.handover import offering, receiving
from cvn_assets.pipeline.observing import feature_files
from cvn_assets.pipeline.preparing import prepare
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import Cell
from cvn_assets.store.opening import open_home
from tests.market import folds_of, made_up_candles

CANDLES = {
    name: made_up_candles(coin, bars=3000, signal=2) for coin, name in enumerate(("BTC", "ETH", "SOL"))
}
TIMES = pd.date_range("2023-12-01", "2024-02-03", freq="8h", tz="UTC", name="time")
FUNDING = pd.DataFrame({"rate": np.random.default_rng(0).normal(size=len(TIMES))}, TIMES)
ETH, SOL = Cell("ETH", 1), Cell("SOL", 1)
EXTRA = """
def make(candles, context):
    return {"gap": (candles.close / context.candles("BTC").close).pct_change(2).reindex(candles.index)}
"""
FOCAL_OFF = {
    name: {"enabled": False} for name in ("mild_focus", "standard", "aggressive_focus", "class_balanced")
}


def study_of(folder, features, **more):
    settings = {
        "data": {"candles": folder / "candles", "exclude": ["BTC"]},
        "walk_forward": {"folds": 1},
        "trees": {"n_estimators": 15},
        "variants": FOCAL_OFF,
    }
    return Study(open_home(folder / "home"), Settings(**settings | more, features=features))


def write_project(folder):
    """BTC is in the folder but not in the study, and only ETH has a funding rate."""
    (folder / "candles").mkdir()
    for name, candles in CANDLES.items():
        candles.to_parquet(folder / f"candles/{name}-15m.parquet")
    FUNDING.to_csv(folder / "funding-ETH.csv")
    (folder / "mine.py").write_text(EXTRA)
    return {
        "market": ["BTC", "ETH"],
        "timeframes": ["4h"],
        "series": {"funding": f"{folder}/funding-{{crypto}}.csv"},
        "extra": f"{folder}/mine.py:make",
        "drop": ["hour_*", "*_8", "*_16", "*_32", "*_64", "*_96"],
    }


def make_cells(study):
    for cell in study.source.cells:
        for stage in study.stages_in("cell"):
            study.make(stage.name, cell)


def model_of(study, cell):
    return Model.from_bytes(study.require(names.COMPARISON, cell).read("models/none.cvn"))


@pytest.fixture
def features(tmp_path):
    return write_project(tmp_path)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("context")
    make_cells(study := study_of(folder, write_project(folder), pooled=True))
    return study, folder


def test_a_crypto_without_its_series_is_cleared_pooled_and_named(trained):
    study, _ = trained

    assert study.require(f"pooled_{names.FOLD}", study.partitions("pool")[0]).facts["cryptos"] == [
        "ETH",
        "SOL",
    ]
    notes = "\n".join(data_notes(study))
    assert "SOL: The series 'funding' has no file" in notes
    assert notes.count("'hour_*' matches no feature") == 1


@pytest.mark.parametrize("cell", [ETH, SOL])
def test_a_model_gives_the_studys_probabilities_from_raw_candles(trained, cell, capsys):
    study, folder = trained
    model, rows = model_of(study, cell), fold_frame(load_fold(study.require(names.FOLD, cell)))
    test = rows[rows["split"] == "test"]
    series = {"funding": FUNDING[40:]} if cell == ETH else {}

    scores = model.predict_candles(
        CANDLES[cell.crypto][1003:], study.settings.features.extra, market=CANDLES, series=series
    )

    np.testing.assert_allclose(scores["probability"][test["timestamp"]], model.predict_proba(test), atol=1e-9)
    assert "differs" not in capsys.readouterr().err
    assert str(folder).encode() not in model.to_bytes()


def test_the_command_takes_a_folder_and_a_file(trained):
    from cvn_assets.cli.main import app

    study, folder = trained
    model, features = model_of(study, ETH), study.settings.features
    model.save(folder / "eth.cvn")
    files = [str(folder / name) for name in ("eth.cvn", "candles/ETH-15m.parquet")]
    context = [f"--market={folder}/candles", f"--series=funding={features.series['funding']}"]

    result = CliRunner().invoke(app, ["predict", *files, *context, f"--extra={features.extra}"])

    expected = model.predict_candles(
        CANDLES["ETH"], features.extra, market=CANDLES, series={"funding": FUNDING}
    )
    assert float(result.stdout.splitlines()[-1].split(",")[1]) == pytest.approx(
        expected["probability"].iloc[-1]
    )


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"market": {}}, "reads the candles of BTC; give them"),
        ({"series": {}}, "reads the series 'funding'"),
        ({"market": {"BTC": CANDLES["BTC"][:-1]}}, "features of BTC are not known for the newest bar"),
        ({"market": {"BTC": CANDLES["BTC"][::4]}}, "BTC has 1h bars"),
        ({"series": {"funding": FUNDING[:-20]}}, "bring the series up to date"),
    ],
)
def test_lacking_or_stale_context_is_refused(trained, change, complaint):
    study, _ = trained
    given = {"market": CANDLES, "series": {"funding": FUNDING}} | change

    with pytest.raises(InputError, match=complaint):
        model_of(study, ETH).predict_candles(CANDLES["ETH"], study.settings.features.extra, **given)


@pytest.mark.parametrize("key", ["market", "series", "extra"])
def test_a_capture_is_redone_exactly_when_what_it_rests_on_changes(tmp_path, features, key):
    def remade():
        study = study_of(tmp_path, {key: features[key]})
        stored = study.home.store.last_change
        is_due = study.status(names.FOLD, ETH).state == "due"
        assert study.home.store.last_change == stored
        return is_due, not study.refreshed().make(names.FOLD, ETH).reused

    assert remade() == (True, True)
    assert remade() == (False, False)
    (CANDLES["BTC"] * ([1] * 5 + np.outer(np.arange(3000) == 500, [0.01] * 5))).to_parquet(
        btc := tmp_path / "candles/BTC-15m.parquet"
    )
    assert remade() == (key != "series",) * 2
    (-FUNDING).to_csv(funding := tmp_path / "funding-ETH.csv")
    assert remade() == (key == "series",) * 2
    (-FUNDING).to_csv(funding, sep=";")
    assert remade() == (key == "series", False)
    assert (funding if key == "series" else btc) in feature_files(study_of(tmp_path, {key: features[key]}))


def test_a_worker_finds_the_capture_without_the_users_files(tmp_path, features):
    study = study_of(tmp_path, features)
    handover = prepare(study, ETH, on_last_capture=False)
    for path in feature_files(study):
        path.unlink()

    with offering(study.home, "run", handover), receiving(study.home, "run"):
        assert study.refreshed().make(names.FOLD, ETH).reused


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"market": "btc"}, "btc is not in candles in .*did you mean BTC"),
        ({"series": {"oi": "/none/{crypto}.csv"}}, "features.series.oi: /none/ETH.csv is not a file"),
        ({"timeframes": "20m"}, "not a whole number"),
        ({"drop": "*"}, "leave no feature"),
    ],
)
def test_a_mistake_is_met_before_any_capture(tmp_path, features, mistake, complaint):
    study = study_of(tmp_path, mistake)

    with pytest.raises(InputError, match=complaint):
        study.stages[names.FOLD].observe(study, ETH)


def test_keep_narrows_a_fold_file_whose_model_still_scores_candles(tmp_path):
    (fold,) = folds_of(CANDLES["ETH"], folds=1)
    write_fold(fold, tmp_path / "folds/captured-fold-ETH-1.parquet")
    make_cells(study := study_of(tmp_path, {"keep": ["return_*", "rsi"]}, data={"folds": tmp_path / "folds"}))
    model, rows = model_of(study, ETH), fold_frame(fold)

    assert model.feature_names == tuple(rows.filter(regex="^return_"))
    assert "'rsi' matches no feature" in data_notes(study)[-1]
    scores = model.predict_candles(CANDLES["ETH"])["probability"]
    np.testing.assert_array_equal(scores[rows["timestamp"]], model.predict_proba(rows))


@pytest.mark.parametrize("lead", [0, 2])
def test_market_features_are_locked_only_where_one_coin_leads(tmp_path, lead):
    outcome = judge_market(
        tmp_path,
        "auc",
        synthetic={"cryptos": 3, "bars": 8000, "lead": lead},
        data={"exclude": [LEADER]},
        features={"keep": ["*body*", "*return_4", "*relative_*", "*volume"]},
        walk_forward={"folds": 3},
        trees={"n_estimators": 30},
    )

    assert (outcome.decision == "LOCK") == bool(lead)
    assert outcome.decision != "INCONCLUSIVE"


def test_a_series_that_ends_within_the_test_rows_is_noted(tmp_path):
    series = write_project(tmp_path)["series"]
    FUNDING[: CANDLES["SOL"].index[-600]].to_csv(tmp_path / "funding-SOL.csv")
    study = study_of(tmp_path, {"series": series})
    for cell in (ETH, SOL):
        study.make("captured_fold", cell)

    assert "SOL: Features of funding are empty in" in "\n".join(data_notes(study))


def test_scoring_checks_the_clock_and_the_columns_of_its_context(trained, capsys):
    study, _ = trained
    model, extra = model_of(study, ETH), study.settings.features.extra
    assert model.provenance.pooled and model.provenance.crypto == "ETH"

    def predict(btc, funding):
        model.predict_candles(CANDLES["ETH"], extra=extra, market={"BTC": btc}, series={"funding": funding})

    predict(CANDLES["ETH"].shift(freq="1h"), FUNDING)
    assert "clock_in_doubt" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"'funding' has other columns .* a single column"):
        predict(CANDLES["BTC"], FUNDING.assign(more=1.0))
