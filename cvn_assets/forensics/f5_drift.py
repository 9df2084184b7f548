"""F5: is each feature the same thing in val as in train?"""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.calendars import is_date_part
from cvn_assets.forensics.combination import MAX_FEATURES
from cvn_assets.forensics.drift import (
    Movement,
    boundary_jump,
    comes_in_bursts,
    largest_move,
    may_have_walked,
    measure_movement,
)
from cvn_assets.forensics.evidence import Evidence
from cvn_assets.forensics.probe import Check, Probe, Sheet, listing
from cvn_assets.forensics.resemblance import MIN_KEPT_SHARE, SWAP_GAIN, measure_resemblance
from cvn_assets.forensics.rows import MIN_ROWS
from cvn_assets.settings.limits import ForensicLimits

MEAN_SHIFT = Probe(
    "mean_shift",
    True,
    "A feature's mean in val is far from its mean in train.",
    ("H5",),
    "Compute and scale the column the same way in both splits.",
)
SCALE_CHANGE = Probe(
    "scale_change",
    True,
    "A feature changes its units or its sign between the splits, or is frozen in one.",
    ("H5",),
    "Look for percent against fraction, a scaler applied to one split, or a feed that stopped.",
)
COLUMNS_SWAPPED = Probe(
    "columns_swapped",
    True,
    "Features have changed places between train and val, or have come loose from their rows.",
    ("H5",),
    "Select the columns by name, in one order, for both splits.",
)
DRIFT = Probe(
    "drift",
    False,
    "A feature drifts, under the limit or in the way that a price or a date does.",
    ("H5",),
    "Prefer scale-free features, such as returns and ratios, to levels.",
)

MIN_SCALE_RATIO, MAX_SCALE_RATIO = 4.0, 30.0
SCALE_SCATTERS = 6.0
WARN_SCALE_RATIO = 3.0
LISTED_FEATURES = 500


def examine(evidence: Evidence, limits: ForensicLimits, sheet: Sheet) -> None:
    train, val = evidence.totals.values()
    shift = np.where(val.mean == train.mean, 0, np.abs(val.mean - train.mean) / train.std)
    shift[evidence.text_columns] = np.nan
    _list_drift(evidence, shift, sheet)
    if min(map(len, evidence.splits.values())) < MIN_ROWS:
        sheet.undecided = f"there are too few rows: each split needs {MIN_ROWS}"
        sheet.skip(sheet.undecided, *CHECK.probes)
        return
    movement = measure_movement(*evidence.rows.values())
    unexplained = np.ones(len(shift), np.bool_)
    unexplained[evidence.text_columns] = False
    unexplained[_report_identities(evidence, movement, sheet)] = False
    unexplained[_report_scales(evidence, movement, unexplained, sheet)] = False
    _report_shifts(
        evidence, movement, np.where(unexplained, shift, np.nan), limits.drift_sigma_threshold, sheet
    )
    _report_new_levels(evidence, sheet)


def _list_drift(evidence: Evidence, shift: NDArray, sheet: Sheet) -> None:
    train, val = evidence.totals.values()
    sheet.metrics["drift"] = [
        {
            "column": evidence.fold.feature_names[at],
            "train_mean": train.mean[at],
            "train_std": train.std[at],
            "val_mean": val.mean[at],
            "val_std": val.std[at],
            "shift_sigmas": shift[at],
        }
        for at in np.argsort(-shift, kind="stable")[:LISTED_FEATURES]
        if at not in evidence.text_columns
    ]


