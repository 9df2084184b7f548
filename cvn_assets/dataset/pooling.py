"""One fold from several cryptos' folds, in which no crypto's rows reach into another's later split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import OPTIONAL_COLUMNS, SPLITS, Fold, Split
from cvn_assets.errors import InputError


def pool_folds(folds: Mapping[str, Fold]) -> Fold:
    """Stack the folds, which are given by crypto. Cryptos move together, so one's future is all of theirs."""
    _require_poolable(folds)
    names = next(iter(folds.values())).feature_names
    cryptos = sorted({name for crypto, fold in folds.items() for name in fold.cryptos or [crypto]})
    levels = {
        name: tuple(sorted({level for fold in folds.values() for level in fold.categories[name]}))
        for name in next(iter(folds.values())).categories
    }
    members = [_in_common_terms(fold, crypto, names, levels, cryptos) for crypto, fold in folds.items()]
    rows = sum(len(split) for member in members for split in member.values())
    for earlier, later in pairwise(SPLITS):
        if starts := [_times(member[later]).min() for member in members if later in member]:
            for member in members:
                member[earlier] = _ending_before(member[earlier], member.get(later), min(starts))
    splits = {name: _stacked([member[name] for member in members if name in member]) for name in SPLITS}
    train, val = splits["train"], splits["val"]
    if not train or not val:
        raise InputError(
            "the cryptos' folds cover such different dates that no rows are left to pool; "
            "give every crypto's fold the same val and test periods"
        )
    left_out = rows - sum(len(split) for split in splits.values() if split)
    note = (
        f"{left_out:,} rows are left out of the pool, as they reach into another crypto's val or test period."
    )
    return Fold(
        names,
        train,
        val,
        splits["test"],
        categories=levels,
        notes=(note,) if left_out else (),
        cryptos=tuple(cryptos) if len(cryptos) > 1 else (),
        feature_settings=next(iter(folds.values())).feature_settings,
    )


def _require_poolable(folds: Mapping[str, Fold]) -> None:
    first_crypto, first = next(iter(folds.items()))
    for crypto, fold in folds.items():
        if any(
            split.timestamp is None or split.timestamp.dtype.kind != "M" for split in fold.splits.values()
        ):
            raise InputError(
                f"the rows of {crypto} have no times, so pooling could train on another crypto's test period;"
                " give the folds a timestamp column"
            )
        unlike = {*fold.feature_names} ^ {*first.feature_names} or {*fold.categories} ^ {*first.categories}
        if unlike:
            raise InputError(
                f"{crypto} and {first_crypto} cannot be pooled, as their feature {min(unlike)!r} differs;"
                " give every crypto the same features, or list it under features.drop"
            )
        if (fold.train.weight is None) != (first.train.weight is None):
            raise InputError(f"{crypto} and {first_crypto} cannot be pooled, as only one has row weights")


def _in_common_terms(
    fold: Fold, crypto: str, names: Sequence[str], levels: Mapping[str, Sequence[str]], cryptos: Sequence[str]
) -> dict[str, Split]:
    """The fold's splits, with the pool's order of columns and its codes for text and for cryptos."""
    order = [fold.feature_names.index(name) for name in names]
    own = np.array([cryptos.index(name) for name in fold.cryptos or [crypto]], np.int32)
    splits = {}
    for name, split in fold.splits.items():
        features = split.features[:, order]
        for column, texts in fold.categories.items():
            codes = features[:, names.index(column)]
            recoded = np.array([levels[column].index(text) for text in texts])
            codes[codes >= 0] = recoded[codes[codes >= 0].astype(int)]
        of_rows = own[np.zeros(len(split), int) if split.crypto is None else split.crypto]
        splits[name] = replace(split, features=features, crypto=of_rows if len(cryptos) > 1 else None)
    return splits


def _ending_before(split: Split, own_next: Split | None, start: np.datetime64) -> Split:
    times = _times(split)
    if split.label_end is not None:
        keep = split.label_end < start
    else:
        # The labels' reach is unknown, so the gap that the fold leaves before its own next split is kept.
        keep = times + (_times(own_next).min() - times.max()) <= start if own_next else times < start
    # What overlaps within a fold is for the checks to judge. Only the other cryptos' dates cut rows.
    is_own_start = own_next is not None and _times(own_next).min() == start
    return split if is_own_start else split.take(np.flatnonzero(keep))


def _stacked(splits: list[Split]) -> Split | None:
    if not splits:
        return None
    columns = {
        name: np.concatenate([vars(split)[name] for split in splits])
        for name in ("label", "crypto", *OPTIONAL_COLUMNS)
        if all(vars(split)[name] is not None for split in splits)
    }
    features = np.empty((len(columns["label"]), splits[0].features.shape[1]), np.float32, order="F")
    return Split(np.concatenate([split.features for split in splits], out=features), **columns)


def _times(split: Split) -> NDArray:
    assert split.timestamp is not None
    return split.timestamp
