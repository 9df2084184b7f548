"""A captured fold in memory. It may be faulty: judging it is the job of the forensic checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.settings.dataset import Features

SPLITS = ("train", "val", "test")
OPTIONAL_COLUMNS = ("timestamp", "label_timestamp", "label_end", "trade_return", "weight")
INDEX_COLUMNS = ("timestamp", "label_timestamp", "label_end")
RESERVED_COLUMNS = ("split", "label", *OPTIONAL_COLUMNS)
GAP_WITHOUT_LABEL_END = 48
"""Rows left out before a cut when the labels' reach is unknown: half a day of 15-minute bars."""
LABEL_NOTE = "The label "
"""How each note on the label's classes begins."""

ClassName = str | float
Library = Literal["lightgbm", "xgboost", "catboost"]


@dataclass(frozen=True, eq=False)
class Split:
    """One split's rows, in the table's order. An optional column that the table lacks is None.

    The three index columns share a type: `datetime64[ns]` in UTC, or numbers.
    """

    features: NDArray[np.float32]
    """Rows × features, column-major. NaN is missing."""
    label: NDArray[np.float64]
    timestamp: NDArray | None = None
    label_timestamp: NDArray | None = None
    label_end: NDArray | None = None
    trade_return: NDArray[np.float64] | None = None
    weight: NDArray[np.float64] | None = None
    float64_features: NDArray[np.void] | None = None
    """A record for each row: the features of a LightGBM capture whose distinct values float32 would merge."""
    crypto: NDArray[np.int32] | None = None
    """Each row's position in `Fold.cryptos`. None unless the table names two or more cryptos."""
    original_class: NDArray[np.int32] | None = None
    """Each row's position in `Fold.classes`, or −1 for no label."""

    def __len__(self) -> int:
        return len(self.label)

    def take(self, rows: NDArray | slice) -> "Split":
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        taken = {name: values[rows] for name, values in columns.items() if values is not None}
        return Split(**{**taken, "features": np.asfortranarray(taken["features"])})

    @property
    def float64_columns(self) -> dict[str, NDArray[np.float64]]:
        records: Any = self.float64_features
        return {} if records is None else {name: records[name] for name in records.dtype.names}


def as_records(columns: Mapping[str, NDArray]) -> NDArray[np.void]:
    """One or more columns as `Split.float64_features`."""
    return np.rec.fromarrays(list(columns.values()), dtype=[(name, np.float64) for name in columns]).view(
        np.ndarray
    )


@dataclass(frozen=True)
class Trial:
    """One call to the user's training library."""

    library: Library
    params: Mapping[str, Any]
    rounds: int
    patience: int | None = None
    valid_sets: tuple[str, ...] = ("val",)
    """In the order given: `train`, `val`, `train_copy` (the train rows as a set of their own) or `other`."""
    best_round: int | None = None
    """Counted from 1, for every library. None when the fit did not stop early, or failed."""
    best_score: float | None = None
    """At the best round: LightGBM's first metric on val, or the metric that XGBoost stops on."""
    stopping: Mapping[str, Any] = field(default_factory=dict)
    """The early-stopping callback's further arguments, such as `min_delta`."""
    class_weight: str | None = None
    """The estimator's `class_weight`, which reaches the library as row weights."""
    buy_is_class_zero: bool = False
    """The estimator sorted text labels, and so took NOT_BUY for the positive class."""
    class_numbers: Mapping[str, float] = field(default_factory=dict)
    """The number that the library was given for each of the label's classes."""
    built_in_metrics: tuple[str, ...] = ()
    """Under a custom objective, the library's own metrics that could stop the fit."""
    outside_unit_share: float | None = None
    """Under a custom objective, the share of the model's outputs on val that lie outside 0 to 1."""
    minimised_metric: str | None = None
    """The name of a custom metric that XGBoost stopped on, if it took lower for better."""
    ordinal_features: tuple[str, ...] = ()
    """Categories that LightGBM read as the numbers of their levels, as it does ordered ones."""
    unrecorded: tuple[str, ...] = ()
    """What shaped the fit but cannot be stored, such as a custom objective."""


