"""Row weights that fall with age."""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Split
from cvn_assets.errors import InputError
from cvn_assets.settings.durations import duration

_FEWEST_EFFECTIVE_ROWS = 20
"""Of each class. With fewer, even the BUY rate is uncertain by a quarter or more."""


def recency_weights(train: Split, half_life: str) -> NDArray[np.float64]:
    """1 for the newest row that counts, halving with each `half_life` of age. Rows may be in any order."""
    times = train.timestamp
    if times is None or times.dtype.kind != "M" or np.isnat(times).any():
        raise InputError(
            "weights.half_life needs the date and time of every train row;"
            " give the fold a timestamp column that holds them, or leave the half-life out"
        )
    counts = np.full(len(train), True) if train.weight is None else train.weight > 0
    age = (times[counts].max() - times[counts]) / np.timedelta64(1, "s")
    weights = np.zeros(len(train))
    weights[counts] = 0.5 ** (age / duration(half_life).total_seconds())
    for label, name in ((1, "BUY"), (0, "NOT_BUY")):
        # The class's share of Kish's effective sample size, (Σw)² / Σw².
        effective = weights[train.label == label].sum() * weights.sum() / np.square(weights).sum()
        if effective < _FEWEST_EFFECTIVE_ROWS:
            raise InputError(
                f'weights.half_life = "{half_life}" leaves train the worth of {int(effective)} {name} rows,'
                f" and {_FEWEST_EFFECTIVE_ROWS} are needed; choose a longer one, or train on more rows"
            )
    return weights
