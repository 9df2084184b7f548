"""F3: does every feature hold usable values?"""

import numpy as np

from cvn_assets.forensics.column_totals import column_fingerprints
from cvn_assets.forensics.evidence import TOO_FEW_LABELS, Evidence
from cvn_assets.forensics.probe import Check, Probe, Sheet, listing
from cvn_assets.forensics.rows import Rows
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

WARN_MISSING_GAP = 0.1
LEAK_SIGMAS = 6.0
LEAK_ODDS_RATIO = 15.0
WARN_ODDS_RATIO = 4.0
LEAK_CLASS_SHARE = 0.08


def examine(evidence: Evidence, limits: ForensicLimits, sheet: Sheet) -> None:
    _count_missing(evidence, limits.nan_ratio_threshold, sheet)
    _count_infinite(evidence, sheet)
    for name, rows in evidence.labelled.items():
        _compare_missingness(evidence, name, rows, sheet)
    if not evidence.labelled:
        sheet.skip(TOO_FEW_LABELS, MISSINGNESS_LEAK)
    _find_redundant(evidence, sheet)


def _count_missing(evidence: Evidence, limit: float, sheet: Sheet) -> None:
    train, val = (totals.missing_share for totals in evidence.totals.values())
    worst = np.maximum(train, val)
    order = np.argsort(-worst, kind="stable")
    names = evidence.fold.feature_names
    sheet.metrics["max_nan_ratio"] = worst.max(initial=0)
    sheet.metrics["nan_ratios"] = [
        {"column": names[at], "train": train[at], "val": val[at]} for at in order[:10] if worst[at]
    ]
    mostly = worst > limit
    # Train may start with a warm-up, so it is only val that must not lose values.
    gap_limit = max(limit / 2, 4 * evidence.rows["val"].noise / 2)
    val_only = ~mostly & (val - train > gap_limit)
    uneven = ~mostly & ~val_only & (np.abs(val - train) > WARN_MISSING_GAP)
    for record, concerned, headline in (
        (sheet.error, mostly, f"Mostly missing (limit {limit:.0%} NaN)"),
        (sheet.error, val_only, f"Missing in val only (limit {gap_limit:.0%} more NaN than in train)"),
        (sheet.warn, uneven, f"Missing more in one split (warning from {WARN_MISSING_GAP:.0%} more NaN)"),
    ):
        if len(columns := order[concerned[order]]):
            shares = [f"{names[at]} ({train[at]:.1%} of train, {val[at]:.1%} of val)" for at in columns]
            record(MISSING, f"{headline}: {listing(shares)}.", evidence.names(columns))


def _count_infinite(evidence: Evidence, sheet: Sheet) -> None:
    train, val = (totals.infinite for totals in evidence.totals.values())
    sheet.metrics["infinite_values"] = int(train.sum() + val.sum())
    if len(columns := np.flatnonzero(train + val)):
        names = evidence.fold.feature_names
        counts = [f"{names[at]} ({train[at]:,.0f} in train, {val[at]:,.0f} in val)" for at in columns]
        observed = f"Infinite values, or values too large for float32 (limit 0): {listing(counts)}."
        sheet.error(INFINITE, observed, evidence.names(columns))


def _compare_missingness(evidence: Evidence, name: str, rows: Rows, sheet: Sheet) -> None:
    columns = np.flatnonzero(evidence.totals[name].missing_share)
    if not len(columns):
        return
    missing = np.isnan(rows.values[:, columns])
    flags = rows.holding(missing)
    # A warm-up or an outage is one long run, which says much less than as many scattered rows.
    significant = np.abs(flags.correlation()) > LEAK_SIGMAS * flags.correlation_noise()
    buy, other = (
        (missing[of_class].sum(axis=0) + 0.5) / (of_class.sum() + 1)
        for of_class in (rows.is_buy, ~rows.is_buy)
    )
    odds_ratio = np.exp(np.abs(np.log(buy / (1 - buy) * (1 - other) / other)))
    leaks = significant & (odds_ratio > LEAK_ODDS_RATIO) & (np.abs(buy - other) > LEAK_CLASS_SHARE)
    hints = significant & ~leaks & (odds_ratio > WARN_ODDS_RATIO)
    for record, concerned, verb in ((sheet.error, leaks, "gives away"), (sheet.warn, hints, "hints at")):
        if concerned.any():
            names = evidence.names(columns[concerned])
            shares = [
                f"{column} is NaN on {buy[at]:.0%} of BUY rows and {other[at]:.0%} of the others"
                for column, at in zip(names, np.flatnonzero(concerned), strict=True)
            ]
            observed = (
                f"Missingness {verb} the label in {name} (odds ratio {odds_ratio[concerned].max():,.0f}, "
                f"limit {LEAK_ODDS_RATIO:.0f}): {listing(shares, 3)}."
            )
            record(MISSINGNESS_LEAK, observed, names)


def _find_redundant(evidence: Evidence, sheet: Sheet) -> None:
    totals = evidence.totals["train"]
    constant = (totals.std == 0) & (totals.missing_share == 0)
    if names := evidence.names(np.flatnonzero(constant)):
        sheet.warn(REDUNDANT, f"Constant in train: {listing(names)}.", names)
    groups: dict[tuple[int, ...], list[int]] = {}
    fingerprints = zip(*map(column_fingerprints, evidence.splits.values()), strict=True)
    for column, fingerprint in enumerate(fingerprints):
        if totals.std[column] > 0:
            groups.setdefault(fingerprint, []).append(column)
    if twins := [evidence.names(group) for group in groups.values() if len(group) > 1]:
        observed = f"Duplicate columns: {listing([' = '.join(group) for group in twins])}."
        sheet.warn(REDUNDANT, observed, [name for group in twins for name in group])


CHECK = Check(
    "F3_nan_ratio",
    "No feature is mostly missing or infinite, and missing values do not give the label away.",
    (MISSING, INFINITE, MISSINGNESS_LEAK, REDUNDANT),
    examine,
)
