"""Checks on test rows. Forensics never read them, so this is the only place where their faults show."""

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import InputError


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


def check_returns(values: NDArray, where: str) -> None:
    """No long position loses more than its stake, so a lower figure betrays percent or basis points."""
    faulty = ~(np.isfinite(values) & (values >= -1))
    _refuse(faulty, values, where, "trade_return", "a fraction, such as -0.01 for a loss of 1%")


def check_times(timestamp: NDArray | None, label_end: NDArray | None, where: str) -> None:
    for column, values in (("timestamp", timestamp), ("label_end", label_end)):
        if values is not None:
            _refuse(~np.isfinite(values), values, where, column, "a time or a row number")
    if timestamp is None or label_end is None:
        return
    if (timestamp.dtype.kind == "M") != (label_end.dtype.kind == "M"):
        raise InputError(f"{where}: make 'timestamp' and 'label_end' both times, or both row numbers")
    _refuse(label_end < timestamp, label_end, where, "label_end", "no earlier than the row's timestamp")
