"""`theta_trade`: the probability from which a trade is worth its costs, chosen on val."""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.metrics.trades import Exits

SHARES = (1, 0.7, 0.5, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.035, 0.025, 0.015, 0.01)
"""The thresholds that are tried, each as the share of val rows that reach it."""
MIN_TRADES = 10


def candidate_thresholds(val_probability: NDArray) -> NDArray:
    """One threshold for each of `SHARES`."""
    return np.quantile(val_probability, 1 - np.array(SHARES), method="higher")


def trade_threshold(val: Exits, probability: NDArray, cost: float) -> float | None:
    """The best threshold whose val trades made money. None, for standing aside, when there is none.

    A val window holds so few trades that the threshold which earned the most there is mostly the luckiest.
    So thresholds are ranked by what a line through all rows' net returns, against probability, expects of
    their trades, per unit of risk. `cost` is that of a round trip.
    """
    if val.why_no_trades or val.trade_return is None or val.is_known.sum() < MIN_TRADES:
        return None
    net, known = val.trade_return[val.is_known] - cost, probability[val.is_known]
    slope = np.cov(known, net)[0, 1] / known.var(ddof=1) if np.ptp(known) else 0
    expected = net.mean() + slope * (probability - known.mean())
    if expected.max() <= 0:
        return None
    best, best_score = None, 0.0
    for threshold in np.unique(candidate_thresholds(probability)):
        trades = val.play(probability >= threshold)
        if len(trades) >= MIN_TRADES and trades["gross"].mean() > cost:
            score = expected[trades["row"]].sum() / np.sqrt(len(trades))
            if score > best_score:
                best, best_score = float(threshold), score
    return best
