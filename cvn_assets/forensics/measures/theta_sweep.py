"""F1 and the number of trades over a fixed grid of thresholds."""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.metrics.thresholds import f1_buy

THETAS = np.arange(1, 11) / 20


def theta_sweep(is_buy: NDArray, probabilities: NDArray) -> list[dict]:
    signals = {theta: probabilities >= theta for theta in THETAS}
    return [
        {"theta": theta, "f1": f1_buy(is_buy, signal), "n_trades": signal.sum()}
        for theta, signal in signals.items()
    ]
