"""How sure a result must be, given how many variants were tried before it and beside it.

Benjamini-Hochberg allows for one look at all of them. Someone who looks after each new variant, and stops at
the first success, gets a share of the level each time, and the shares 1, 1/2, 1/3 and so on add up without
end. So there is a second hurdle, which rises faster. A study cannot tell how often its user looked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from cvn_assets.evaluation.statistics import benjamini_hochberg
from cvn_assets.settings.limits import Metric

_DEFAULT_STUDY = 4
"""Up to this many tries, F1 and profit are judged by Benjamini-Hochberg alone."""
_FEW_TRIES = 8
_FEW_FOLDS_ALLOWANCE = 20
"""A few folds can agree by luck, which makes large lifts commoner than the normal distribution says."""
_LATER_PROFITS_SHARE = 0.25


@dataclass(frozen=True)
class WiderSearch:
    """What was judged on the same test rows, besides this baseline and its tries."""

    variants: int = 0
    """Those tried against other baselines."""
    models: int = 0
    """The further distinct models, baselines too. A profit owes nothing to the baseline, so they count."""

    def notes(self, tries: int) -> list[str]:
        sentences = []
        if self.variants:
            some = "1 variant was" if self.variants == 1 else f"{self.variants} variants were"
            sentences.append(
                f"{some} tried on these test rows against other baselines, "
                "which the comparisons with this baseline do not allow for."
            )
        if self.models:
            sentences.append(
                f"Claims of profit allow for all {1 + tries + self.models} models that have been judged on "
                "these test rows, earlier baselines included."
            )
        return [" ".join(sentences)] if sentences else []


NO_WIDER_SEARCH = WiderSearch()


def adjusted_for(p_values: Sequence[float], count: int) -> list[float]:
    """Benjamini-Hochberg over `count` tests, of which those that are no longer at hand count as failures."""
    return benjamini_hochberg([*p_values, *[1.0] * (count - len(p_values))])[: len(p_values)]


def least_errors(metric: Metric, level: float, tries: int) -> float:
    """How many standard errors a lift must reach. 0 where there is no second hurdle.

    A smaller p-value would not do: it asks most of a lift that varies by fold, whose test is already strict.
    """
    if tries <= (_DEFAULT_STUDY if metric == "f1" else 1):
        return 0
    return round(-NormalDist().inv_cdf(level / 2 / _FEW_FOLDS_ALLOWANCE / tries**2), 2)


def least_folds(tries: int) -> int:
    """With fewer, luck that a fold's fits share passes for a lift too often, whatever the hurdle."""
    return 3 if tries <= _FEW_TRIES else 5


def profit_level(level: float, tries: int) -> float:
    """What the corrected p-value of a profit must be under."""
    return level if tries <= _DEFAULT_STUDY else level * _LATER_PROFITS_SHARE