def _report_identities(evidence: Evidence, movement: Movement, sheet: Sheet) -> list[int]:
    if len(evidence.fold.feature_names) > MAX_FEATURES:
        sheet.skip(f"compares at most {MAX_FEATURES:,} features", COLUMNS_SWAPPED)
        return []
    resemblance = measure_resemblance(evidence.rows["train"], evidence.rows["val"], movement)
    pairs = resemblance.swaps()
    swapped = [column for pair in pairs for column in pair[:2]]
    if pairs:
        details = [f"{' and '.join(evidence.names(pair[:2]))} ({pair[2]:.1f} times)" for pair in pairs]
        observed = (
            f"Columns are swapped: in val, each is closer to the other's train values than to its own "
            f"(limit {SWAP_GAIN} times): {listing(details)}."
        )
        sheet.error(COLUMNS_SWAPPED, observed, evidence.names(swapped))
    kept = resemblance.kept_company
    # A swapped column's partners lose its company too, through no fault of their own.
    estranged = [] if pairs or evidence.is_shuffled_series else np.flatnonzero(kept < MIN_KEPT_SHARE).tolist()
    mirrored = [at for at in estranged if kept[at] < -0.6]
    for probe, columns, headline in (
        (SCALE_CHANGE, mirrored, "The sign flips in val"),
        (COLUMNS_SWAPPED, [] if mirrored else estranged, "Columns are out of order or off their rows in val"),
    ):
        if names := evidence.names(columns):
            details = [f"{name} ({kept[at]:+.0%})" for name, at in zip(names, columns, strict=True)]
            observed = (
                f"{headline}, going by the share of their close correlations with other features "
                f"that is kept (limit {MIN_KEPT_SHARE:+.0%}): {listing(details)}."
            )
            sheet.error(probe, observed, names)
    return [*swapped, *estranged]


def _report_scales(evidence: Evidence, movement: Movement, unexplained: NDArray, sheet: Sheet) -> NDArray:
    train, val = evidence.totals.values()
    change = np.log(movement.pace_ratio)
    limit = np.clip(SCALE_SCATTERS * movement.pace_scatter, np.log(MIN_SCALE_RATIO), np.log(MAX_SCALE_RATIO))
    # New units move the spread with the pace. The spread of a wandering level says nothing either way.
    spread_follows = np.log(val.std / train.std) * np.sign(change) > np.log(2)
    often = np.minimum(*(share * len(rows) for share, rows in _changes(evidence, movement))) >= 20
    # They also move the values' size, which a price in a quiet month keeps.
    size = np.log(np.hypot(val.mean, val.std) / np.hypot(train.mean, train.std)) * np.sign(change)
    size_follows = (size > np.log(2)) | (np.abs(change) > np.log(MAX_SCALE_RATIO))
    if evidence.is_shuffled_series:
        # The pace of shuffled rows is only their spread, which for a level grows with the split's length.
        before, after = (np.median(np.abs(rows.quantiles), axis=1) for rows in evidence.rows.values())
        size_follows = np.log(after / before) * np.sign(change) > np.log(MIN_SCALE_RATIO)
    rescaled = (
        unexplained & often & (np.abs(change) > limit) & size_follows & (spread_follows | movement.wanders)
    )
    if len(columns := np.flatnonzero(rescaled)):
        names = evidence.names(columns)
        details = [
            f"{name} (×{movement.pace_ratio[at]:.3g}, limit ×{np.exp(limit[at] * np.sign(change[at])):.2g}; "
            f"std {train.std[at]:.3g} in train, {val.std[at]:.3g} in val)"
            for name, at in zip(names, columns, strict=True)
        ]
        sheet.error(SCALE_CHANGE, f"The scale changes in val, as with new units: {listing(details)}.", names)
    for name, still, lively in (("val", val, movement.train_changes), ("train", train, movement.val_changes)):
        frozen = unexplained & (still.std == 0) & (lively > (0.9 if evidence.is_shuffled_series else 0.5))
        if names := evidence.names(np.flatnonzero(frozen)):
            observed = f"Constant in {name}, but changing on most rows of the other split: {listing(names)}."
            sheet.error(SCALE_CHANGE, observed, names)
        rescaled |= frozen
    drifting = unexplained & often & ~rescaled & spread_follows & (np.abs(change) > np.log(WARN_SCALE_RATIO))
    if len(columns := np.flatnonzero(drifting)):
        names = evidence.names(columns)
        details = [
            f"{name} (×{movement.pace_ratio[at]:.2g})" for name, at in zip(names, columns, strict=True)
        ]
        observed = f"The scale drifts in val (warning from {WARN_SCALE_RATIO:.0f}-fold): {listing(details)}."
        sheet.warn(DRIFT, observed, names)
    return rescaled


