"""The stages that prove the loss and train the models."""

import os
from typing import TYPE_CHECKING

from cvn_assets.dataset.fold import with_test_split
from cvn_assets.errors import DerivativeError
from cvn_assets.models.learners.booster import require_learner
from cvn_assets.models.losses.proof import Proof, prove_derivatives
from cvn_assets.models.training.booster_fit import BoosterFit
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.pipeline.code_version import library_version
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.pooling import load_rows
from cvn_assets.pipeline.stage import Given, Origin
from cvn_assets.settings.training import Recipe
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.home import PROOF, Partition

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_TRAINING_DATA = LastValue[TrainingData]()


def prove(_: Given) -> Output:
    proof = prove_derivatives()
    files = {PROOF: proof.model_dump_json(indent=1).encode()}
    try:
        proof.require()
    except DerivativeError as error:
        return Output(files, blocks=f"cannot be trained: {error}")
    return Output(files)


def learner_version(recipe: Recipe, _study: "Study", _: Partition) -> Origin:
    """A code version covers only libraries that are always installed."""
    require_learner(recipe)
    return Origin(library_version(recipe.learner), None)


def train(given: Given, variant: str, recipe: Recipe) -> Output:
    """The first step of `train_recipe`. It is stored by itself, so that another calibration reuses it."""
    (fold,) = given.inputs.values()
    data = _TRAINING_DATA.get(fold.digest, lambda: TrainingData(with_test_split(load_rows(fold))))
    # The result does not depend on the number of threads.
    threads = int(os.getenv("OMP_NUM_THREADS") or 1)
    fit = fit_booster(data, recipe, threads)
    return Output({f"fits/{variant}.fit": fit.to_bytes()})


def load_proof(stored: Artefact) -> Proof:
    return Proof.model_validate_json(stored.read())


def load_fit(stored: Artefact) -> BoosterFit:
    return BoosterFit.from_bytes(stored.read())
