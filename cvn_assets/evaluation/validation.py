"""Checks on test rows. Forensics never read them, so this is the only place where their faults show."""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import InputError

_MAX_RETURN = 100
_MAX_USUAL_RETURN = 0.5
_MIN_ROWS_OF_A_KIND = 10
_LAGS = 32
_CLEAR_MATCH = 0.5
"""A label correlates with its own trade's return at 0.7 or more."""


def _refuse(faulty: NDArray, values: NDArray, where: str, column: str, rule: str) -> None:
    if faulty.any():
        raise InputError(
            f"{where}: '{column}' must be {rule}, but is {values[faulty][0]} "
            f"in test row {faulty.argmax() + 1:,} ({faulty.sum():,} of {len(faulty):,} rows are at fault); "
            "mend or drop those rows"
        )


def as_flags(values: NDArray, where: str, column: str) -> NDArray[np.bool_]:
    _refuse((values != 0) & (values != 1), values, where, column, "0 or 1")
    return values == 1


def check_probability(values: NDArray, where: str) -> None:
    _refuse(~((values >= 0) & (values <= 1)), values, where, "probability", "from 0 to 1")


def check_side(probability: NDArray, is_buy: NDArray, signal: NDArray, where: str) -> None:
    """Refuse the wrong column of `predict_proba`: it falls where the signal rises, and fits 1 − label."""
    if min(signal.sum(), (~signal).sum()) < _MIN_ROWS_OF_A_KIND:
        return
    buys_the_lowest = probability[signal].max() < probability[~signal].min()
    if buys_the_lowest and np.abs(probability - is_buy).mean() > 0.5:
        raise InputError(
            f"{where}: the signal buys the rows of lowest 'probability', which looks like that of NOT_BUY; "
            "give the probability of BUY"
        )


def check_returns(values: NDArray, where: str, needed: NDArray | bool = True) -> None:
    """No long position loses more than its stake, so a lower figure betrays percent or basis points."""
    rule = "a fraction, such as -0.01 for a loss of 1%"
    _refuse(needed & ~((values >= -1) & (values <= _MAX_RETURN)), values, where, "trade_return", rule)
    sizes = np.abs(values[np.isfinite(values)])
    if len(sizes) >= _MIN_ROWS_OF_A_KIND and (usual := np.median(sizes)) > _MAX_USUAL_RETURN:
        raise InputError(
            f"{where}: 'trade_return' must be {rule}, but its usual size is {usual:.3g}; "
            "subtract 1 from a price ratio, or divide percent by 100"
        )


def check_label_index(timestamp: NDArray | None, label_timestamp: NDArray | None, where: str) -> None:
    if timestamp is not None and label_timestamp is not None:
        _refuse(
            label_timestamp != timestamp, label_timestamp, where, "label_timestamp", "the row's timestamp"
        )


def check_same_trade(is_buy: NDArray, returns: NDArray | None, where: str) -> None:
    """Refuse labels that belong to the returns of other rows. The rows are in time order."""
    if returns is None or not np.isfinite(returns).all() or not np.ptp(returns):
        return
    if min(is_buy.sum(), (~is_buy).sum()) < _MIN_ROWS_OF_A_KIND:
        return
    label, gain = ((values - values.mean()) / values.std() for values in (is_buy, returns))
    match = np.correlate(np.pad(label, _LAGS), gain) / len(label)
    if match.max() > max(_CLEAR_MATCH, 8 / np.sqrt(len(label)), 1.2 * match[_LAGS]):
        late = int(match.argmax()) - _LAGS
        raise InputError(
            f"{where}: in the test rows, each 'label' matches the 'trade_return' {abs(late)} "
            f"row{'s' * (abs(late) > 1)} {'earlier' if late > 0 else 'later'}, not its own; "
            "undo the shift of one of the two"
        )


def check_times(timestamp: NDArray | None, label_end: NDArray | None, where: str) -> None:
    for column, values in (("timestamp", timestamp), ("label_end", label_end)):
        if values is not None:
            _refuse(~np.isfinite(values), values, where, column, "a time or a row number")
    if timestamp is None or label_end is None:
        return
    if (timestamp.dtype.kind == "M") != (label_end.dtype.kind == "M"):
        raise InputError(f"{where}: make 'timestamp' and 'label_end' both times, or both row numbers")
    _refuse(label_end < timestamp, label_end, where, "label_end", "no earlier than the row's timestamp")
