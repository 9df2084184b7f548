"""How sure a result must be, given how many variants were tried before it and beside it."""

from collections.abc import Sequence

from cvn_assets.evaluation.statistics import benjamini_hochberg

FEW_TRIES = 4
"""As many as the default study has."""


def adjusted_for(p_values: Sequence[float], count: int) -> list[float]:
    """Benjamini-Hochberg over `count` tests, of which those that are no longer at hand count as failures."""
    return benjamini_hochberg([*p_values, *[1.0] * (count - len(p_values))])[: len(p_values)]


def strict_limit(level: float, tries: int) -> float:
    return level / tries
