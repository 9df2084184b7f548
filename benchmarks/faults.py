"""Faults to plant in a healthy fold, each at several strengths, with the findings that count as right."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.planting import (
    BOTH,
    CANDLE_FEATURES,
    Fault,
    Planted,
    any_column,
    at_rows,
    joined_splits,
    later_return,
    slower_feature,
    some_rows,
    with_added,
    with_changed,
    with_edited,
)
from benchmarks.sample_folds import Sample
from cvn_assets.dataset.fold import Fold, Split

FAULTS: dict[str, Fault] = {}


def fault(name: str, codes: str, *strengths: Any, blocks: bool = True, faint: tuple = ()) -> Callable:
    def register(plant: Callable) -> Callable:
        FAULTS[plant.__name__] = Fault(name, tuple(codes.split()), strengths, plant, blocks, faint)
        return plant

    return register


@fault("Label index shifted (rows)", "label_index_mismatch", 10, 1)
def shifted_index(sample: Sample, rows: int, random: Generator) -> Planted:
    return with_changed(sample.fold, BOTH, label_timestamp=lambda split: np.roll(split.timestamp, rows)), []


@fault("Labels late (rows)", "labels_late", 50, 5, 2, 1)
def late_labels(sample: Sample, rows: int, random: Generator) -> Planted:
    return with_changed(sample.fold, BOTH, label=lambda split: np.roll(split.label, rows)), []


@fault("Labels late by a row in one split", "labels_late", *BOTH)
def late_in_one_split(sample: Sample, where: str, random: Generator) -> Planted:
    return with_changed(sample.fold, [where], label=lambda split: np.roll(split.label, 1)), []


@fault("Splits overlap (rows)", "splits_overlap", 200, 10, 1)
def overlap(sample: Sample, rows: int, random: Generator) -> Planted:
    fold = sample.fold
    return replace(fold, train=joined_splits(fold.train, fold.val.take(slice(rows)))), []


@fault("Labels reach into val (rows)", "label_reaches_next_split", 16, 1)
def reaching_labels(sample: Sample, rows: int, random: Generator) -> Planted:
    ends = sample.fold.train.label_end.copy()
    ends[-rows:] = sample.fold.val.timestamp[0]
    return with_changed(sample.fold, ["train"], label_end=lambda split: ends), []


@fault("Val rows copied from train (share)", "val_rows_copied", 0.1, 0.02, 0.01, faint=(0.004, 0.001))
def copied_rows(sample: Sample, share: float, random: Generator) -> Planted:
    fold = sample.fold
    targets = some_rows(fold.val, share, random)
    sources = fold.train.take(random.choice(len(fold.train), targets.sum(), replace=False))
    val = fold.val.take(np.arange(len(fold.val)))
    val.features[targets], val.label[targets] = sources.features, sources.label
    return replace(fold, val=val), []


@fault("Labels inverted in one split", "labels_inverted_or_shuffled", *BOTH)
def inverted_labels(sample: Sample, where: str, random: Generator) -> Planted:
    return with_changed(sample.fold, [where], label=lambda split: 1 - split.label), []


def _shuffled(sample: Sample, where: str, share: float, random: Generator) -> Planted:
    labels = sample.fold.splits[where].label.copy()
    chosen = some_rows(sample.fold.splits[where], share, random)
    labels[chosen] = random.permutation(labels[chosen])
    return with_changed(sample.fold, [where], label=lambda split: labels), []


@fault("Train labels shuffled (share)", "labels_inverted_or_shuffled", 1.0, 0.7, faint=(0.5, 0.3))
def shuffled_train(sample: Sample, share: float, random: Generator) -> Planted:
    return _shuffled(sample, "train", share, random)


@fault("Val labels shuffled (share)", "labels_inverted_or_shuffled", 1.0, 0.7, faint=(0.5, 0.3))
def shuffled_val(sample: Sample, share: float, random: Generator) -> Planted:
    return _shuffled(sample, "val", share, random)


@fault("A third label value (share)", "label_not_binary", 0.2, 0.0001)
def third_label(sample: Sample, share: float, random: Generator) -> Planted:
    return with_changed(
        sample.fold, ["train"], label=lambda s: np.where(some_rows(s, share, random), 2, s.label)
    ), []


@fault("A split with one class", "buy_rate", *BOTH)
def one_class(sample: Sample, where: str, random: Generator) -> Planted:
    return with_changed(sample.fold, [where], label=lambda split: 0 * split.label), []


@fault("Bad weights", "row_weights", "all zero", "one missing", "one negative")
def bad_weights(sample: Sample, kind: str, random: Generator) -> Planted:
    share, value = {"all zero": (1, 0.0), "one missing": (0, np.nan), "one negative": (0, -1.0)}[kind]
    return with_changed(
        sample.fold, BOTH, weight=lambda s: np.where(some_rows(s, share, random), value, 1)
    ), ["weight"]


def _blanked(fold: Fold, where: Sequence[str], share: float, value: float, random: Generator) -> Planted:
    column = any_column(fold, random)
    return with_edited(
        fold, where, column, lambda values, s: np.where(some_rows(s, share, random), value, values)
    )


@fault("A column mostly missing (share)", "missing_values", 1.0, 0.7, 0.51)
def mostly_missing(sample: Sample, share: float, random: Generator) -> Planted:
    return _blanked(sample.fold, BOTH, share, np.nan, random)


@fault("A column missing in val only (share)", "missing_values", 1.0, 0.45, 0.3, faint=(0.2,))
def missing_in_val(sample: Sample, share: float, random: Generator) -> Planted:
    return _blanked(sample.fold, ["val"], share, np.nan, random)


@fault("Infinite values (share)", "infinite_values", 0.05, 0.0001)
def infinite(sample: Sample, share: float, random: Generator) -> Planted:
    return _blanked(sample.fold, ["train"], share, np.inf, random)


@fault(
    "Missing on BUY rows only (share of them)",
    "missingness_leak missing_values",
    1.0,
    0.5,
    0.15,
    faint=(0.1, 0.05),
)
def telling_gaps(sample: Sample, share: float, random: Generator) -> Planted:
    def blank(values: NDArray, split: Split) -> NDArray:
        return np.where(some_rows(split, share, random) & (split.label == 1), np.nan, values)

    return with_edited(sample.fold, BOTH, any_column(sample.fold, random), blank)


@fault("The label plus noise (σ)", "label_copy future_leak", 0.0, 0.2, 0.5, 1.0, faint=(1.5,))
def label_copy(sample: Sample, noise: float, random: Generator) -> Planted:
    return with_added(sample.fold, planted=lambda split: split.label + random.normal(0, noise, len(split)))


@fault("A future return, through exp (bars ahead)", "label_copy future_leak", 1, 4, 16, 48, faint=(96,))
def future_return(sample: Sample, bars: int, random: Generator) -> Planted:
    return with_added(sample.fold, planted=at_rows(np.exp(-later_return(sample, bars))))


@fault("A 4-bar future return plus noise (σ)", "label_copy future_leak", 0.25, 0.5, 1.0, faint=(1.5, 2.5))
def noisy_future_return(sample: Sample, noise: float, random: Generator) -> Planted:
    gain = later_return(sample, 4)
    return with_added(sample.fold, planted=at_rows(gain + random.normal(0, noise, len(gain))))


@fault(
    "A future return as the difference of two columns (σ of their noise)",
    "combined_leak",
    3,
    10,
    100,
    faint=(1000,),
)
def difference_leak(sample: Sample, noise: float, random: Generator) -> Planted:
    gain = later_return(sample, 4)
    mask = pd.Series(random.normal(0, noise, len(gain)), gain.index)
    return with_added(sample.fold, masked=at_rows(gain + mask), mask=at_rows(mask))


@fault("A future return in one split only", "label_copy future_leak", *BOTH)
def leak_in_one_split(sample: Sample, where: str, random: Generator) -> Planted:
    leak, leaking = at_rows(later_return(sample, 4)), sample.fold.splits[where]
    return with_added(sample.fold, planted=lambda s: leak(s) if s is leaking else random.normal(size=len(s)))


@fault("A mean shifted in val (train σ)", "mean_shift", 20, 8, 5, 4, faint=(3.2,))
def shifted_mean(sample: Sample, sigmas: float, random: Generator) -> Planted:
    column = any_column(sample.fold, random)
    train = sample.fold.train.features[:, column]
    target = np.nanmean(train) + sigmas * np.nanstd(train)
    return with_edited(
        sample.fold, ["val"], column, lambda values, split: values - np.nanmean(values) + target
    )


@fault(
    "New units on a zero-mean column (factor)",
    "scale_change mean_shift",
    1000,
    100,
    0.01,
    10,
    0.1,
    faint=(5, 3),
)
def new_units(sample: Sample, factor: float, random: Generator) -> Planted:
    change = at_rows(sample.candles["close"].pct_change(int(random.choice([1, 2, 8]))))
    return with_added(sample.fold, planted=lambda s: change(s) * (factor if s is sample.fold.val else 1))


@fault("Columns swapped in val", "columns_swapped mean_shift scale_change", "a random pair")
def swapped_columns(sample: Sample, kind: str, random: Generator) -> Planted:
    return with_edited(
        sample.fold, ["val"], any_column(sample.fold, random, 2), lambda pair, split: pair[:, ::-1]
    )


@fault("The label as the XOR of two columns (share of rows flipped)", "tree_leak combined_leak", 0.0, 0.05)
def interaction_leak(sample: Sample, flipped: float, random: Generator) -> Planted:
    keys = {len(split): random.random(len(split)) < 0.4 for split in sample.fold.splits.values()}
    return with_added(
        sample.fold,
        key=lambda split: keys[len(split)],
        cipher=lambda split: keys[len(split)] ^ (split.label == 1) ^ (random.random(len(split)) < flipped),
    )


@fault(
    "The label in a column's magnitude (noise σ)", "tree_leak future_leak label_copy", 0.1, 0.4, faint=(0.7,)
)
def folded_leak(sample: Sample, noise: float, random: Generator) -> Planted:
    def folded(split: Split) -> NDArray:
        return split.label * random.choice([-1, 1], len(split)) + random.normal(0, noise, len(split))

    return with_added(sample.fold, planted=folded)


@fault("A candle of 4 bars joined at its open", "slower_candle_leak", *CANDLE_FEATURES)
def slow_candle(sample: Sample, kind: str, random: Generator) -> Planted:
    return with_added(sample.fold, planted=at_rows(slower_feature(sample.candles, kind, 4)))


@fault("Labels early (rows)", "labels_early", 3, 1, blocks=False)
def early_labels(sample: Sample, rows: int, random: Generator) -> Planted:
    return late_labels(sample, -rows, random)


@fault("A mean that drifts under the limit (train σ)", "drift", 2.5, 1.5, blocks=False)
def mild_drift(sample: Sample, sigmas: float, random: Generator) -> Planted:
    return shifted_mean(sample, sigmas, random)


@fault("A useless column", "constant_or_duplicate_columns", "constant", "duplicate", blocks=False)
def useless_column(sample: Sample, kind: str, random: Generator) -> Planted:
    return with_added(
        sample.fold, planted=lambda s: np.ones(len(s)) if kind == "constant" else s.features[:, 0]
    )
