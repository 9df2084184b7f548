"""F4: does a feature know the label, or the future that decides it?"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.measures.combinations import MAX_FEATURES, find_combinations
from cvn_assets.forensics.measures.date_parts import is_date_part
from cvn_assets.forensics.measures.fold_statistics import TOO_FEW_LABELS, FoldStatistics
from cvn_assets.forensics.measures.lead_lag import ALIGNED
from cvn_assets.forensics.measures.look_ahead import (
    SEPARATING_AUC,
    SIGMAS,
    SUSPECT_AUC,
    LookAhead,
    measure_look_ahead,
)
from cvn_assets.forensics.measures.ranked_split import RankedSplit
from cvn_assets.forensics.probe import Check, CheckLog, Probe, listing
from cvn_assets.settings.limits import ForensicLimits

LABEL_COPY = Probe(
    "label_copy",
    True,
    "A feature is the label, or nearly so.",
    ("H5",),
    "Remove the column, and every other that is computed from the label.",
)
FUTURE_LEAK = Probe(
    "future_leak",
    True,
    "A feature is made of the bars that decide the label, in one split or in both.",
    ("H5",),
    "Compute the column from past bars only, or remove it. Look for a negative shift.",
)
CANDLE_LEAK = Probe(
    "slower_candle_leak",
    True,
    "A feature holds a slower candle, of this coin or another, before that candle has closed.",
    ("H5",),
    "Join the slower candle at its close, not at its open: shift it by one candle before you fill forward.",
)
COMBINED_LEAK = Probe(
    "combined_leak",
    True,
    "Features that look harmless alone give the label away together.",
    ("H5",),
    "Find which of these columns reads later bars, and compute it from past bars only.",
)
LEAK_SUSPECTED = Probe(
    "look_ahead_suspected",
    False,
    "A feature looks ahead in part, or is stronger than honest features usually are.",
    ("H5",),
    "Check that the value is known when the decision is made. Join slower candles at their close.",
)

CLEAN_LEAK_AUC = 0.85
SHUFFLED_AUC = 0.93


def examine(stats: FoldStatistics, limits: ForensicLimits, log: CheckLog) -> None:
    splits = stats.ordered
    log.metrics["top_correlations"] = []
    if not splits:
        log.undecided = f"each split has too few rows: it {TOO_FEW_LABELS}"
        log.skip(TOO_FEW_LABELS, *CHECK.probes)
        return
    correlations = {name: _correlations(stats, name, rows) for name, rows in splits.items()}
    look_aheads = stats.look_ahead
    _list_strongest(stats, splits, correlations, log)

    limit = limits.leak_corr_threshold
    copies = {name: np.abs(correlation) > limit for name, correlation in correlations.items()}
    is_copy = np.any(list(copies.values()), axis=0)
    for where, columns in _by_splits(copies).items():
        values = [f"correlation {correlations[where[0]][at]:+.3f}, limit {limit:g}" for at in columns]
        _report_leak(LABEL_COPY, "A copy of the label leaks", where, columns, values, stats, look_aheads, log)

    blamed = is_copy.copy()
    blamed[_report_candles(stats, is_copy, log)] = True
    leaks = {name: look_ahead.leaks & ~blamed for name, look_ahead in look_aheads.items()}
    for where, columns in _by_splits(leaks).items():
        values = [look_aheads[where[0]].describe(at) for at in columns]
        _report_leak(FUTURE_LEAK, "The future leaks", where, columns, values, stats, look_aheads, log)

    blamed |= np.any(list(leaks.values()), axis=0)
    # A slow column can separate a short split's runs of BUY rows by chance, and a shuffle hides the runs.
    alone = SHUFFLED_AUC if stats.is_shuffled_series else SUSPECT_AUC
    for name, lopsided in _strong_in_one_split(stats, look_aheads, alone).items():
        if columns := np.flatnonzero(lopsided & ~blamed).tolist():
            values = [f"AUC {look_aheads[name].auc[at]:.2f}, limit {alone} for one split" for at in columns]
            _report_leak(FUTURE_LEAK, "The label leaks", (name,), columns, values, stats, look_aheads, log)
            blamed |= lopsided
    blamed[_report_combinations(stats, look_aheads, log)] = True
    _report_suspects(stats, look_aheads, blamed, log)


def _correlations(stats: FoldStatistics, name: str, rows: RankedSplit) -> NDArray:
    """Pearson's or the ranks', whichever is larger: an outlier hides a leak from one but not the other."""
    totals = stats.totals[name]
    # On the few rows of a mostly missing column, any correlation can arise by chance.
    pearson = np.where((1 - totals.missing_share) * len(stats.splits[name]) >= 30, totals.correlation, 0)
    by_rank = np.clip(rows.correlation(), -1, 1)
    return np.where(np.abs(pearson) > np.abs(by_rank), np.clip(pearson, -1, 1), by_rank)


def _list_strongest(
    stats: FoldStatistics,
    splits: Mapping[str, RankedSplit],
    correlations: Mapping[str, NDArray],
    log: CheckLog,
) -> None:
    records = []
    aucs = {name: rows.auc() for name, rows in splits.items()}
    for at, column in enumerate(stats.fold.feature_names):
        # The shorter split speaks only where it is stronger by more than its noise.
        name = max(splits, key=lambda name: abs(correlations[name][at]) - 4 * splits[name].standard_error)
        records.append(
            {"column": column, "correlation": correlations[name][at], "auc": aucs[name][at], "split": name}
        )
    log.metrics["top_correlations"] = sorted(records, key=lambda record: -abs(record["correlation"]))[:10]


def _by_splits(flags: Mapping[str, NDArray]) -> dict[tuple[str, ...], list[int]]:
    groups: dict[tuple[str, ...], list[int]] = {}
    for column in np.flatnonzero(np.any(list(flags.values()), axis=0)):
        groups.setdefault(tuple(name for name in flags if flags[name][column]), []).append(int(column))
    return groups


def _report_leak(
    probe: Probe,
    headline: str,
    where: tuple[str, ...],
    columns: list[int],
    values: list[str],
    stats: FoldStatistics,
    look_aheads: Mapping[str, LookAhead],
    log: CheckLog,
) -> None:
    names = stats.names(columns)
    elsewhere = [look_aheads[name].auc[columns].max() for name in look_aheads if name not in where]
    one_split = bool(elsewhere) and elsewhere[0] - 0.5 < (look_aheads[where[0]].auc[columns].max() - 0.5) / 2
    place = (
        f"{where[0]} only (AUC {elsewhere[0]:.2f} in the other split)" if one_split else " and ".join(where)
    )
    details = [f"{name} ({value})" for name, value in zip(names, values, strict=True)]
    hypotheses = ["H5", "H3"] if one_split else ["H5"]
    observed = f"{headline} in {place} through {listing(details)}."
    if _leads_its_lags(stats.rows[where[0]], columns):
        observed += " Or else the labels are late: among lagged copies of one column, the two look alike."
        hypotheses = ["H5", "H3"]
    log.error(probe, observed, names, hypotheses)


def _report_candles(stats: FoldStatistics, is_copy: NDArray, log: CheckLog) -> list[int]:
    if not stats.is_in_time_order:
        log.skip("needs rows in time order", CANDLE_LEAK)
    untested: dict[str, list[int]] = {}
    for at, need in stats.candle_look_ahead.untested.items():
        if not _is_calendar(stats, at):
            untested.setdefault(need, []).append(at)
    if needs := [f"needs {need} to clear {listing(stats.names(at))}" for need, at in untested.items()]:
        log.skip("; ".join(needs), CANDLE_LEAK)
    # Off the market, a value that is set once a day may well cause what follows.
    on_market = stats.step("train") or stats.rows["train"].trade_return is not None
    proven = {
        at: candle
        for at, candle in stats.candle_look_ahead.by_column.items()
        if on_market and candle.is_proven and not is_copy[at]
    }
    if names := stats.names(proven):
        details = [
            f"{name} ({candle.describe()})" for name, candle in zip(names, proven.values(), strict=True)
        ]
        log.error(CANDLE_LEAK, f"A slower candle is known before it closes: {listing(details, 3)}.", names)
    return list(proven)


def _is_calendar(stats: FoldStatistics, column: int) -> bool:
    """A flag's 0 and 1 count on as a date does, so it takes a third value."""
    train, val = stats.rows.values()
    values = np.union1d(train.values[:, column], val.values[:, column])
    return len(values) > 2 and is_date_part(train, val, column)


