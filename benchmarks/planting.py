"""What a fault is, and the edits to a fold from which faults are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.sample_folds import Sample
from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.forensics.results import InvariantVerdict

Planted = tuple[Fold, list[str]]
"""The broken fold, and the columns that a finding must name."""
BOTH = ("train", "val")


@dataclass(frozen=True)
class Fault:
    name: str
    codes: tuple[str, ...]
    strengths: tuple[Any, ...]
    """Strongest first."""
    plant: Callable[[Sample, Any, Generator], Planted]
    blocks: bool = True
    faint: tuple[Any, ...] = ()
    """Weaker still, to find where detection ends."""

    def is_found(self, verdict: InvariantVerdict, columns: Sequence[str]) -> bool:
        """Blocked, or only warned of, as it should be, under one of its codes and naming its columns."""
        if (verdict.status == "DIVERGENCE_LOCATED") != self.blocks:
            return False
        severity = "ERROR" if self.blocks else "WARN"
        right = [
            found for found in verdict.findings if found.severity == severity and found.code in self.codes
        ]
        return bool(right) and set(columns) <= {column for found in right for column in found.columns}


def with_changed(fold: Fold, where: Sequence[str], **changes: Callable[[Split], NDArray]) -> Fold:
    splits = {name: fold.splits[name] for name in where}
    return replace(
        fold,
        **{
            name: replace(split, **{column: change(split) for column, change in changes.items()})
            for name, split in splits.items()
        },
    )


def with_added(fold: Fold, **columns: Callable[[Split], NDArray]) -> Planted:
    def widened(split: Split) -> NDArray:
        added = [column(split) for column in columns.values()]
        return np.asfortranarray(np.column_stack([split.features, *added]), np.float32)

    return replace(
        with_changed(fold, BOTH, features=widened), feature_names=(*fold.feature_names, *columns)
    ), [*columns]


def with_edited(
    fold: Fold, where: Sequence[str], columns: Any, edit: Callable[[NDArray, Split], NDArray]
) -> Planted:
    def edited(split: Split) -> NDArray:
        features = split.features.copy(order="F")
        features[:, columns] = edit(features[:, columns], split)
        return features

    return with_changed(fold, where, features=edited), [
        fold.feature_names[at] for at in np.atleast_1d(columns)
    ]


def any_column(fold: Fold, random: Generator, count: int | None = None) -> Any:
    varied = [at for at, values in enumerate(fold.val.features.T) if len(np.unique(values[:500])) > 40]
    return random.choice(varied, count, replace=False)


def at_rows(series: pd.Series) -> Callable[[Split], NDArray]:
    return lambda split: series.reindex(pd.to_datetime(split.timestamp, utc=True)).to_numpy()


def later_return(sample: Sample, bars: int) -> pd.Series:
    gain = np.log(sample.candles["close"]).diff(bars).shift(-bars)
    return gain / gain.std()


def _rsi(close: pd.Series) -> pd.Series:
    change = close.diff()
    return change.clip(lower=0).ewm(alpha=1 / 14).mean() / change.abs().ewm(alpha=1 / 14).mean()


CANDLE_FEATURES: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "return": lambda slow: slow["close"].pct_change(),
    "green": lambda slow: (slow["close"] > slow["open"]).astype(float),
    "rsi": lambda slow: _rsi(slow["close"]),
    "close": lambda slow: slow["close"],
    "high": lambda slow: slow["high"],
    "ema": lambda slow: slow["close"].ewm(span=10).mean(),
    "close / close": lambda slow: slow["close"],
    "low / close": lambda slow: slow["low"],
    "range": lambda slow: (slow["high"] - slow["low"]) / slow["close"],
    "volume": lambda slow: slow["volume"],
}
"""Those that end in "/ close" are divided by each bar's own close once they are joined."""


def slower_feature(candles: pd.DataFrame, kind: str, bars: int, phase: int = 0, delay: int = 0) -> pd.Series:
    """A feature of candles that span so many `bars`, joined `delay` bars after each one's open."""
    step = candles.index[1] - candles.index[0]
    parts = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    slow = candles.resample(bars * step, offset=phase * step).agg(parts)
    joined = CANDLE_FEATURES[kind](slow).reindex(candles.index, method="ffill").shift(delay)
    return joined / candles["close"] if kind.endswith("/ close") else joined


def some_rows(split: Split, share: float, random: Generator) -> NDArray[np.bool_]:
    return random.permutation(len(split)) < max(1, share * len(split))


def joined_splits(first: Split, second: Split) -> Split:
    parts = {
        column.name: [getattr(split, column.name) for split in (first, second)] for column in fields(first)
    }
    joined = Split(**{name: np.concatenate(pair) for name, pair in parts.items() if pair[0] is not None})
    return joined.take(slice(None))
