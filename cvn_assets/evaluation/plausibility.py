"""Skill that no market allows. The gate sees only predictions, in which a leak looks like skill."""

from collections.abc import Sequence

import numpy as np

from cvn_assets.evaluation.cell import CellScores, Strategy
from cvn_assets.metrics.ranking import roc_auc

_FEWEST_EXPECTED_LOSSES = 20
_LOSS_RATIO = 0.1
"""Trades that lose less than this share as often as those of buying on every bar have seen their outcome."""


def why_implausible(variant: str, cells: Sequence[CellScores], max_auc: float) -> str | None:
    """The rest of a sentence that begins with the model's name, or None if its skill is believable."""
    aucs = {
        "a test AUC": np.array([cell.row_of(variant)["auc"] for cell in cells]),
        "signals with a test AUC": np.array([roc_auc(c.is_buy, c.signal_of(variant)) for c in cells]),
    }
    rarer_class = np.array([min(cell.is_buy.sum(), (~cell.is_buy).sum()) for cell in cells])
    # One cell is noisier than the mean, so it is allowed two standard errors (Birnbaum and Klose's bound).
    allowance = 2 * np.sqrt(max_auc * (1 - max_auc) / rarer_class)
    for name, values in aucs.items():
        if values.mean() > max_auc:
            return f"has {name} of {values.mean():.3f}, above gate.max_auc"
        if values[worst := (values - allowance).argmax()] > max_auc + allowance[worst]:
            where = f"{cells[worst].crypto} fold {cells[worst].fold}"
            return f"has {name} of {values[worst]:.3f} in {where}, above gate.max_auc"
    return _too_few_losses(variant, "trade", cells) or _too_few_losses(variant, "signal", cells)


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