def _leads_its_lags(rows: RankedSplit, columns: list[int]) -> bool:
    """Whether other features repeat one of these a row later, and two rows later."""
    leaders = rows.ranks[:, columns[:10]] * (rows.autocorrelation[columns[:10]] < 0.9)
    return all((leaders[:-lag].T @ rows.ranks[lag:]).max() > 0.98 * len(rows) for lag in (1, 2))


def _strong_in_one_split(
    stats: FoldStatistics, look_aheads: Mapping[str, LookAhead], limit: float
) -> dict[str, NDArray]:
    """Off the market a strong feature may be honest, but then it is strong in both splits."""
    if len(look_aheads) < 2 or stats.step("train") or (stats.agreement and stats.agreement.broken):
        return {}
    train, val = stats.rows.values()
    changed = np.abs(train.response_at(0) - val.response_at(0)) > SIGMAS * np.hypot(
        train.standard_error, val.standard_error
    )
    lopsided = {
        name: changed & (look_aheads[name].auc - 0.5 > 2 * (look_aheads[other].auc - 0.5))
        for name, other in (("train", "val"), ("val", "train"))
    }
    # Where each split has a column that the other lacks, they may have changed places, which F5 can tell.
    if all(columns.any() for columns in lopsided.values()):
        return {}
    return {
        name: columns & (look_aheads[name].auc >= limit) & (look_aheads[name].sigmas > SIGMAS)
        for name, columns in lopsided.items()
    }


