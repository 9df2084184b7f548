"""F4's search for columns that give the label away together."""

from collections.abc import Iterator

import numpy as np

from cvn_assets.forensics.checks.f4_blame import Blame
from cvn_assets.forensics.checks.f4_probes import COMBINED_LEAK
from cvn_assets.forensics.checks.leak_rules import LeakRules
from cvn_assets.forensics.limits import (
    COMBINATION_GAIN,
    COMBINATION_SIGMAS,
    COMBINATION_SUSPECT_GAIN,
    MAX_FEATURES,
    SUSPECT_AUC,
)
from cvn_assets.forensics.measures.combinations import Combination, find_combinations


def report_combinations(blame: Blame) -> None:
    stats, log = blame.stats, blame.log
    if len(stats.fold.feature_names) > MAX_FEATURES:
        log.skip(f"searches at most {MAX_FEATURES:,} features", COMBINED_LEAK)
        return
    # For each combination and whether it blocks, what was measured in each split.
    found: dict[tuple[frozenset[int], str, bool], dict[str, str]] = {}
    for split in blame.rules:
        for combination, blocks, measured in _judged(blame, split):
            key = (frozenset(combination.columns), combination.operation, blocks)
            found.setdefault(key, {})[split] = measured
    for (group, operation, blocks), values in found.items():
        names = stats.names(sorted(group))
        observed = (
            f"The label {'leaks' if blocks else 'may leak'} in {' and '.join(values)} through "
            f"{operation} of {' and '.join(names)} ({next(iter(values.values()))})."
        )
        at_fault = _at_fault(blame, group)
        if len(at_fault) < len(group):
            observed += f" Of these, only {' and '.join(stats.names(at_fault))} shows look-ahead by itself."
        (log.error if blocks else log.warn)(COMBINED_LEAK, observed, stats.names(at_fault))
        blame.is_blamed[at_fault] |= blocks


def _at_fault(blame: Blame, group: frozenset[int]) -> list[int]:
    """An ordinary price feature only cancels the closed bars in a column that looks ahead."""
    ahead, moves = group & blame.looking_ahead.keys(), blame.market.moves
    return sorted(ahead if ahead and moves and group - ahead <= set(moves.followers.tolist()) else group)


def _judged(blame: Blame, split: str) -> Iterator[tuple[Combination, bool, str]]:
    """Up to the first that blocks."""
    rows, alone = blame.stats.rows[split], blame.rules[split].known
    for combination in find_combinations(rows, np.roll(rows.label, alone.lag)):
        if blame.is_blamed[combination.columns].any():
            continue
        joint = LeakRules.of(blame.market, split, combination.values, combination.columns)
        auc = joint.known.auc[0]
        added = auc - alone.auc[combination.columns].max()
        if added < COMBINATION_GAIN or joint.known.sigmas[0] < COMBINATION_SIGMAS:
            continue
        if joint.leaks[0]:
            yield combination, True, joint.describe(0)
            return
        if joint.reaches(SUSPECT_AUC)[0] and added > COMBINATION_SUSPECT_GAIN:
            yield combination, False, f"AUC {auc:.2f}, warning from {SUSPECT_AUC}"
