"""Trained trees, as an XGBoost model that returns margins."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import ModelFileError
from cvn_assets.models.tree_check import check_trees

if TYPE_CHECKING:
    import xgboost

_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Forest:
    content: bytes
    """XGBoost's own JSON, cut at the best round, with the starting margin as its base score."""

    @classmethod
    def checked(cls, content: bytes, features: int) -> Self:
        """Trees from a file, tried on one row so that any fault shows at once."""
        check_trees(content, features)
        forest = cls(content)
        forest.margins(np.zeros((1, features), np.float32))
        return forest

    def margins(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        if not len(features):
            return np.empty(0, np.float32)
        return self._booster.inplace_predict(finite(features), predict_type="margin", validate_features=False)

    def __getstate__(self) -> dict[str, bytes]:
        return {"content": self.content}

    @cached_property
    def _booster(self) -> "xgboost.Booster":
        # Reading a fit's stored margins should not cost this import.
        import xgboost

        try:
            return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.content))
        except xgboost.core.XGBoostError:
            raise ModelFileError(
                f"XGBoost {xgboost.__version__} cannot read the trees; upgrade it, or train again"
            ) from None


def finite(features: NDArray[np.float32]) -> NDArray[np.float32]:
    """A row-major copy in which ±inf, which XGBoost refuses, is an extreme value. NaN stays missing."""
    copy = np.array(features, np.float32, order="C")
    return copy.clip(-_LARGEST / 4, _LARGEST / 4, out=copy)