@dataclass(frozen=True, eq=False)
class Fold:
    feature_names: tuple[str, ...]
    train: Split
    val: Split
    test: Split | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Levels of each text feature. Its column holds positions in this tuple."""
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()
    """What was assumed while reading, for the user to see."""
    cryptos: tuple[str, ...] = ()
    """The sorted names of a pooled fold's cryptos."""
    crypto_feature: str | None = None
    """The feature that they were read from, if it was one."""
    classes: tuple[str, ...] = ()
    """The label's own classes, where `label` has lost them. A file keeps them, so BUY can be named later."""
    buy_class: str | None = None
    """The one among `classes` that the user named as BUY."""
    feature_settings: Features | None = None
    """How cvn made the features from candles, where it added context or left some out. It holds no path."""

    @property
    def splits(self) -> dict[str, Split]:
        return {name: split for name in SPLITS if (split := getattr(self, name)) is not None}


def first_of_last(moments: NDArray, fraction: float) -> Any:
    """The moment at which the last `fraction` of the rows begins."""
    position = min(round(len(moments) * (1 - fraction)), len(moments) - 1)
    return np.partition(moments, position)[position]


def moments_of(rows: int, timestamp: NDArray | None, crypto: NDArray | None) -> NDArray:
    """What rows are cut by: their times, or else their positions.

    Where cryptos are stacked, a position is counted back from its crypto's last row. Otherwise a cut would
    part one crypto from another, and not the past from the future.
    """
    if timestamp is not None:
        return timestamp
    if crypto is not None:
        ends = np.append(np.flatnonzero(np.diff(crypto)) + 1, rows)
        if len(ends) == len(np.unique(crypto)):
            return np.arange(rows) - np.repeat(ends, np.diff(ends, prepend=0))
    return np.arange(rows)


def with_test_split(fold: Fold) -> Fold:
    """The fold itself if it has test rows. Otherwise the later half of val becomes test, purged."""
    if fold.test is not None and len(fold.test):
        return fold
    val, test, left_out = _cut_in_two(fold.val, 0.5, "val", "test")
    note = f"The fold has no test rows, so the later half of val ({len(test):,} rows) serves as test."
    return replace(fold, val=val, test=test, notes=(*fold.notes, f"{note} {left_out}"))


def with_val_split(fold: Fold, fraction: float) -> Fold:
    """The fold itself if it has val rows. Otherwise the last `fraction` of train becomes val, purged."""
    if len(fold.val):
        return fold
    train, val, left_out = _cut_in_two(fold.train, fraction, "train", "val")
    note = f"The fit had no validation set, so the last {len(val):,} of its rows serve as val."
    return replace(fold, train=train, val=val, notes=(*fold.notes, f"{note} {left_out}"))


def _cut_in_two(rows: Split, fraction: float, name: str, later: str) -> tuple[Split, Split, str]:
    """The earlier rows, the last `fraction`, and a sentence on those that are left out between them."""
    moments = moments_of(len(rows), rows.timestamp if _tells_time(rows) else None, rows.crypto)
    cut = first_of_last(moments, fraction)
    earlier = np.flatnonzero(moments < cut)
    if rows.timestamp is not None and rows.label_end is not None:
        kept = earlier[rows.label_end[earlier] < cut]
        why = f"their labels reach into {later}"
    else:
        steps = np.unique(moments[earlier])
        gap = min(GAP_WITHOUT_LABEL_END, len(steps) // 4)
        kept = earlier[moments[earlier] < steps[-gap]] if gap else earlier
        why = "without timestamp and label_end the labels' reach is unknown"
    if not len(kept):
        raise InputError(
            f"the fold has no {later} rows, and its {len(rows):,} {name} rows cannot be cut in two"
        )
    left_out = f"The {len(earlier) - len(kept):,} rows before it are left out, because {why}."
    return rows.take(kept), rows.take(np.flatnonzero(moments >= cut)), left_out


def _tells_time(split: Split) -> bool:
    """Numbers that never repeat among several cryptos only count the table's rows."""
    if split.timestamp is None or split.timestamp.dtype.kind == "M":
        return split.timestamp is not None
    is_rising = bool((np.diff(split.timestamp) > 0).all())
    return split.crypto is None or split.label_end is not None or not is_rising
