"""Another library, put behind `Learner`, gets the loss, stopping, tuning, calibration and the model file."""

import lightgbm
import numpy as np
import pytest

from cvn_assets import load_model
from cvn_assets.errors import ModelFileError
from cvn_assets.models.learners.booster import LEARNERS
from cvn_assets.models.learners.learner import Learner
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.training import boosting
from cvn_assets.models.training.recipe import train_recipe
from cvn_assets.settings.training import Recipe
from tests.models.folds import QUICK, made_up_fold, table_of, true_probability


class LightGBM(Learner):
    library, file_name = "lightgbm", "lightgbm.txt"

    def __init__(self, train, val):
        self.train, self.val = train, val

    def boost(self, objective, trees, stopping, threads):
        params = {"learning_rate": trees.learning_rate, "max_depth": trees.max_depth, "num_threads": threads}
        rows = lightgbm.Dataset(self.train, np.zeros(len(self.train)))
        booster = lightgbm.Booster({**params, "objective": "none", "verbosity": -1}, rows)
        base = objective.base_margin
        while stopping.rounds_left:
            booster.update(fobj=lambda margins, _: objective.derivatives(np.float32(margins + base)))
            stopping.record([np.float32(booster.predict(self.val) + base)])
        return f"{base}\n{booster.model_to_string(stopping.rounds_to_keep())}".encode()

    @staticmethod
    def check(content, features):
        assert f"max_feature_idx={features - 1}\n".encode() in content

    @staticmethod
    def load(content):
        base, text = content.decode().split("\n", 1)
        booster = lightgbm.Booster(model_str=text)
        return lambda rows: np.float32(booster.predict(rows) + float(base))


def test_a_learner_needs_only_its_class_and_its_row(tmp_path, monkeypatch):
    fold, recipe = made_up_fold(), Recipe(trees=QUICK, tuning={"trials": 1})
    with monkeypatch.context() as patch:
        patch.setitem(LEARNERS, "lightgbm", LightGBM)
        patch.setattr(boosting, "DEFAULT_LEARNER", "lightgbm")
        trained = train_recipe(boosting.TrainingData(fold), recipe, Provenance())
        trained.model.save(tmp_path / "model.cvn")
        loaded = load_model(tmp_path / "model.cvn")
        probability = loaded.predict_proba(table_of(fold.test))

    assert "lightgbm" in loaded.record.versions
    assert np.array_equal(probability, trained.test_probability)
    assert np.abs(probability - true_probability(fold.test.features)).mean() < 0.04
    with pytest.raises(ModelFileError, match="no trees"):
        load_model(tmp_path / "model.cvn")
