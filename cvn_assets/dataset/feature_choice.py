"""`features.keep` and `features.drop`, and which columns come from outside a crypto's own bars."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from cvn_assets.dataset.features import are_built_in
from cvn_assets.dataset.fold import Fold, Split, as_records
from cvn_assets.errors import InputError
from cvn_assets.settings.dataset import Features
from cvn_assets.settings.durations import duration, duration_name

_CLOCK_WORDS = re.compile("hour|minute|clock")


def chosen_names(names: Sequence[str], features: Features, notes: list[str] | None = None) -> list[str]:
    """Those that `keep` matches, if it is set, and `drop` does not. `notes` gains the idle patterns."""
    idle = [
        f"features.{key}: {pattern!r} matches no feature.{_near(pattern, names)}"
        for key, patterns in (("keep", features.keep), ("drop", features.drop))
        for pattern in patterns
        if not any(_matches(name, [pattern]) for name in names)
    ]
    chosen = [
        name for name in names if _matches(name, features.keep or ["*"]) and not _matches(name, features.drop)
    ]
    if not chosen:
        raise InputError(" ".join(["features.keep and features.drop leave no feature.", *idle]))
    if notes is not None:
        notes += idle
    return chosen


def _matches(name: str, patterns: Iterable[str]) -> bool:
    # A name such as `bb[20]` is no pattern for itself.
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _near(pattern: str, names: Sequence[str]) -> str:
    stem = _CLOCK_WORDS.sub("time_of_day", re.sub(r"[*?]", "", pattern).lower())
    near = [name for name in names if stem in name.lower()][:3] or get_close_matches(stem, names, cutoff=0.5)
    return f" Near it: {', '.join(near)}." if near else f" The first are {', '.join(names[:3])}."


def with_chosen_features(fold: Fold, features: Features, notes: list[str] | None = None) -> Fold:
    """A fold that was read from a file, with only the columns that `keep` and `drop` leave."""
    names = chosen_names(fold.feature_names, features, notes)
    if len(names) == len(fold.feature_names):
        return fold
    positions = [fold.feature_names.index(name) for name in names]

    def narrowed(split: Split) -> Split:
        precise = {name: values for name, values in split.float64_columns.items() if name in names}
        return replace(
            split,
            features=np.asfortranarray(split.features[:, positions]),
            float64_features=as_records(precise) if precise else None,
        )

    # What is left may be too little to know the built-in features by.
    is_built_in = are_built_in(fold.feature_names)
    return replace(
        fold,
        feature_names=tuple(names),
        train=narrowed(fold.train),
        val=narrowed(fold.val),
        test=None if fold.test is None else narrowed(fold.test),
        categories={name: levels for name, levels in fold.categories.items() if name in names},
        # They were fits on other columns.
        trials=(),
        feature_settings=fold.feature_settings or (without_paths(features) if is_built_in else None),
    )


def without_paths(features: Features) -> Features:
    """What may be stored in a fold or a model: it names no code to run, and no file of the user's."""
    return features.changed(extra=None, series=dict.fromkeys(features.series, ""))


def timeframes_of(features: Features) -> dict[str, pd.Timedelta]:
    """By the name that their columns carry."""
    lengths = sorted(pd.Timedelta(duration(text)) for text in features.timeframes)
    return {duration_name(length): length for length in lengths}


def sources_of(features: Features) -> list[str]:
    return [*features.market, *timeframes_of(features), *features.series]


def columns_of(source: str, names: Iterable[str]) -> list[str]:
    """Those that come from one other crypto, timeframe or series."""
    return [name for name in names if name.startswith(f"{source}.")]


def context_columns(features: Features | None, names: Sequence[str]) -> list[str]:
    """Those in which NaN says only that nothing was known yet."""
    return [name for source in sources_of(features or Features()) for name in columns_of(source, names)]
