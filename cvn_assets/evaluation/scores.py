"""Scoring one crypto × fold's models on its test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvn_assets.dataset.fold import Split
from cvn_assets.errors import InputError
from cvn_assets.evaluation.cell import CellScores, Clock, chunk_of_rows
from cvn_assets.evaluation.statistics import ROUNDING
from cvn_assets.evaluation.validation import (
    as_flags,
    check_label_index,
    check_probability,
    check_returns,
    check_same_trade,
    check_times,
)
from cvn_assets.metrics import probability as probabilities
from cvn_assets.metrics.ranking import placements, roc_auc
from cvn_assets.metrics.thresholds import f1_buy
from cvn_assets.metrics.trade_threshold import candidate_thresholds
from cvn_assets.metrics.trades import TRADE, Exits, expectancy, next_free_row, sortino
from cvn_assets.settings.limits import Trading

RESULT_COLUMNS: dict[str, type] = {
    "crypto": str,
    "fold": int,
    "variant": str,
    "calibration": str,
    "best_iteration": int,
    "auc": float,
    "log_loss": float,
    "brier": float,
    "ece_hold": float,
    "theta": float,
    "f1_buy": float,
    "precision": float,
    "recall": float,
    "buy_rate": float,
    "label_rate": float,
    "always_buy_f1": float,
    "n_rows": int,
    "n_trades": int,
    "expectancy_net": float,
    "sortino": float,
    "theta_trade": float,
    "n_trades_at_theta_trade": int,
    "expectancy_net_at_theta_trade": float,
    "undefined": str,
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model under one calibration. Both thresholds were chosen on val."""

    variant: str
    calibration: str
    best_iteration: int
    margins: NDArray
    probability: NDArray
    """Like `margins`, of the test rows."""
    theta: float
    theta_trade: float | None = None
    val_probability: NDArray | None = None


@dataclass(frozen=True, eq=False)
class Forecast:
    """What any model says about a cell's test rows, in time order."""

    variant: str
    calibration: str
    margins: NDArray | None
    probability: NDArray[np.float64]
    signal: NDArray[np.bool_]
    trade: NDArray[np.bool_]
    """The rows that it would put money on."""
    exits: Exits
    best_iteration: int | None = None
    theta: float | None = None
    theta_trade: float | None = None
    sweep: NDArray | None = None

    @cached_property
    def ranking(self) -> NDArray:
        """What AUC is taken from: the margins, as calibration ties rows, unless it has reordered them."""
        if self.margins is None or not np.isfinite(self.margins).all():
            return self.probability
        steps = np.diff(self.probability[np.argsort(self.margins)])
        return self.margins if (steps > -ROUNDING).all() or (steps < ROUNDING).all() else self.probability


def score_cell(
    crypto: str,
    fold: int,
    test: Split,
    candidates: Sequence[Candidate],
    *,
    calibration: str,
    trading: Trading,
) -> CellScores:
    """Score every candidate. `calibration` is the method under which the gate will compare the variants."""
    is_buy, forecasts = forecasts_of(f"{crypto} fold {fold}", test, candidates, calibration)
    return score_forecasts(crypto, fold, is_buy, forecasts, calibration=calibration, trading=trading)


def forecasts_of(
    where: str,
    test: Split,
    candidates: Sequence[Candidate],
    calibration: str,
    *,
    val: Exits | None = None,
    crypto_of_rows: NDArray | None = None,
) -> tuple[NDArray[np.bool_], list[Forecast]]:
    """The test labels and each candidate's predictions, checked and in time order."""
    if not len(test):
        raise InputError(f"{where}: there are no test rows to score")
    check_times(test.timestamp, test.label_end, where)
    check_label_index(test.timestamp, test.label_timestamp, where)
    if test.trade_return is not None:
        check_returns(test.trade_return, where)
    order = np.arange(len(test)) if test.timestamp is None else np.argsort(test.timestamp, kind="stable")
    is_buy = as_flags(test.label, where, "label")[order]
    columns = (test.timestamp, test.label_end, test.trade_return, crypto_of_rows)
    exits = Exits(*(None if values is None else values[order] for values in columns))
    check_same_trade(is_buy, exits.trade_return, where)

    forecasts = []
    for candidate in candidates:
        probability = candidate.probability[order].astype(np.float64)
        check_probability(probability, f"{where}, {candidate.variant} under {candidate.calibration}")
        forecasts.append(
            Forecast(
                candidate.variant,
                candidate.calibration,
                candidate.margins[order],
                probability,
                probability >= candidate.theta,
                probability >= (np.inf if candidate.theta_trade is None else candidate.theta_trade),
                exits,
                int(candidate.best_iteration),
                float(candidate.theta),
                candidate.theta_trade,
                _sweep(val, candidate.val_probability, exits, probability)
                if candidate.calibration == calibration
                else None,
            )
        )
    return is_buy, forecasts


def _sweep(
    val: Exits | None, val_probability: NDArray | None, test: Exits, probability: NDArray
) -> NDArray | None:
    """What each of the thresholds that val offers would trade, on val and on test."""
    if val is None or val_probability is None or val.why_no_trades or test.why_no_trades:
        return None
    thresholds = candidate_thresholds(val_probability)
    played = (
        [exits.play(scores >= threshold)["gross"] for threshold in thresholds]
        for exits, scores in ((val, val_probability), (test, probability))
    )
    return np.array([[(len(gross), gross.sum()) for gross in split] for split in played])