def _report_combinations(
    stats: FoldStatistics, look_aheads: Mapping[str, LookAhead], log: CheckLog
) -> list[int]:
    if len(stats.fold.feature_names) > MAX_FEATURES:
        log.skip(f"searches at most {MAX_FEATURES:,} features", COMBINED_LEAK)
        return []
    # For each group of columns and whether it blocks, what was measured in each split.
    found: dict[tuple[frozenset[int], bool], dict[str, str]] = {}
    for name, alone in look_aheads.items():
        rows, step = stats.rows[name], stats.step(name)
        label = np.roll(rows.label, min(step.lag - ALIGNED, 0)) if step else rows.label
        for combination in find_combinations(rows, label):
            columns = combination.columns
            joint = measure_look_ahead(rows.with_columns(combination.values), rows, step)
            added = joint.auc[0] - alone.auc[columns].max()
            # Thousands of pairs were tried, so the best needs more evidence than a single column.
            if added < 0.03 or joint.sigmas[0] < SIGMAS + 1:
                continue
            if joint.leaks[0] and not _is_partial_look_ahead(columns, look_aheads, joint):
                found.setdefault((frozenset(columns), True), {})[name] = joint.describe(0)
                break
            if joint.auc[0] >= SUSPECT_AUC and added > 0.15:
                value = f"AUC {joint.auc[0]:.2f}, warning from {SUSPECT_AUC}"
                found.setdefault((frozenset(columns), False), {})[name] = value
    for (group, blocks), values in found.items():
        names = stats.names(sorted(group))
        observed = (
            f"The label {'leaks' if blocks else 'may leak'} in {' and '.join(values)} through a weighted "
            f"difference of {' and '.join(names)} ({next(iter(values.values()))})."
        )
        (log.error if blocks else log.warn)(COMBINED_LEAK, observed, names)
    return [column for group, blocks in found if blocks for column in group]


def _is_partial_look_ahead(
    columns: list[int], look_aheads: Mapping[str, LookAhead], joint: LookAhead
) -> bool:
    """Taking the past out of a slower candle or a centred window leaves future that is one column's."""
    is_clean = len(columns) == 2 and joint.auc[0] >= CLEAN_LEAK_AUC
    return bool(joint.candle_rows[0]) or any(
        alone.candle_rows[columns].any() or (alone.knows_present[columns].any() and not is_clean)
        for alone in look_aheads.values()
    )


def _report_suspects(
    stats: FoldStatistics, look_aheads: Mapping[str, LookAhead], blamed: NDArray, log: CheckLog
) -> None:
    ahead = {
        at: candle.describe()
        for at, candle in stats.candle_look_ahead.by_column.items()
        if candle.is_suspect and not blamed[at]
    }
    strong: dict[int, str] = {}
    for name, look_ahead in look_aheads.items():
        for at in np.flatnonzero((look_ahead.rows_ahead > 0) & ~blamed).tolist():
            period = look_ahead.candle_rows[at]
            how = (
                f"like a candle of {period} bars"
                if period
                else f"up to {look_ahead.rows_ahead[at]} bars ahead"
            )
            ahead.setdefault(at, f"{how}, AUC {look_ahead.auc[at]:.2f} in {name}")
        is_strong = (look_ahead.auc >= SUSPECT_AUC) & (look_ahead.sigmas > SIGMAS) & ~blamed
        for at in sorted(np.flatnonzero(is_strong).tolist(), key=look_ahead.auc.item, reverse=True):
            strong.setdefault(at, f"AUC {look_ahead.auc[at]:.2f} in {name}")
    for headline, values in (
        ("Looks ahead in part, following bars that have not closed yet", ahead),
        (
            f"Strong enough to be a leak (warning from AUC {SUSPECT_AUC}, limit {SEPARATING_AUC})",
            {at: value for at, value in strong.items() if at not in ahead},
        ),
    ):
        if names := stats.names(values):
            details = [f"{name} ({value})" for name, value in zip(names, values.values(), strict=True)]
            log.warn(LEAK_SUSPECTED, f"{headline}: {listing(details)}.", names)


CHECK = Check(
    "F4_feature_label_correlation",
    "No feature, alone or with others, knows the label or the bars that decide it.",
    (LABEL_COPY, FUTURE_LEAK, CANDLE_LEAK, COMBINED_LEAK, LEAK_SUSPECTED),
    examine,
)
