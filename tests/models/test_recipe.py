import pytest

from cvn_assets.dataset.fold_exits import exits_of
from cvn_assets.metrics.trade_threshold import trade_threshold
from cvn_assets.models.model import Model
from cvn_assets.models.training.boosting import TrainingData
from cvn_assets.models.training.recipe import train_recipe
from cvn_assets.pipeline.capturing import load_fold
from cvn_assets.pipeline.names import COMPARISON, FOLD, model_name
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Loss, Recipe
from cvn_assets.store.opening import open_home

SETTINGS = Settings(
    synthetic={"cryptos": 1, "bars": 5000},
    walk_forward={"folds": 1},
    trees={"n_estimators": 10},
    trading={"cost_bps": 0},
    variants={"standard": {"trees": {"max_depth": 2}}},
)


def test_a_variants_recipe_lays_its_own_settings_over_the_studys():
    settings = SETTINGS.changed(tuning={"trials": 3}, calibration={"method": "beta"})
    assert settings.recipe_of("standard") == Recipe(
        loss=Loss(gamma=2, alpha=0.25),
        trees={"n_estimators": 10, "max_depth": 2},
        tuning={"trials": 3},
        calibration={"method": "beta"},
    )


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    study = Study(open_home(tmp_path_factory.mktemp("home")), SETTINGS)
    (cell,) = study.source.cells
    for stage in study.stages_in("cell"):
        study.make(stage.name, cell)
    return study.home, cell


@pytest.mark.parametrize("method", ["focal_inverse", "platt"])
def test_a_cell_makes_the_model_of_train_recipe_from_the_same_trees_under_any_calibration(studied, method):
    home, cell = studied
    study = Study(home, SETTINGS.changed(calibration={"method": method}))
    assert study.make(model_name("standard"), cell).reused
    kept = Model.from_bytes(study.make(COMPARISON, cell).artefact.read("models/standard.cvn"))

    fold, recipe = load_fold(study.require(FOLD, cell)), study.settings.recipe_of("standard")
    trained = train_recipe(TrainingData(fold), recipe, kept.provenance, trading=SETTINGS.trading)

    assert trained.model == kept
    assert kept.calibrator.method == method
    assert kept.theta_trade == trade_threshold(exits_of(fold.val), trained.val_probability, 0)


def test_a_cell_trains_each_variant_with_its_own_learner_and_weights(studied):
    home, cell = studied
    variants = {
        "light": {"learner": "lightgbm"},
        "cat": {"learner": "catboost"},
        "recent": {"learner": "catboost", "weights": {"half_life": "10d"}},
    }
    study = Study(home, Settings(**SETTINGS.model_dump(exclude_unset=True) | {"variants": variants}))
    made = {stage.name: study.make(stage.name, cell) for stage in study.stages_in("cell")}
    light, cat, recent = (
        Model.from_bytes(made[COMPARISON].artefact.read(f"models/{name}.cvn")).booster for name in variants
    )
    assert (light.learner, cat.learner, recent.learner) == ("lightgbm", "catboost", "catboost")
    assert cat != recent
