"""One crypto's signals: each bar is scored by the model, and judged by the study, that stood at its close."""

import pandas as pd

from cvn_assets.live.candle_check import why_stale
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import Studies
from cvn_assets.live.signals.row import Signal
from cvn_assets.live.signals.stretch import Stretch
from cvn_assets.store.model_versions import ModelLog, ModelVersion

_LAST_ANSWERS: dict[str, tuple[str, Signal]] = {}
"""By crypto, with the fingerprint of all that it was made from. A bot asks many times within one bar."""


def last_signal(inputs: LiveInputs, studies: Studies, crypto: str) -> Signal:
    """For the last finished bar, as of the clock."""
    row = _remembered(_last_bar(inputs, studies, crypto))
    stale = why_stale(inputs.candles(crypto).index[-1], inputs.step(crypto), inputs.clock)
    return row._replace(reasons=(stale, *row.reasons)) if stale else row


def signals_since(inputs: LiveInputs, studies: Studies, crypto: str, since: pd.Timestamp) -> list[Signal]:
    """For each finished bar that opens from then on, as of its own close."""
    opens = pd.DatetimeIndex(inputs.candles(crypto).index)
    step, log = inputs.step(crypto), ModelLog(inputs.home, crypto)
    bars, rows = opens[opens >= since], list[Signal]()
    # A bot that follows these rows must not be told to trade where `last_signal` forbids it.
    if len(bars) and not inputs.is_past:
        rows, bars = [_remembered(_last_bar(inputs, studies, crypto))], bars[:-1]
    while len(bars):
        version, study = _in_force(log, bars[-1] + step), studies.latest(bars[-1] + step)
        earliest = bars[0] + step
        start = max(version.candles_until if version else earliest, study.end if study else earliest)
        first = (bars + step).searchsorted(start)
        rows[:0], bars = Stretch(inputs, log, version, study, bars[first:]).signals(), bars[:first]
    return rows


def _last_bar(inputs: LiveInputs, studies: Studies, crypto: str) -> Stretch:
    bar, log = pd.DatetimeIndex(inputs.candles(crypto).index[-1:]), ModelLog(inputs.home, crypto)
    version = _in_force(log, bar[0] + inputs.step(crypto))
    if inputs.is_past:
        return Stretch(inputs, log, version, studies.latest(inputs.clock), bar)
    # A model that has been replaced never answers for the present.
    current = version if version == log.current() else None
    return Stretch(inputs, log, current, studies.latest(), bar, is_present=True)


def _in_force(log: ModelLog, close: pd.Timestamp) -> ModelVersion | None:
    return next((version for version in log.lineage() if version.candles_until <= close), None)


def _remembered(stretch: Stretch) -> Signal:
    crypto, made_from = stretch.crypto, stretch.made_from()
    if (last := _LAST_ANSWERS.get(crypto)) and last[0] == made_from:
        return last[1]
    (row,) = stretch.signals()
    if made_from and stretch.may_be_reused:
        _LAST_ANSWERS[crypto] = made_from, row
    return row
