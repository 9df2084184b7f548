import json

from cvn_assets import load_model
from cvn_assets.dataset.fold_file import write_fold
from tests.market import folds_of, made_up_candles

CRIPPLED_BASELINE = """
synthetic = {cryptos = 2, bars = 8000, signal = 2}
walk_forward.folds = 4
trees = {n_estimators = 40, learning_rate = 0.1}

[variants]
none.trees = {n_estimators = 1, max_depth = 2, colsample_bytree = 0.01}
mild_focus.enabled = false
aggressive_focus.enabled = false
class_balanced.enabled = false
"""


def test_a_sound_model_beats_a_crippled_baseline_and_is_adopted_used_and_rolled_back(cvn, tmp_path):
    def succeeds(*arguments, cold=False):
        done = cvn(*arguments, cold=cold)
        assert done.returncode == 0, done.stderr
        return done

    def trained_loss():
        log = succeeds("train", "fold.parquet", "-o", "model.cvn").stderr
        loss = load_model(tmp_path / "model.cvn").record.loss
        return loss.gamma, loss.alpha, "ftf_baseline.json" in log

    (tmp_path / "cvn.toml").write_text(CRIPPLED_BASELINE)
    write_fold(folds_of(made_up_candles(bars=6000))[0], tmp_path / "fold.parquet")

    answer = json.loads(succeeds("run", "--json", "--workers", 1).stdout)
    assert (answer["decision"], answer["winner"]) == ("LOCK", "standard"), answer["summary"]
    assert "Adopt standard" in (tmp_path / ".cvn" / "report.html").read_text()

    refused = cvn("lock", "--variant", "none")
    assert (refused.returncode, "--force" in refused.stderr) == (1, True)
    assert "synthetic market" in succeeds("lock", cold=True).stdout
    assert trained_loss() == (2, 0.25, True)
    assert "plain log loss" in succeeds("rollback", cold=True).stdout
    assert trained_loss() == (0, 0.5, False)

    (tmp_path / "cvn.toml").write_text(f"trading.cost_bps = 1{CRIPPLED_BASELINE}")
    stale = cvn("lock", "--force")
    assert (stale.returncode, "changed since the decision" in stale.stderr) == (1, True)


def test_with_no_study_there_is_nothing_to_lock_or_roll_back(cvn, tmp_path):
    for command, advice in (("lock", "run `cvn run` first"), ("rollback", "nothing to roll back")):
        done = cvn(command)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert advice in done.stderr
    assert not list(tmp_path.iterdir())
