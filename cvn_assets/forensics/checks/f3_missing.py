"""F3: does every feature hold usable values?"""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.feature_choice import context_columns
from cvn_assets.forensics.limits import (
    MISSING_CLASS_GAP,
    MISSING_GAP_SIGMAS,
    MISSING_ODDS_RATIO,
    MISSING_SIGMAS,
    WARN_MISSING_GAP,
    WARN_MISSING_ODDS_RATIO,
)
from cvn_assets.forensics.measures.column_totals import column_fingerprints
from cvn_assets.forensics.measures.fold_statistics import TOO_FEW_LABELS, FoldStatistics
from cvn_assets.forensics.measures.ranked_split import RankedSplit
from cvn_assets.forensics.probe import Check, CheckLog, Probe, listing
from cvn_assets.settings.limits import ForensicLimits

MISSING = Probe(
    "missing_values",
    True,
    "A feature is mostly missing, or is missing in one split only.",
    ("H5",),
    "Repair the feed or the join behind the column, or drop it.",
)
INFINITE = Probe(
    "infinite_values",
    True,
    "A feature holds infinite values.",
    ("H5",),
    "Guard the division or logarithm behind the column, and write NaN where it is undefined.",
)
MISSINGNESS_LEAK = Probe(
    "missingness_leak",
    True,
    "Whether a feature is missing gives the label away.",
    ("H5",),
    "Drop the column if it is filled in only once the outcome is known.",
)
REDUNDANT = Probe(
    "constant_or_duplicate_columns",
    False,
    "A feature is constant in train, or equals another.",
    ("H5",),
    "Drop the column, or repair it if it was meant to say something.",
)


def examine(stats: FoldStatistics, limits: ForensicLimits, log: CheckLog) -> None:
    _count_missing(stats, limits.nan_ratio_threshold, log)
    _count_infinite(stats, log)
    for name, rows in stats.labelled.items():
        _compare_missingness(stats, name, rows, log)
    if not stats.labelled:
        log.skip(TOO_FEW_LABELS, MISSINGNESS_LEAK)
    _find_redundant(stats, log)


def _count_missing(stats: FoldStatistics, limit: float, log: CheckLog) -> None:
    train, val = (totals.missing_share * ~_is_sparse_flag(stats) for totals in stats.totals.values())
    worst, is_context = np.maximum(train, val), _is_context(stats)
    order = np.argsort(-worst, kind="stable")
    names = stats.fold.feature_names
    log.metrics["max_nan_ratio"] = worst.max(initial=0)
    log.metrics["nan_ratios"] = [
        {"column": names[at], "train": train[at], "val": val[at]} for at in order[:10] if worst[at]
    ]
    mostly = worst > limit
    # Train may start with a warm-up, so it is only val that must not lose values.
    gap_limit = _gap_limit(limit, stats.rows["val"].standard_error)
    val_only = ~mostly & (val - train > gap_limit)
    uneven = ~mostly & ~val_only & (np.abs(val - train) > WARN_MISSING_GAP)
    for record, concerned, headline in (
        (log.error, mostly & ~is_context, f"Mostly missing (limit {limit:.0%} NaN)"),
        (log.warn, (mostly | val_only) & is_context, "Its source covers only part of the fold"),
        (
            log.error,
            val_only & ~is_context,
            f"Missing in val only (limit {gap_limit:.0%} more NaN than in train)",
        ),
        (log.warn, uneven, f"Missing more in one split (warning from {WARN_MISSING_GAP:.0%} more NaN)"),
    ):
        if len(columns := order[concerned[order]]):
            shares = [f"{names[at]} ({train[at]:.1%} of train, {val[at]:.1%} of val)" for at in columns]
            record(MISSING, f"{headline}: {listing(shares)}.", stats.names(columns))
    if stats.panel.is_pooled:
        _count_missing_by_crypto(
            stats, np.flatnonzero((worst > 0) & ~mostly & ~val_only & ~is_context), limit, log
        )


def _is_context(stats: FoldStatistics) -> NDArray[np.bool_]:
    """Whether cvn joined each column from another source. That may start late or end early, unbroken."""
    names = stats.fold.feature_names
    return np.isin(names, context_columns(stats.fold.feature_settings, names))


def _is_sparse_flag(stats: FoldStatistics) -> NDArray[np.bool_]:
    """Whether each column is 1 or else missing, as a one-hot column is once XGBoost reads it sparse."""
    means, stds = np.array([(totals.mean, totals.std) for totals in stats.totals.values()]).swapaxes(0, 1)
    is_one = (means == 1) & (stds == 0)
    return np.asarray(is_one.any(axis=0) & (is_one | np.isnan(means)).all(axis=0))


def _gap_limit(limit: float, standard_error: float) -> float:
    """A share's standard deviation is at most a half."""
    return max(limit, MISSING_GAP_SIGMAS * standard_error) / 2


