"""The table of learners, and the trained trees of any of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import SettingsError
from cvn_assets.models.learners.catboost import CatBoost
from cvn_assets.models.learners.learner import Learner, Predictor
from cvn_assets.models.learners.lightgbm import LightGBM
from cvn_assets.models.learners.xgboost import XGBoost
from cvn_assets.settings.training import Recipe, Trees

LEARNERS: dict[str, type[Learner]] = {
    "xgboost": XGBoost,
    "lightgbm": LightGBM,
    "catboost": CatBoost,
}


def require_learner(recipe: Recipe) -> None:
    """Raise `SettingsError` unless the recipe's learner is installed and can honour it. It is cheap."""
    name, learner = recipe.learner, LEARNERS[recipe.learner]
    if find_spec(learner.library) is None:
        raise SettingsError(f'learner "{name}" needs the `{name}` extra: install cvn_assets with [{name}]')
    given, usual = recipe.trees.model_dump(), Trees().model_dump()
    for key in learner.lacks:
        if given[key] not in (0, usual[key]):
            raise SettingsError(
                f'learner "{name}" cannot apply trees.{key} = {given[key]:g}; set it to 0 for this learner'
            )


@dataclass(frozen=True)
class Booster:
    learner: str
    content: bytes
    """The trees as the learner stores them, cut at the best round."""

    @classmethod
    def from_members(cls, members: Mapping[str, bytes]) -> Self:
        for name, learner in LEARNERS.items():
            if learner.file_name in members:
                return cls(name, members[learner.file_name])
        raise ValueError("it holds no trees")

    @property
    def members(self) -> dict[str, bytes]:
        """Its part of an archive."""
        return {LEARNERS[self.learner].file_name: self.content}

    def check(self, features: int) -> None:
        """For trees from a user's file. They are also tried on one row, so that any fault shows at once."""
        LEARNERS[self.learner].check(self.content, features)
        self.margins(np.zeros((1, features), np.float32))

    def importance(self, features: int) -> tuple[float, ...]:
        """Each column's share of the gain."""
        gains = LEARNERS[self.learner].gains(self.content, features)
        return tuple((gains / gains.sum()).tolist())

    def margins(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._predictor(features) if len(features) else np.empty(0, np.float32)

    def __getstate__(self) -> dict[str, object]:
        return {"learner": self.learner, "content": self.content}

    @cached_property
    def _predictor(self) -> Predictor:
        return LEARNERS[self.learner].load(self.content)
