"""Skill that no market allows. The gate sees only predictions, in which a leak looks like skill."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.cell import CellScores, Strategy

_SHARED_LEAK_MARGIN = 0.05
_FEWEST_OF_A_KIND = 20
_FEWEST_EXPECTED_LOSSES = 20
_LOSS_RATIO = 0.1
"""Trades that lose less than this share as often as those of buying on every bar have seen their outcome."""


def find_implausible(cells_of: Mapping[str, Sequence[CellScores]], max_auc: float) -> dict[str, str]:
    """For each model whose skill is not believable, the rest of a sentence that begins with its name."""
    above = "above gate.max_auc"
    found = {name: why for name, cells in cells_of.items() if (why := _why(name, cells, max_auc, above))}
    # Models often share their features, so one just under the limit is likely to have the same leak.
    near = f"within {_SHARED_LEAK_MARGIN} of gate.max_auc beside a model that is suspected"
    for name in cells_of.keys() - found.keys() if found else ():
        if why := _why(name, cells_of[name], max_auc - _SHARED_LEAK_MARGIN, near):
            found[name] = why
    return found


def _why(variant: str, cells: Sequence[CellScores], max_auc: float, limit: str) -> str | None:
    if not (cells := [cell for cell in cells if cell.has_both_classes]):
        return None
    aucs = {
        "a test AUC": np.array([cell.row_of(variant)["auc"] for cell in cells]),
        "signals that imply a test AUC": np.array(
            [_implied_auc(c.is_buy, c.signal_of(variant)) for c in cells]
        ),
        "trades that imply a test AUC": np.array(
            [_implied_auc(c.is_buy, c.trade_of(variant)) for c in cells]
        ),
    }
    rarer_class = np.array([min(cell.is_buy.sum(), (~cell.is_buy).sum()) for cell in cells])
    # One cell is noisier than the mean, so it is allowed two standard errors (Birnbaum and Klose's bound).
    allowance = 2 * np.sqrt(max_auc * (1 - max_auc) / rarer_class)
    for name, values in aucs.items():
        if values.mean() > max_auc:
            return f"has {name} of {values.mean():.3f}, {limit}"
        if values[worst := (values - allowance).argmax()] > max_auc + allowance[worst]:
            where = f"{cells[worst].crypto} fold {cells[worst].fold}"
            return f"has {name} of {values[worst]:.3f} in {where}, {limit}"
    return _too_few_losses(variant, "trade", cells) or _too_few_losses(variant, "signal", cells)


def _implied_auc(is_buy: NDArray[np.bool_], bought: NDArray[np.bool_]) -> float:
    """The AUC of a score that one threshold would turn into these decisions, by the binormal model.

    Where a rate rests on too few rows for that, it is the AUC of the decisions themselves, which is lower.
    """
    hits, false_alarms = bought[is_buy].mean(), bought[~is_buy].mean()
    if np.bincount(2 * is_buy + bought, minlength=4).min() < _FEWEST_OF_A_KIND:
        return float(1 + hits - false_alarms) / 2
    normal = NormalDist()
    return normal.cdf((normal.inv_cdf(hits) - normal.inv_cdf(false_alarms)) / 2**0.5)


def _too_few_losses(variant: str, strategy: Strategy, cells: Sequence[CellScores]) -> str | None:
    losses, expected = 0, 0.0
    for cell in cells:
        own, market = (cell.trades_of(variant, kind)["gross"] for kind in (strategy, "always_buy"))
        if len(market):
            losses += int(np.count_nonzero(own < 0))
            expected += len(own) * float(np.mean(market < 0))
    if expected >= _FEWEST_EXPECTED_LOSSES and losses < _LOSS_RATIO * expected:
        return f"has {losses:,} losing trades where chance would give {expected:,.0f}"
    return None