def score_forecasts(
    crypto: str,
    fold: int | str,
    is_buy: NDArray[np.bool_],
    forecasts: Sequence[Forecast],
    *,
    calibration: str,
    trading: Trading,
) -> CellScores:
    """Score forecasts whose rows are already checked and in time order."""
    gated = [forecast for forecast in forecasts if forecast.calibration == calibration]
    if not gated:
        raise InputError(f"{crypto} fold {fold}: no model is calibrated by '{calibration}'")
    label, chunk = is_buy.astype(np.float64), chunk_of_rows(len(is_buy))
    chunks, bin_count = chunk[-1] + 1, probabilities.BINS
    rows, totals, gaps, losses, trades = [], [], [], [], []
    always_buy, cost = cache(_buy_on_every_bar), trading.round_trip_cost
    aucs = {forecast.variant: roc_auc(is_buy, forecast.ranking) for forecast in gated}
    for forecast in forecasts:
        bins = probabilities.equal_mass_bins(forecast.probability)
        totals.append(probabilities.bin_totals(label, forecast.probability, bins))
        gap = np.bincount(chunk * bin_count + bins, forecast.probability - label, chunks * bin_count)
        gaps.append(gap.reshape(chunks, bin_count))
        losses.append(np.bincount(chunk, probabilities.log_losses(is_buy, forecast.probability)))
        exits = forecast.exits
        at_signal, at_trade = exits.play(forecast.signal), exits.play(forecast.trade)
        if forecast.calibration == calibration:
            trades += [at_signal, at_trade, always_buy(exits)]
        row = {
            "crypto": crypto,
            "fold": fold,
            "variant": forecast.variant,
            "calibration": forecast.calibration,
            "best_iteration": forecast.best_iteration,
            "auc": aucs[forecast.variant],
            "log_loss": float(losses[-1].sum() / len(label)),
            "brier": probabilities.brier(label, forecast.probability),
            "ece_hold": float(probabilities.ece_from_gaps(gaps[-1].sum(axis=0), len(label))),
            "theta": forecast.theta,
            **_signal_scores(is_buy, forecast.signal),
            "n_trades": None if exits.why_no_trades else len(at_signal),
            "expectancy_net": expectancy(at_signal["gross"] - cost),
            "sortino": sortino(at_signal["gross"] - cost),
            "theta_trade": forecast.theta_trade,
            "n_trades_at_theta_trade": None if exits.why_no_trades else len(at_trade),
            "expectancy_net_at_theta_trade": expectancy(at_trade["gross"] - cost),
        }
        rows.append(row | {"undefined": _why_undefined(row, exits.why_no_trades)})

    clock, time = _clock(gated[0].exits.timestamp, len(label))
    return CellScores(
        crypto=crypto,
        fold=fold,
        calibration=calibration,
        rows=rows,
        clock=clock,
        label_reach=max(_reach(forecast.exits) for forecast in gated),
        why_no_trades=gated[0].exits.why_no_trades,
        positions_held=1 if (codes := gated[0].exits.crypto) is None else len(np.unique(codes)),
        time=time,
        is_buy=is_buy,
        signal=np.array([forecast.signal for forecast in gated]),
        trade=np.array([forecast.trade for forecast in gated]),
        placement=np.array([placements(is_buy, forecast.ranking) for forecast in gated], np.float32),
        row_log_loss=np.array(
            [probabilities.log_losses(is_buy, one.probability) for one in gated], np.float32
        ),
        trades=np.concatenate(trades),
        trade_counts=np.reshape([len(lot) for lot in trades], (len(gated), -1)),
        sweep=np.array([forecast.sweep for forecast in gated if forecast.sweep is not None]),
        bin_totals=np.array(totals),
        chunk_gaps=np.array(gaps),
        chunk_log_loss=np.array(losses),
    )


def _buy_on_every_bar(exits: Exits) -> NDArray:
    can_play = not exits.why_no_trades and exits.is_known.all()
    return exits.play(exits.is_known) if can_play else np.empty(0, TRADE)


def _reach(exits: Exits) -> int:
    """Rows that a long label spans. Early exits hide the horizon, and a stray outlier must not set it."""
    if exits.timestamp is None or exits.label_end is None:
        return 0
    spans = np.sort(next_free_row(exits.timestamp, exits.label_end) - np.arange(len(exits.timestamp)))
    return int(spans[len(spans) * 99 // 100])


def _signal_scores(is_buy: NDArray, signal: NDArray) -> dict[str, float | None]:
    hits, signals, buys = (int(np.count_nonzero(flags)) for flags in (is_buy & signal, signal, is_buy))
    return {
        "f1_buy": f1_buy(is_buy, signal),
        "precision": hits / signals if signals else None,
        "recall": hits / buys if buys else None,
        "buy_rate": signals / len(signal),
        "label_rate": buys / len(signal),
        "always_buy_f1": f1_buy(is_buy, np.ones_like(signal)),
        "n_rows": len(signal),
    }


def _why_undefined(row: dict[str, Any], why_no_trades: str | None) -> str:
    no_trades = why_no_trades or "no trade"
    reasons = {
        "auc": "the test rows hold one class only",
        "f1_buy": "no BUY label and no signal",
        "precision": "no signal",
        "recall": "no BUY label",
        "n_trades": no_trades,
        "expectancy_net": no_trades,
        "sortino": "no losing trade" if row["n_trades"] else no_trades,
        "theta_trade": why_no_trades or "no threshold shows a profit on val, so the model stands aside",
        "n_trades_at_theta_trade": no_trades,
        "expectancy_net_at_theta_trade": no_trades,
    }
    return "; ".join(f"{column}: {reason}" for column, reason in reasons.items() if row[column] is None)


def _clock(timestamp: NDArray | None, count: int) -> tuple[Clock, NDArray]:
    if timestamp is None:
        return "absent", np.arange(count)
    if timestamp.dtype.kind == "M":
        return "time", timestamp.astype("datetime64[ns]").view(np.int64)
    return "number", timestamp.copy()
