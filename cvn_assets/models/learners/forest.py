"""Trees as plain arrays, scored by NumPy. No library has to read a user's file, or even be installed."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cvn_assets.models.learners.bins import LARGEST, finite
from cvn_assets.models.learners.learner import Learner, Predictor
from cvn_assets.settings.training import MAX_DEPTH

_LEAF = -1
_NODE = np.dtype(
    [
        ("left", np.intp),  # The right child comes next to the left.
        ("column", np.intp),
        ("threshold", np.float64),
        ("missing_right", np.intp),
        ("gain", np.float64),
        ("value", np.float64),
    ]
)
# Trees × rows that are scored at once, so that their arrays stay in the CPU's cache.
_BLOCK = 15_000


class Branch(NamedTuple):
    """A row goes right if its value is at least the threshold. A leaf is the number that it adds."""

    column: int
    threshold: float
    missing_right: bool
    gain: float
    left: "Tree"
    right: "Tree"


Tree = Branch | float


class Forest:
    """Nodes are numbered level by level across all the trees, so the first `trees` of them are the roots."""

    def __init__(self, base_margin: float, trees: int, nodes: NDArray[np.void]) -> None:
        self.base_margin, self.trees, self.nodes = base_margin, trees, nodes
        is_leaf = nodes["left"] == _LEAF
        # A leaf leads to itself, so every row can take the same number of steps.
        self._left = np.where(is_leaf, np.arange(len(nodes)), nodes["left"])
        self._threshold = np.where(is_leaf, np.inf, nodes["threshold"]).astype(np.float32)
        self._place = 2 * nodes["column"] + nodes["missing_right"]
        self._value = nodes["value"].copy()
        self._depth = _depth(trees, nodes["left"])

    @classmethod
    def of(cls, base_margin: float, trees: Iterable[Tree]) -> Self:
        queue = list(trees)
        count, nodes = len(queue), []
        for node in queue:
            if isinstance(node, Branch):
                nodes.append((len(queue), node.column, node.threshold, node.missing_right, node.gain, 0.0))
                queue += node.left, node.right
            else:
                nodes.append((_LEAF, 0, 0.0, False, 0.0, node))
        return cls(base_margin, count, np.array(nodes, _NODE))

    def to_bytes(self) -> bytes:
        nodes = {name: self.nodes[name].tolist() for name in _NODE.names or ()}
        stored = {"base_margin": self.base_margin, "trees": self.trees, "nodes": nodes}
        return json.dumps(stored, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Raises `ValueError` unless these are whole trees, whose margins are finite."""
        stored = json.loads(content)
        base_margin, trees = float(stored["base_margin"]), stored["trees"]
        nodes = np.empty(len(stored["nodes"]["left"]), _NODE)
        for name in _NODE.names or ():
            values = np.array(stored["nodes"][name])
            if values.shape != nodes.shape or not np.can_cast(values.dtype, _NODE[name], "same_kind"):
                raise ValueError(f"the trees' {name!r} is not one number for each node")
            if not (np.abs(values) <= LARGEST).all():
                raise ValueError(f"the trees' {name!r} has an impossible value")
            nodes[name] = values
        if not (isinstance(trees, int) and 0 < trees <= len(nodes)):
            raise ValueError("the trees are miscounted")
        if not abs(base_margin) + np.abs(nodes["value"]).sum() <= LARGEST:
            raise ValueError("the trees' margins are not finite")
        if not np.isin(nodes["missing_right"], (0, 1)).all():
            raise ValueError("the trees send missing values neither left nor right")
        return cls(base_margin, trees, nodes)

    def margins(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        # Added tree by tree, as in training, so that a row's margin does not depend on the other rows.
        sums = [steps.cumsum(axis=0)[-1].copy() for steps in self.steps(features)]
        return (np.concatenate(sums) + self.base_margin).astype(np.float32)

    def steps(self, features: NDArray[np.float32]) -> Iterator[NDArray[np.float64]]:
        """What each tree adds to each row's margin: trees × rows, for one block of rows after another."""
        size = max(1, _BLOCK // max(self.trees, features.shape[1] // 4))
        for start in range(0, len(features), size):
            rows = finite(features[start : start + size])
            # Each value twice: as branches see it that send a missing one left, and as the others do.
            values = np.stack([np.fmax(rows, -np.inf), np.fmin(rows, LARGEST)], axis=-1).ravel()
            row_starts = np.arange(len(rows)) * 2 * rows.shape[1]
            at = np.arange(self.trees).repeat(len(rows)).reshape(self.trees, -1)
            for _ in range(self._depth):
                goes_right = values.take(self._place.take(at) + row_starts) >= self._threshold.take(at)
                at = self._left.take(at) + goes_right
            yield self._value.take(at)


class ForestLearner(Learner):
    """A learner whose `boost` returns the bytes of a `Forest`."""

    @staticmethod
    def check(content: bytes, features: int) -> None:
        columns = Forest.from_bytes(content).nodes["column"]
        if not 0 <= columns.min() <= columns.max() < features:
            raise ValueError("a tree splits on a feature that is not there")

    @staticmethod
    def gains(content: bytes, features: int) -> NDArray[np.float64]:
        nodes = Forest.from_bytes(content).nodes
        return np.bincount(nodes["column"], nodes["gain"], features).astype(np.float64)

    @staticmethod
    def load(content: bytes) -> Predictor:
        return Forest.from_bytes(content).margins


def _depth(trees: int, left: NDArray[np.intp]) -> int:
    """Raises `ValueError` unless each level's children are exactly the nodes that follow it."""
    start, end = 0, trees
    for depth in range(MAX_DEPTH + 1):
        children = left[start:end][left[start:end] != _LEAF]
        if not len(children) and end == len(left):
            return depth
        start, end = end, end + 2 * len(children)
        if not np.array_equal(children, np.arange(start, end, 2)):
            break
    raise ValueError("the nodes make no trees")
