"""The table of learners, and the trained trees of any of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cvn_assets.models.learners.learner import Learner, Predictor
from cvn_assets.models.learners.xgboost import XGBoost

LEARNERS: dict[str, type[Learner]] = {
    "xgboost": XGBoost,
}
DEFAULT_LEARNER = "xgboost"


@dataclass(frozen=True)
class Booster:
    learner: str
    content: bytes
    """The trees in the learner's own format, cut at the best round."""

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

    def margins(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._predictor(features) if len(features) else np.empty(0, np.float32)

    def __getstate__(self) -> dict[str, object]:
        return {"learner": self.learner, "content": self.content}

    @cached_property
    def _predictor(self) -> Predictor:
        return LEARNERS[self.learner].load(self.content)
