"""Labels and scores of a known skill, with no model behind them."""

from statistics import NormalDist

import numpy as np

from cvn_assets.live.health.skill import lifts, ranks

BUY_RATE = 0.258
_QUANTILES = np.array([NormalDist().inv_cdf((rank + 0.5) / 100) for rank in range(100)])


def scored(random, bars, skill, horizon=4):
    """Labels that overlap, and scores that last as long. The lift is about half of `skill`."""
    score, noise = (
        np.convolve(random.standard_normal(bars + horizon - 1), np.ones(horizon), "valid") / horizon**0.5
        for _ in range(2)
    )
    return (skill * score + (1 - skill**2) ** 0.5 * noise > 0.65) * 1.0, score


def lifts_of(labels, scores):
    return lifts(labels, ranks(_QUANTILES, scores), BUY_RATE)


def live(random, bars, skill, horizon=4):
    return lifts_of(*scored(random, bars, skill, horizon))