def _count_missing_by_crypto(stats: FoldStatistics, columns: NDArray, limit: float, log: CheckLog) -> None:
    """A feed may not cover every coin, which only warns. One that stops in val is a fault."""
    missing = {name: np.isnan(split.features[:, columns]) for name, split in stats.splits.items()}
    stopped, absent = {}, {}
    for code in stats.panel.in_both_splits:
        train, val = (flags[stats.panel.series[name][code]] for name, flags in missing.items())
        gap = val.mean(axis=0) - train.mean(axis=0)
        is_stopped = gap > max(limit, _gap_limit(limit, len(val) ** -0.5))
        stopped[code] = columns[is_stopped]
        absent[code] = columns[~is_stopped & (np.maximum(train.mean(axis=0), val.mean(axis=0)) > limit)]
    for record, found, headline in (
        (log.error, stopped, f"Missing in val only (limit {limit:.0%} more NaN than in train)"),
        (log.warn, absent, f"Mostly missing (warning from {limit:.0%} NaN)"),
    ):
        if cryptos := [stats.panel.names[code] for code in found if len(found[code])]:
            names = stats.names(np.unique(np.concatenate(list(found.values()))))
            record(MISSING, f"{headline} for {listing(cryptos)}: {listing(names)}.", names, cryptos=cryptos)


def _count_infinite(stats: FoldStatistics, log: CheckLog) -> None:
    train, val = (totals.infinite for totals in stats.totals.values())
    log.metrics["infinite_values"] = int(train.sum() + val.sum())
    if len(columns := np.flatnonzero(train + val)):
        names = stats.fold.feature_names
        counts = [f"{names[at]} ({train[at]:,.0f} in train, {val[at]:,.0f} in val)" for at in columns]
        observed = f"Infinite values, or values too large for float32 (limit 0): {listing(counts)}."
        cryptos = _cryptos_with_infinite(stats, columns)
        where = f" They are in {listing(cryptos)}." if cryptos else ""
        log.error(INFINITE, observed + where, stats.names(columns), cryptos=cryptos)


def _cryptos_with_infinite(stats: FoldStatistics, columns: NDArray) -> list[str]:
    """None if all have some."""
    codes = {
        code
        for name, split in stats.splits.items()
        for code in np.unique(stats.panel.codes(name)[np.isinf(split.features[:, columns]).any(axis=1)])
    }
    cryptos = [name for code, name in stats.panel.names.items() if code in codes]
    return cryptos if len(cryptos) < len(stats.panel.names) else []


def _compare_missingness(stats: FoldStatistics, name: str, rows: RankedSplit, log: CheckLog) -> None:
    columns = np.flatnonzero(stats.totals[name].missing_share)
    if not len(columns):
        return
    missing = np.isnan(rows.values[:, columns])
    flags = rows.with_columns(missing)
    # A warm-up or an outage is one long run, which says much less than as many scattered rows.
    significant = np.abs(flags.correlation()) > MISSING_SIGMAS * flags.correlation_error()
    buy, other = (
        (missing[of_class].sum(axis=0) + 0.5) / (of_class.sum() + 1)
        for of_class in (rows.is_buy, ~rows.is_buy)
    )
    odds_ratio = np.exp(np.abs(np.log(buy / (1 - buy) * (1 - other) / other)))
    leaks = significant & (odds_ratio > MISSING_ODDS_RATIO) & (np.abs(buy - other) > MISSING_CLASS_GAP)
    hints = significant & ~leaks & (odds_ratio > WARN_MISSING_ODDS_RATIO)
    for record, concerned, verb in ((log.error, leaks, "gives away"), (log.warn, hints, "hints at")):
        if concerned.any():
            names = stats.names(columns[concerned])
            shares = [
                f"{column} is NaN on {buy[at]:.0%} of BUY rows and {other[at]:.0%} of the others"
                for column, at in zip(names, np.flatnonzero(concerned), strict=True)
            ]
            observed = (
                f"Missingness {verb} the label in {name} (odds ratio {odds_ratio[concerned].max():,.0f}, "
                f"limit {MISSING_ODDS_RATIO:.0f}): {listing(shares, 3)}."
            )
            record(MISSINGNESS_LEAK, observed, names)


def _find_redundant(stats: FoldStatistics, log: CheckLog) -> None:
    totals = stats.totals["train"]
    # A crypto that is its own `features.market` repeats itself, so that all cryptos have the same columns.
    is_own = ~_is_context(stats)
    constant = (totals.std == 0) & (totals.missing_share == 0) & is_own
    if names := stats.names(np.flatnonzero(constant)):
        log.warn(REDUNDANT, f"Constant in train: {listing(names)}.", names)
    groups: dict[tuple[int, ...], list[int]] = {}
    fingerprints = zip(*map(column_fingerprints, stats.splits.values()), strict=True)
    for column, fingerprint in enumerate(fingerprints):
        if totals.std[column] > 0 and is_own[column]:
            groups.setdefault(fingerprint, []).append(column)
    if twins := [stats.names(group) for group in groups.values() if len(group) > 1]:
        observed = f"Duplicate columns: {listing([' = '.join(group) for group in twins])}."
        log.warn(REDUNDANT, observed, [name for group in twins for name in group])


CHECK = Check(
    "F3_nan_ratio",
    "No feature is mostly missing or infinite, and missing values do not give the label away.",
    (MISSING, INFINITE, MISSINGNESS_LEAK, REDUNDANT),
    examine,
)
