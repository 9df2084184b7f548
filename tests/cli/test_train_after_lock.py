"""`cvn train` gives the model that the study judged, or says why it cannot."""

import json
import shutil
from itertools import takewhile

import pandas as pd
import pytest
from typer.testing import CliRunner

from cvn_assets import load_model
from cvn_assets.cli.main import app
from cvn_assets.errors import InputError
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.choosing import recipe_in_force
from cvn_assets.pipeline.names import REPORT
from cvn_assets.pipeline.publishing import publish_study
from cvn_assets.store.artefacts import Output
from cvn_assets.store.opening import open_home
from tests.market import made_up_candles

STUDY = """
data.candles = "candles"
walk_forward.folds = 1
trees.n_estimators = 8

[variants]
mild_focus.enabled = false
aggressive_focus.enabled = false
class_balanced.enabled = false
standard.trees.max_depth = 2
light = {learner = "lightgbm", weights.half_life = "5d"}
pooled = {pooled = true}
lean.features.drop = ["return_*"]
wide.label.take_profit_atr = 2
context.features = {market = ["BBB_USDT"], timeframes = ["1h"], extra = "mine.py:make"}
"""
COINS = ("AAA_USDT", "BBB_USDT")


def capture(rows="", crypto=COINS[0]):
    return f".cvn/cells/{crypto}/1/{rows and f'rows/{rows}/'}captured-fold-{crypto}-1.parquet"


def run(command):
    done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def train(arguments):
    return json.loads(run(f"train {arguments} -o m.cvn --json --force"))


def assert_is_the_studys(variant, rows=""):
    trained, judged = map(load_model, ("m.cvn", f".cvn/cells/{COINS[0]}/1/models/{variant}.cvn"))
    table = pd.read_parquet(capture(rows))
    assert trained.predict_proba(table).tolist() == judged.predict_proba(table).tolist()
    assert (trained.theta, trained.provenance) == (judged.theta, judged.provenance)


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studied")
    (folder / "candles").mkdir()
    for coin, name in enumerate(COINS):
        made_up_candles(coin, bars=3000).to_parquet(folder / "candles" / f"{name}-15m.parquet")
    (folder / "mine.py").write_text(
        "def make(bars):\n    return bars['close'].pct_change(5).rename('mine')\n"
    )
    (folder / "cvn.toml").write_text(STUDY)
    study = adopt(open_home(folder / ".cvn"), folder / "cvn.toml", None, None)
    for stage in takewhile(lambda stage: stage.name != REPORT, study.stages.values()):
        for partition in study.partitions(stage.scope):
            study.make(stage.name, partition)
    study.assume(REPORT, None, study.home.store.put("report", Output({"report.html": b""})))
    publish_study(study)
    return study


@pytest.fixture(autouse=True)
def _unlocked(studied, monkeypatch):
    monkeypatch.chdir(studied.home.root.parent)
    studied.home.baseline_file.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("variant", "rows", "given"),
    [
        ("light", "", ""),
        ("lean", "lean", ""),
        ("lean", "lean", "lean"),
        ("wide", "wide", "wide"),
        ("context", "context", "context"),
    ],
)
def test_a_variant_comes_out_as_the_study_made_it(variant, rows, given):
    assert train(f"{capture(given)} --variant {variant}")["notes"] == []
    assert_is_the_studys(variant, rows)


@pytest.mark.parametrize("options", ["", "--config cvn.toml"])
def test_a_lock_repeats_the_trees_that_were_judged(options):
    run("lock --variant standard --force")
    assert train(f"{capture()} {options}")["notes"] == []
    assert_is_the_studys("standard")


def test_a_locked_pool_trains_on_several_files_and_is_calibrated_for_one_as_in_the_study():
    run("lock --variant pooled --force")
    both = " ".join(capture(crypto=crypto) for crypto in reversed(COINS))
    run(f"train {both} -o m.cvn --crypto AAA")
    assert_is_the_studys("pooled")
    assert train(both)["notes"] == []
    assert load_model("m.cvn").provenance.cryptos == COINS
    assert "learns from one" in train(capture())["notes"][0]
    for arguments, message in (
        (f"{both} --variant light", "light is not pooled"),
        (f"{both} --crypto XRP", "the folds are of"),
        (f"{capture()} --crypto XRP", "the fold is of"),
        (f"{capture()} {capture()}", "two of the files"),
    ):
        with pytest.raises(InputError, match=message):
            train(arguments)


@pytest.mark.parametrize(
    ("variant", "given", "fault"),
    [
        ("wide", "", "take_profit_atr is 1.5, not 2"),
        (
            "context",
            "",
            "no columns of BBB_USDT; it has no columns of 1h; it was made without features.extra",
        ),
        ("none", "context", "it has columns of BBB_USDT"),
        ("none", "lean", "has taken columns"),
    ],
)
def test_rows_that_were_made_otherwise_are_refused_and_the_right_file_is_named(variant, given, fault):
    with pytest.raises(InputError, match=fault) as refusal:
        train(f"{capture(given)} --variant {variant}")
    assert str(refusal.value).endswith(capture("" if variant == "none" else variant))


def test_a_locked_label_is_held_to_where_that_can_be_known_and_is_otherwise_said_not_to_apply(tmp_path):
    run("lock --variant wide --force")
    with pytest.raises(InputError, match="rows/wide"):
        train(capture())
    # The provenance of other rows is no evidence.
    shutil.copy(f".cvn/cells/{COINS[1]}/1/rows/wide/provenance.json", tmp_path)
    printed = run(f"train {shutil.copy(capture(), tmp_path)} -o m.cvn --force")
    assert "The label of wide could not be applied" in printed
    assert load_model("m.cvn").provenance.label is None


def test_with_no_lock_any_fold_trains_and_the_baseline_has_the_latest_studys_evidence(studied):
    assert "take_profit_atr is 2, not 1.5" in train(capture("wide"))["notes"][0]
    choice = recipe_in_force(studied.home, studied.settings)
    assert (choice.variant, choice.evidence["tries"], choice.evidence["cells"]) == ("none", 6, 2)
    assert recipe_in_force(studied.home, studied.settings.changed(trees={"max_depth": 3})).evidence is None
