"""Healthy folds as different people would build them, for the forensic benchmarks and tests."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from cvn_assets.dataset.features import build_features
from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.dataset.history import History
from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.dataset.walk_forward import plan_windows
from cvn_assets.market.candles import read_candles
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Label


@dataclass(frozen=True, eq=False)
class Sample:
    fold: Fold
    candles: pd.DataFrame


def data_folder() -> Path:
    if not os.environ.get("CVN_TEST_DATA"):
        sys.exit("set CVN_TEST_DATA to the folder that holds candles/ and tabular/")
    return Path(os.environ["CVN_TEST_DATA"])


def real_candles(timeframe: str) -> dict[str, pd.DataFrame]:
    return _candles_in(data_folder() / "candles" / timeframe)


def universe() -> dict[str, pd.DataFrame]:
    """Coins on which no limit was set, without those that were listed late."""
    coins = _candles_in(data_folder() / "universe")
    first = min(candles.index[0] for candles in coins.values())
    return {name: candles for name, candles in coins.items() if candles.index[0] == first}


def _candles_in(folder: Path) -> dict[str, pd.DataFrame]:
    return {path.stem: read_candles(path) for path in sorted(folder.glob("*.feather"))}


def levels(candles: pd.DataFrame) -> pd.DataFrame:
    """Raw prices, volume and their moving averages, none of them scale-free."""
    close, volume = candles["close"], candles["volume"]
    columns = dict(candles.items())
    for bars in (10, 50, 200):
        columns[f"sma_{bars}"] = close.rolling(bars).mean()
        columns[f"ema_{bars}"] = close.ewm(span=bars).mean()
        columns[f"highest_{bars}"] = candles["high"].rolling(bars).max()
        columns[f"volume_mean_{bars}"] = volume.rolling(bars).mean()
    columns["upper_band"] = close.rolling(20).mean() + 2 * close.rolling(20).std()
    columns["lower_band"] = close.rolling(20).mean() - 2 * close.rolling(20).std()
    columns["vwap"] = (close * volume).cumsum() / volume.cumsum()
    columns["obv"] = (np.sign(close.diff()) * volume).cumsum()
    columns["previous_day_close"] = close.resample("1D").last().shift().reindex(close.index, method="ffill")
    for part in ("hour", "day_of_week", "day", "month"):
        columns[part] = getattr(candles.index, part)
    return pd.DataFrame(columns)


def indicators(candles: pd.DataFrame) -> pd.DataFrame:
    """Textbook indicators, with no correction for volatility."""
    high, low, close, volume = (candles[name] for name in ("high", "low", "close", "volume"))
    change = close.pct_change()
    columns = {f"change_{bars}": close.pct_change(bars) for bars in (1, 3, 12, 48)}
    for bars in (7, 14, 50):
        lowest, highest = low.rolling(bars).min(), high.rolling(bars).max()
        gain, move = (part.ewm(alpha=1 / bars).mean() for part in (change.clip(lower=0), change.abs()))
        columns[f"rsi_{bars}"] = 100 * gain / move
        columns[f"williams_{bars}"] = -100 * (highest - close) / (highest - lowest)
        columns[f"std_{bars}"] = change.rolling(bars).std()
        columns[f"atr_{bars}"] = (high - low).rolling(bars).mean()
        columns[f"z_{bars}"] = (close - close.rolling(bars).mean()) / close.rolling(bars).std()
        columns[f"volume_ratio_{bars}"] = volume / volume.rolling(bars).mean()
    columns["macd"] = close.ewm(span=12).mean() - close.ewm(span=26).mean()
    columns["macd_signal"] = columns["macd"].ewm(span=9).mean()
    columns["log_volume"] = np.log1p(volume)
    columns["bar_range"] = (high - low) / close
    columns["golden_cross"] = close.rolling(50).mean() > close.rolling(200).mean()
    columns["oversold"] = columns["rsi_14"] < 25
    columns["hour"] = candles.index.hour
    return pd.DataFrame(columns).astype(float).replace([np.inf, -np.inf], np.nan)


def handful(candles: pd.DataFrame) -> pd.DataFrame:
    return indicators(candles)[["change_3", "rsi_14", "std_14", "volume_ratio_14", "hour"]]


FEATURE_SETS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "built-in": build_features,
    "indicators": indicators,
    "levels": levels,
    "handful": handful,
}


def barrier(candles: pd.DataFrame, horizon: int) -> pd.DataFrame:
    return triple_barrier(candles, Label(horizon_bars=horizon))


def direction(candles: pd.DataFrame, horizon: int, hurdle: float = 0.0) -> pd.DataFrame:
    gain = candles["close"].shift(-horizon) / candles["close"] - 1
    ends = candles.index.to_series().shift(-horizon)
    return pd.DataFrame(
        {"label": (gain > hurdle).astype(float), "label_end": ends, "trade_return": gain}
    ).dropna()


def fixed_hurdle(candles: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """BUY on a gain of a fixed size, which is common in a lively month and rare in a quiet one."""
    return direction(candles, horizon, candles["close"].pct_change(horizon).quantile(0.88))


LABELS = {"barrier": barrier, "direction": direction, "fixed hurdle": fixed_hurdle}


def samples(
    candles: pd.DataFrame, features: str = "built-in", label: str = "barrier", horizon: int = 4
) -> Iterator[Sample]:
    """The five walk-forward folds, without their test rows."""
    table, labels = FEATURE_SETS[features](candles), LABELS[label](candles, horizon)
    history = History.of(candles)
    for window in plan_windows({"": history}, WalkForward(), Label()):
        spans = [(start, end - (horizon + 1) * history.step) for start, end in pairwise(window[:3])]
        train, val = (_split(table, labels.loc[start:end]) for start, end in spans)
        yield Sample(Fold(tuple(table.columns), train, val), candles)


def _split(table: pd.DataFrame, labels: pd.DataFrame) -> Split:
    stamps = labels.index.to_numpy("datetime64[ns]")
    return Split(
        features=np.asfortranarray(table.loc[labels.index].to_numpy(np.float32)),
        label=labels["label"].to_numpy(),
        timestamp=stamps,
        label_timestamp=stamps,
        label_end=labels["label_end"].to_numpy("datetime64[ns]"),
        trade_return=labels["trade_return"].to_numpy(),
    )


def bare(fold: Fold) -> Fold:
    """The fold with none of the optional columns."""
    train, val = (Split(split.features, split.label) for split in (fold.train, fold.val))
    return replace(fold, train=train, val=val)


def reordered(fold: Fold, order: str) -> Fold:
    """Each split's rows "newest first" or "shuffled", or only "train shuffled"."""
    random = np.random.default_rng(0)
    train, val = (
        split.take(slice(None, None, -1) if order == "newest first" else random.permutation(len(split)))
        for split in (fold.train, fold.val)
    )
    return replace(fold, train=train, val=fold.val if order == "train shuffled" else val)


def thinned(fold: Fold, share: float, random: np.random.Generator) -> Fold:
    """The fold with about that share of its rows dropped at random."""
    train, val = (
        split.take(np.flatnonzero(random.random(len(split)) >= share)) for split in (fold.train, fold.val)
    )
    return replace(fold, train=train, val=val)


def shortened(fold: Fold, train_rows: int) -> Fold:
    """The end of train, and a quarter as many rows from the start of val."""
    train, val = fold.train.take(slice(-train_rows, None)), fold.val.take(slice(train_rows // 4))
    return replace(fold, train=train, val=val)
