"""Scoring a user's file, which holds either the model's features or raw candles."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.dataset.fold_cryptos import find_cryptos
from cvn_assets.dataset.fold_layout import find_time_column, with_time_of_day
from cvn_assets.dataset.fold_source import TableSource, open_source
from cvn_assets.dataset.fold_values import read_indexes
from cvn_assets.errors import InputError, MissingFeatureError
from cvn_assets.events import log_event
from cvn_assets.market.candles import read_candles
from cvn_assets.models.model import Model
from cvn_assets.models.model_file.record import usual_step_seconds
from cvn_assets.models.scoring.crypto_names import crypto_of_candles, crypto_of_table
from cvn_assets.models.scoring.recognition import check_name


def score_file(
    model: Model,
    path: Path,
    extra: str | None = None,
    *,
    any_crypto: bool = False,
    market: Path | None = None,
    series: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Each row's `timestamp` (or `row`, counted from 1), `probability` and `signal`; if pooled, `crypto`."""
    with open_source(path) as source:
        if not (source.rows and source.columns):
            raise InputError(f"{path} has no rows to score")
        table = pd.concat([column.load().reset_index(drop=True) for column in source.columns], axis=1)
        table.columns = pd.Index([column.name for column in source.columns])
        as_candles = partial(
            model.predict_candles,
            extra=extra,
            crypto=crypto_of_candles(path),
            any_crypto=any_crypto,
            market=market,
            series=series,
        )
        # The built-in `volume`, kept alone, is not the volume of a candle file.
        if model.provenance.features and model.feature_names == ("volume",) and _holds_candles(path):
            return _with_times(as_candles(read_candles(path)))
        try:
            probability = model.predict_proba(table)
        except MissingFeatureError as error:
            # A table of features with a few absent is a mistake, even if it has prices too.
            if 2 * table.columns.isin(model.feature_names).sum() > len(model.feature_names):
                raise
            return _with_times(_score_as_candles(as_candles, path, error))
        times = _times(source)
        pool = find_cryptos(source.columns, times)
    if not any_crypto:
        for crypto in pool.names if pool else [crypto_of_table(path)]:
            check_name(model.provenance, crypto)
    _warn_of_doubts(model, table, times)
    scores = pd.DataFrame({"probability": probability, "signal": probability >= model.theta})
    if times is None:
        scores.insert(0, "row", source.row_numbers)
    else:
        scores.insert(0, "timestamp", pd.to_datetime(times, utc=True) if times.dtype.kind == "M" else times)
    if pool:
        scores["crypto"] = np.array(pool.names)[pool.codes]
    return scores


def log_provenance(model: Model, scores: pd.DataFrame) -> None:
    """Say what the scores mean, and how many are of dates that the model has learnt from."""
    known = model.provenance
    label = known.label.model_dump() if known.label else {}
    log_event(
        "model",
        crypto=known.crypto or ",".join(known.cryptos) or None,
        pooled=known.pooled,
        trained_from=known.trained_from,
        trained_until=known.trained_until,
        **label,
    )
    times = scores.iloc[:, 0]
    if times.dtype.kind != "M" or not (known.trained_from and known.trained_until):
        return
    if rows := times.between(known.trained_from, known.trained_until).sum():
        advice = "judge the model only on rows after trained_until"
        log_event("rows_within_training_dates", level=logging.WARNING, rows=rows, advice=advice)


def _holds_candles(path: Path) -> bool:
    try:
        read_candles(path)
    except InputError:
        return False
    return True


def _with_times(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.rename_axis("timestamp").reset_index()


def _score_as_candles(
    score: Callable[[pd.DataFrame], pd.DataFrame], path: Path, lack: InputError
) -> pd.DataFrame:
    try:
        candles = read_candles(path)
    except InputError as error:
        raise MissingFeatureError(f"{lack}. Nor can it be read as candles: {error}") from None
    try:
        return score(candles)
    except MissingFeatureError as error:
        raise MissingFeatureError(f"{lack}. As for its candles, {error}") from None


def _times(source: TableSource) -> NDArray | None:
    named = [column for column in source.columns if column.name == "timestamp"]
    if (column := named[0] if named else find_time_column(source, source.columns)) is None:
        return None
    return read_indexes({"timestamp": with_time_of_day(source, column).load()}, source.name)["timestamp"]


def _warn_of_doubts(model: Model, table: pd.DataFrame, times: NDArray | None) -> None:
    """Rows may be a selection and cells may be empty on purpose, so neither is an error."""
    missing = np.isnan(model.record.columns.matrix(table))
    if missing.any():
        log_event(
            "values_missing_or_unseen",
            level=logging.WARNING,
            rows=missing.any(axis=1).sum(),
            columns=missing.any(axis=0).sum(),
            worst=model.feature_names[missing.sum(axis=0).argmax()],
        )
    step = usual_step_seconds(times)
    if step and model.record.bar_seconds not in (None, step):
        trained = model.record.bar_seconds
        log_event("timeframe_differs", level=logging.WARNING, model_seconds=trained, table_seconds=step)
