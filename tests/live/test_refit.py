"""`refit` makes the study's own model of the newest bars, and keeps the old one after any fault."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from benchmarks.weekly_replay import faults, in_this_process, replay
from cvn_assets import load_model
from cvn_assets.cli.main import app
from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.errors import InputError, LockRefusedError
from cvn_assets.live.refit import refit
from cvn_assets.pipeline.pruning import prune_home
from cvn_assets.settings.dataset import Label
from cvn_assets.store.batch_lock import sole_batch
from cvn_assets.store.home import Home
from cvn_assets.store.joining import join_bucket
from cvn_assets.store.model_versions import ModelLog
from cvn_assets.store.opening import open_home
from tests.live.killed_refits import KILLED_BEFORE
from tests.live.refit_project import CANDLES, FOCAL_VARIANTS, A, B, Project, run_study
from tests.market import made_up_candles
from tests.pipeline.test_tries import BucketInMemory

BARS_BEFORE_TEST = 16 * 96
RICH = """
[variants.rich]
pooled = true
learner = "lightgbm"
weights.half_life = "5d"
label.horizon_bars = 6
features = {market = ["BBB_USDT"], timeframes = ["1h"], extra = "mine.py:make"}
"""
MINE = "def make(bars):\n    return bars['close'].pct_change(5).rename('mine')\n"


def cvn(project, command, exits=0):
    with chdir(project.root):
        done = CliRunner().invoke(app, command, catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done.stdout


@pytest.fixture(scope="module")
def refitted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("refitted"))
    project.write(2400)
    project.adopt()
    assert project.states() == ["promoted", "promoted"]
    return project


@pytest.fixture
def project(refitted, tmp_path):
    """Each crypto has a first model, and no study has run."""
    return Project(shutil.copytree(refitted.root, tmp_path / "project"))


def model_of(project, crypto=A):
    log = project.log(crypto)
    return load_model(log.model_path(log.current()))


def test_the_fold_ends_with_the_newest_labelled_bar_and_the_model_scores_candles(project):
    version, times = project.log().current(), CANDLES[A].index
    assert (version.trained_until, version.candles_until) == (times[2400 - 1 - 4], times[2400])
    assert version.candles_until - version.trained_from == pd.Timedelta(days=14)
    assert [check.status for check in version.checks.values()] == ["PASS"] * 6
    assert model_of(project).predict_candles(CANDLES[A], crypto=A)["probability"].nunique() > 1
    cvn(
        project,
        ["predict", str(project.log().model_path(version)), f"candles/{A}-15m.parquet", "-o", "p.csv"],
    )


def test_a_locked_recipe_gives_the_studys_own_model_also_after_the_project_has_moved(project):
    (project.root / "mine.py").write_text(MINE)
    project.write()
    run_study(project.adopt(RICH))
    cvn(project, "lock --variant rich --force")
    moved = Project(project.root.rename(project.root.with_name("moved")))
    moved.write(BARS_BEFORE_TEST)

    for crypto in (A, B):
        version = moved.refit(crypto, allow_older=True)[crypto].version
        judged = moved.home.cells / crypto / "1" / "models" / "rich.cvn"
        assert moved.log(crypto).read_model(version) == judged.read_bytes()
        assert (version.variant, version.notes, version.pooled_with) == ("rich", [], [{A: B, B: A}[crypto]])
        assert version.evidence["variant"]["variant"] == "rich"


def test_the_same_inputs_make_no_version_until_a_study_gives_evidence_or_the_file_is_damaged(project):
    assert project.states() == ["unchanged", "unchanged"]
    assert "without evidence" in project.log().current().notes[0]

    project.write()
    project.refit(A)
    run_study(project.adopt())
    assert project.states(A) + project.states(A) == ["promoted", "unchanged"]
    assert project.log().current().study

    project.log().model_path(project.log().current()).write_bytes(b"torn")
    assert project.states(A) == ["promoted"]
    assert model_of(project).provenance.crypto == A


def test_a_rollback_holds_against_the_schedule_but_not_against_the_user_and_prune_spares_all(project):
    project.write()
    project.refit(A)
    assert "It now has version 1" in cvn(project, "rollback --crypto aaa/usdt")
    held = project.refit(A, unattended=True)[A]
    assert (held.state, held.version.number) == ("unchanged", 1) and "rolled back" in held.reason
    with pytest.raises(LockRefusedError, match="no model before version 1"):
        project.log().roll_back()

    (answer,) = json.loads(cvn(project, "refit --json --crypto AAA/USDT --crypto AAA"))
    assert (answer["state"], answer["current"]["version"]) == ("promoted", 3)
    assert prune_home(project.home, 1, dry_run=False).freed_bytes
    versions = json.loads(cvn(project, f"history --crypto {A} --json"))
    assert [one["state"] for one in versions] == ["current", "rolled back", "replaced"]
    assert all(load_model(one["model"]).provenance.crypto == A for one in versions)


def test_a_rollback_passes_over_a_damaged_model(project):
    for bars in (2500, 2600):
        project.write(bars)
        project.refit(A)
    log = project.log()
    log.model_path(log.versions()[1]).unlink()

    assert "passed over" in cvn(project, f"rollback --crypto {A}")
    assert log.current().number == 1


def labels_of(candles):
    return triple_barrier(candles, Label())["label"].reindex(candles.index, fill_value=0)


def with_volume_that_tells(candles):
    """Bars before a rise get a volume that no other has, so that a built-in feature gives the label away."""
    return candles.assign(volume=candles["volume"] * 1e4 ** labels_of(candles))


@pytest.mark.parametrize(
    ("candles", "state", "reason"),
    [
        (with_volume_that_tells(CANDLES[A]), "blocked", "blocked by forensics"),
        (CANDLES[A][:2000], "failed", "--allow-older"),
        (CANDLES[A].drop(columns="close"), "failed", "close"),
    ],
    ids=["leak", "candles went backwards", "unreadable"],
)
def test_one_cryptos_fault_keeps_its_old_model_and_stops_no_other(project, candles, state, reason):
    project.write(**{A: candles, B: CANDLES[B]})
    faulty, sound = json.loads(cvn(project, "refit --json", exits=1))
    assert (faulty["state"], faulty["current"]["version"]) == (state, 1) and reason in faulty["reason"]
    assert ("FAIL" in [check["status"] for check in faulty["checks"].values()]) == (state == "blocked")
    fault = project.log().last_fault()
    assert (fault.reason, bool(fault.look_ahead)) == (faulty["reason"], state == "blocked")
    assert (sound["state"], sound["current"]["version"]) == ("promoted", 2)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("trees.min_child_weight = 1e9", "same score"),
        ('features.extra = "mine.py:make"', "looks ahead"),
    ],
)
def test_a_constant_model_or_a_feature_that_looks_ahead_is_not_promoted(project, settings, reason):
    (project.root / "mine.py").write_text(MINE.replace("(5)", "(-5)"))
    with (project.root / "cvn.toml").open("a") as stream:
        stream.write(settings)
    outcome = project.refit(A)[A]
    assert (outcome.state, outcome.version.number) == ("failed", 1) and reason in outcome.reason


def test_a_suspected_leak_is_kept_with_the_version_until_the_user_vouches_for_it(project):
    label = labels_of(CANDLES[A])
    chance, value = np.random.default_rng(0).random((2, len(label)))
    is_known = chance > np.where(label, 0.35, 0.05)
    tips = project.root / "tips.parquet"
    pd.DataFrame({"tip": np.where(is_known, value, np.nan)}, label.index).to_parquet(tips)
    code = f"import pandas\ndef make(bars):\n    return pandas.read_parquet({str(tips)!r}).loc[bars.index]\n"
    (project.root / "mine.py").write_text(code)
    project.adopt(extra := 'features.extra = "mine.py:make"\n')
    assert project.refit(A)[A].version.suspected_columns == ["tip"]
    project.adopt(f'{extra}forensics.trusted_columns = ["tip"]')
    version = project.refit(A)[A].version
    assert (version.suspected_columns, version.trusted_columns) == ([], ["tip"])


def test_a_pool_shares_one_window_and_one_fit_and_goes_without_those_that_cannot_join(project):
    others = {"LATE": made_up_candles(2, bars=2600)[2000:], "GONE": made_up_candles(3, bars=2600)[:2000]}
    others["LEAKY"] = with_volume_that_tells(made_up_candles(4, bars=2600))
    project.write(**{f"{name}_USDT": table for name, table in others.items()})
    project.write(**{A: CANDLES[A], B: CANDLES[B][:2500]})
    project.adopt("pooled = true")
    fits = len(list(project.home.store.root.glob("objects/*/*.fit")))

    outcomes = project.refit(A) | project.refit()

    assert [one.state for one in outcomes.values()] == [
        "unchanged",
        "promoted",
        "skipped",
        "skipped",
        "blocked",
    ]
    assert len(list(project.home.store.root.glob("objects/*/*.fit"))) == fits + 1
    fresh, stale = outcomes[A].version, outcomes[B].version
    assert (stale.trained_from, stale.candles_until) == (fresh.trained_from, fresh.candles_until)
    assert stale.trained_until < fresh.trained_until
    assert fresh.pooled_with == [B] and "GONE_USDT, LATE_USDT, LEAKY_USDT" in fresh.notes[-1]
    assert model_of(project, A).booster == model_of(project, B).booster


def test_a_late_listing_is_no_fault_unless_nothing_else_was_asked_for(project):
    project.write(NEW_USDT=CANDLES[A][2000:2400])
    assert "a model needs 478" in cvn(project, "refit")
    cvn(project, "refit --crypto NEW", exits=1)


def test_what_cannot_be_refitted_is_bad_input(project, tmp_path):
    with pytest.raises(InputError, match=f"'BTC' is no crypto.*use one of {A}"):
        project.refit("BTC")
    with pytest.raises(InputError, match="no study in"):
        cvn(Project(tmp_path), "refit")
    (project.root / "cvn.toml").write_text('data.folds = "folds"')
    with pytest.raises(InputError, match="fold files"):
        project.refit()


def test_refits_take_turns_wait_for_no_study_and_work_on_no_other_crypto(project):
    project.write()
    verdicts = set(project.home.store.root.glob("objects/*/*.json"))
    with sole_batch(project.home), ThreadPoolExecutor(2) as pool:
        states = list(pool.map(project.states, [A, A]))
    assert sorted(states) == [["promoted"], ["unchanged"]]
    assert len(set(project.home.store.root.glob("objects/*/*.json")) - verdicts) == 1


def test_a_kill_leaves_a_whole_model_and_the_next_refit_finishes(project):
    project.write()
    command = [sys.executable, "-m", "tests.live.killed_refits", project.home.root, A]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run(command, cwd=Path(__file__).parents[2], env=one_thread, check=True, timeout=300)

    whole = ModelLog(open_home(project.root / "whole"), A).current()
    for point in KILLED_BEFORE:
        log = ModelLog(open_home(project.root / point), A)
        assert log.current() == project.log().current()
        assert load_model(log.model_path(log.current())).provenance.crypto == A
        assert refit(log.home, [A])[0].version == whole != project.log().current()


def test_a_home_takes_its_versions_into_a_bucket_whose_own_log_stays_in_force(project, tmp_path):
    twin = Project(shutil.copytree(project.root, tmp_path / "twin"))
    for each, bars in ((project, 2500), (twin, 2600)):
        each.write(bars)
        each.refit(A)
    project.write(2000)
    assert project.states(A) == ["failed"]
    ours, bucket = project.log().current(), BucketInMemory()
    for root in (project.home.root, twin.home.root, tmp_path / "new"):
        join_bucket(shared := Home(root, bucket))
        assert ModelLog(shared, A).current() == ours
        assert ModelLog(shared, A).last_fault() == project.log().last_fault()

    assert ModelLog(shared, A).read_model(ours) == project.log().read_model(ours)
    assert len(list(twin.root.rglob("cvn-kept/*-000002.json"))) == 1


def test_week_by_week_ends_as_one_run_on_all_the_candles(tmp_path):
    settings = {
        "trees": {"n_estimators": 8},
        "walk_forward": {"train": "10d", "val": "4d", "test": "10d"},
        "variants": {name: {"enabled": False} for name in FOCAL_VARIANTS},
    }
    states = list(replay(tmp_path, {A: made_up_candles(bars=41 * 96)}, 2, settings, in_this_process))

    assert [(state.folds, state.computed) for state in states] == [(1, 1), (1, 0), (2, 1), (2, 2)]
    assert list(faults(states)) == []
    assert "differs from that of one run" in " ".join(faults([*states[:-1], states[0]]))