def _changes(evidence: Evidence, movement: Movement) -> zip:
    return zip((movement.train_changes, movement.val_changes), evidence.rows.values(), strict=True)


def _report_shifts(
    evidence: Evidence, movement: Movement, shift: NDArray, limit: float, sheet: Sheet
) -> None:
    train, val = evidence.totals.values()
    beyond = shift > limit
    natural = np.zeros_like(beyond)
    for at in np.flatnonzero(beyond).tolist():
        natural[at] = _moves_by_nature(evidence, movement, at)
    for record, probe, concerned, headline in (
        (sheet.error, MEAN_SHIFT, beyond & ~natural, "The mean shifts in val"),
        (
            sheet.warn,
            DRIFT,
            natural,
            "The mean drifts far in val, but as a price, a date or a burst of volume does",
        ),
        (sheet.warn, DRIFT, ~beyond & (shift > min(1.0, limit / 2)), "The mean drifts in val"),
    ):
        if len(columns := np.flatnonzero(concerned)):
            columns = columns[np.argsort(-shift[columns], kind="stable")]
            names = evidence.names(columns)
            details = [
                f"{name} ({f'{shift[at]:.1f}σ' if train.std[at] else 'constant in train'}, "
                f"{train.mean[at]:.4g} to {val.mean[at]:.4g})"
                for name, at in zip(names, columns, strict=True)
            ]
            record(
                probe, f"{headline} (limit {limit:g} train standard deviations): {listing(details)}.", names
            )


def _moves_by_nature(evidence: Evidence, movement: Movement, column: int) -> bool:
    """Whether train's standard deviation is no yardstick for this column."""
    train, val = evidence.rows.values()
    before, after = train.values[:, column], val.values[:, column]
    usual = train.quantiles[column, 3]
    is_rare_flag = (before == usual).mean() > 0.9
    comes_in_runs = movement.is_slow[column] and np.isin(after, before).all()
    if is_rare_flag and ((after == usual).mean() > 0.25 or comes_in_runs):
        return True
    changes = max(movement.train_changes[column], movement.val_changes[column])
    if (changes < 0.1 or evidence.is_shuffled_series) and is_date_part(train, val, column):
        return True
    if evidence.is_shuffled_series:
        return may_have_walked(train, val, column)
    if comes_in_bursts(train, val, column):
        return True
    # A fault is there from val's first row. A slow column starts where train left it, and walks away.
    jump = boundary_jump(train, val, column)
    shift = abs(evidence.totals["val"].mean[column] - evidence.totals["train"].mean[column])
    if movement.walks[column]:
        return jump < max(shift / 2, 1.25 * largest_move(train, val, column))
    return bool((movement.wanders[column] or movement.is_slow[column]) and jump < shift / 2)


def _report_new_levels(evidence: Evidence, sheet: Sheet) -> None:
    train, val = (split.features for split in evidence.splits.values())
    shares = {}
    for at in evidence.text_columns:
        unseen = ~np.isin(val[:, at], train[:, at]) & ~np.isnan(val[:, at])
        if unseen.mean() > 0.25:
            shares[evidence.fold.feature_names[at]] = unseen.mean()
    if shares:
        details = [f"{name} ({share:.0%} of rows)" for name, share in shares.items()]
        sheet.warn(
            DRIFT, f"Val has text that train never saw (warning from 25%): {listing(details)}.", list(shares)
        )


CHECK = Check(
    "F5_train_val_drift",
    "Each feature keeps its level, its units and its place from train to val.",
    (MEAN_SHIFT, SCALE_CHANGE, COLUMNS_SWAPPED, DRIFT),
    examine,
)
