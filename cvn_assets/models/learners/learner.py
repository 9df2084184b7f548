"""What training and the model file need of a boosting library."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import NDArray

from cvn_assets.models.learners.early_stopping import EarlyStopping
from cvn_assets.settings.training import Trees

if TYPE_CHECKING:
    from cvn_assets.models.losses.objective import Objective

Predictor = Callable[[NDArray[np.float32]], NDArray[np.float32]]
"""From rows × features to each row's margin."""


class Learner(ABC):
    """An instance holds one fold's features as its library wants them, so that variants share that work.

    Features are rows × columns, known by position. NaN is missing, and ±inf may occur. Import the library
    inside the methods: a run with nothing to train should not pay for it.
    """

    library: ClassVar[str]
    """The distribution whose version a model records."""
    file_name: ClassVar[str]
    """Of its trees within a model file, which tells by this name whose trees it holds."""
    lacks: ClassVar[tuple[str, ...]] = ()
    """The limits in `Trees` that the library cannot apply. They are 0 in its models, and are not tuned."""

    @abstractmethod
    def __init__(self, train: NDArray[np.float32], val: NDArray[np.float32]) -> None: ...

    @abstractmethod
    def boost(self, objective: "Objective", trees: Trees, stopping: EarlyStopping, threads: int) -> bytes:
        """Grow trees on `objective` from its base margin, and record every round with `stopping`.

        Returns the first `stopping.rounds_to_keep()` trees, the same for any number of threads.
        """

    @staticmethod
    @abstractmethod
    def check(content: bytes, features: int) -> None:
        """Raise `ValueError` unless these trees, from a user's file, are safe for `load` to read."""

    @staticmethod
    @abstractmethod
    def gains(content: bytes, features: int) -> NDArray[np.float64]:
        """For each column, how much its splits lowered the train loss, in any unit."""

    @staticmethod
    @abstractmethod
    def load(content: bytes) -> Predictor:
        """Read what `boost` returned. Its margins include the base margin."""
