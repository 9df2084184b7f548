"""`compare` on a study's own predictions, where its terms are not the defaults."""

import pandas as pd
import pytest

from cvn_assets import compare
from tests.small_study import SmallStudy

SETTINGS = """
synthetic = { cryptos = 1, bars = 6000, signal = 1.75 }
walk_forward.folds = 3
trees.n_estimators = 20
calibration.method = "isotonic"
trading.cost_bps = 5
gate = { metric = "auc", baseline = "standard" }

[variants]
mild_focus.enabled = false
aggressive_focus.enabled = false
class_balanced.enabled = false
wide.label = { take_profit_atr = 2, horizon_bars = 6 }
"""


def test_compare_reaches_the_verdicts_of_a_study_with_another_baseline_metric_and_label(tmp_path):
    (tmp_path / "cvn.toml").write_text(SETTINGS)
    answer = SmallStudy(tmp_path).run()

    again = compare(pd.read_parquet(answer["predictions"])).model_dump(mode="json")

    assert (answer["metric"], answer["tries"], answer["baseline"]["variant"]) == ("auc", 2, "standard")
    assert [one["judged_on"] for one in answer["variants"]] == ["auc", "net_return"]
    for key in ("decision", "summary", "money", "profitable", "metric", "tries"):
        assert again[key] == answer[key]
    for own, other in zip(answer["variants"], again["variants"], strict=True):
        assert (own["verdict"], own["deltas"]) == (other["verdict"], other["deltas"])
    results = pd.read_parquet(answer["results"]).query("variant == 'standard'")
    assert again["baseline"]["auc"] == pytest.approx(results["auc"].mean())
