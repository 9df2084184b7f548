import pytest

from cvn_assets.evaluation.outcome import evaluate_study
from cvn_assets.models.training.recipe import train_recipe
from cvn_assets.pipeline import single_model
from cvn_assets.registry.baseline import lock_baseline
from cvn_assets.settings.study import Settings
from cvn_assets.store.stored_settings import as_toml
from tests.market import folds_of, made_up_candles

JUDGED = Settings(
    trees={"n_estimators": 10}, tuning={"trials": 2}, variants={"standard": {"trees": {"max_depth": 2}}}
)


@pytest.mark.parametrize("with_config", [False, True])
def test_training_repeats_the_trees_and_the_search_that_were_judged(tmp_path, monkeypatch, with_config):
    asked = []

    def recording(data, recipe, *others, **named):
        asked.append(recipe)
        return train_recipe(data, recipe, *others, **named)

    monkeypatch.setattr(single_model, "train_recipe", recording)
    (config := tmp_path / "study.toml").write_text(as_toml(JUDGED))
    study = {"fingerprint": "abc", "source": "x", "synthetic": False}
    lock_baseline(tmp_path, evaluate_study([], [], JUDGED), JUDGED, **study, force=True, variant="standard")
    fold = folds_of(made_up_candles(bars=5000), folds=1)[0]
    single_model.train_model(fold, tmp_path, config if with_config else None, check=False)
    assert asked == [JUDGED.recipe_of("standard")]
