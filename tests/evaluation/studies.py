"""Simulated studies whose true lift is known: correlated cryptos, overlapping labels, slow signals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri
from scipy.stats import ttest_1samp

from cvn_assets.dataset.fold import Split
from cvn_assets.evaluation.scores import Candidate, score_cell
from cvn_assets.settings.limits import Trading
from cvn_assets.settings.study import Settings

BUY_RATE = 0.155
BASE_SKILL = 0.15


@dataclass(frozen=True)
class Market:
    """The defaults are the size of a study on the real 15m candles."""

    cryptos: int = 5
    folds: int = 5
    rows: int = 2170
    horizon: int = 4
    correlation: float = 0.5
    persistence: float = 0.9
    """Autocorrelation of each model's own error from one bar to the next."""
    signal_rate: float = 0.4
    cell_fit_noise: float = 0.0
    """Spread of a model's skill from one cell's fit to the next."""
    fold_fit_noise: float = 0.0
    """The same, but shared by all cryptos of a fold."""
    regime_swing: float = 0.0
    """Spread of the market's drift from one regime of 700 bars to the next. Skills swing a fifth as much."""
    like_baseline: float = 0.0
    """Correlation of each variant's error with the baseline's. Near 1, their lifts are independent."""
    like_each_other: float = 0.0
    """Correlation of the variants' errors, apart from the baseline's, as in a sweep of one setting."""

    def skill_for(self, lift):
        """The correlation with the outcome at which a model's true F1 is `lift` above the baseline's."""
        skills = np.linspace(0, 0.95, 400)[:, None]
        outcomes = ndtri(1 - BUY_RATE * (np.arange(2000) + 0.5) / 2000)
        recall = ndtr((skills * outcomes + ndtri(self.signal_rate)) / np.sqrt(1 - skills**2)).mean(axis=1)
        f1 = 2 * BUY_RATE * recall / (BUY_RATE + self.signal_rate)
        return float(np.interp(np.interp(BASE_SKILL, skills[:, 0], f1) + lift, f1, skills[:, 0]))

    def predictions(self, seed, **skills):
        """Test rows of the baseline `none`, and of a variant for each skill given."""
        random = np.random.default_rng(seed)
        bars = self.folds * self.rows

        def shocks(warm_up):
            own = random.standard_normal((self.cryptos, bars + warm_up))
            shared = random.standard_normal(bars + warm_up)
            return np.sqrt(self.correlation) * shared + np.sqrt(1 - self.correlation) * own

        def regimes():
            swings = self.regime_swing * random.standard_normal(bars // 700 + 1)
            return np.tile(swings.repeat(700)[:bars], self.cryptos)

        def own_error():
            return lfilter([np.sqrt(1 - self.persistence**2)], [1, -self.persistence], shocks(300))

        window = np.ones(self.horizon) / np.sqrt(self.horizon)
        outcome = lfilter(window, 1, shocks(self.horizon))[:, -bars:].ravel()
        time = np.datetime64("2024-01-01", "ns") + np.arange(bars) * np.timedelta64(15, "m")
        scores, probabilities, shared_errors = [], [], []
        names = {"none": BASE_SKILL, **skills}
        for mean_skill in names.values():
            fits = self.cell_fit_noise * random.standard_normal((self.cryptos, self.folds))
            fits += self.fold_fit_noise * random.standard_normal(self.folds)
            skill = np.repeat(mean_skill + fits.ravel(), self.rows) + regimes() / 5
            error = own_error()
            if shared_errors:
                error = _mixed(shared_errors[1], error, np.sqrt(self.like_each_other))
                error = _mixed(shared_errors[0], error, self.like_baseline)
            else:
                shared_errors += [error, own_error() if self.like_each_other else 0]
            scores.append(skill * outcome + np.sqrt(1 - skill**2) * error[:, -bars:].ravel())
            probabilities.append(ndtr((skill * scores[-1] + ndtri(BUY_RATE)) / np.sqrt(1 - skill**2)))
        outcome = outcome + regimes()
        series = len(names) * self.cryptos
        coins = [f"COIN{index}" for index in range(self.cryptos)]
        return pd.DataFrame(
            {
                "crypto": pd.Categorical.from_codes(np.arange(series).repeat(bars) % self.cryptos, coins),
                "fold": np.tile(np.arange(bars) // self.rows, series),
                "variant": pd.Categorical.from_codes(np.arange(len(names)).repeat(len(outcome)), list(names)),
                "timestamp": np.tile(time, series),
                "label": np.tile(outcome > -ndtri(BUY_RATE), len(names)).astype(int),
                "probability": np.concatenate(probabilities),
                "signal": np.concatenate(scores) > -ndtri(self.signal_rate),
                "trade_return": np.tile(0.006 * outcome, len(names)),
                "label_end": np.tile(time + self.horizon * np.timedelta64(15, "m"), series),
            }
        )


def _mixed(shared, own, correlation):
    return correlation * shared + np.sqrt(1 - correlation**2) * own


SMALL = Market(cryptos=3, folds=3, rows=600)
OTHER_VARIANTS_OFF = {
    name: {"enabled": False} for name in ("mild_focus", "aggressive_focus", "class_balanced")
}
ONE_VARIANT = Settings(variants=OTHER_VARIANTS_OFF)
"""Only `none` and `standard`."""


def as_split(rows, without=()):
    optional = [name for name in ("timestamp", "label_end", "trade_return") if name not in without]
    columns = {name: rows[name].to_numpy() for name in optional}
    return Split(np.empty((len(rows), 0), np.float32), rows["label"].to_numpy(float), **columns)


def scored_cells(predictions, methods=None, without=()):
    """Cells as the pipeline scores them. `methods` maps each calibration's name to its function."""
    methods = methods or {"focal_inverse": lambda probability: probability}
    cells = []
    for (crypto, fold), cell in predictions.groupby(["crypto", "fold"], observed=True):
        candidates = []
        for variant, rows in cell.groupby("variant", observed=True):
            raw = rows["probability"].to_numpy()
            for method, distort in methods.items():
                theta = distort(raw)[rows["signal"].to_numpy()].min(initial=1)
                candidates.append(Candidate(variant, method, 20, ndtri(raw), distort(raw), theta, theta))
        test = as_split(rows, without)
        cells.append(
            score_cell(crypto, int(fold), test, candidates, calibration="focal_inverse", trading=Trading())
        )
    return cells


def t_test_rejects(outcome, variant):
    """Whether the usual t-test, which takes the cells for independent, finds a lift at the 5% level."""
    return ttest_1samp([cell.delta_f1[variant] for cell in outcome.cells], 0).pvalue < 0.05


def misses_zero(judged):
    return judged.ci95[0] > 0 or judged.ci95[1] < 0
