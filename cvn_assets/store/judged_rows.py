"""The test rows of a study, in brief: enough to know them again in another study."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

# Two studies of which the smaller shares this much with the other have looked at the same rows.
_LEAST_SHARED = 1 / 3
# Labels of unrelated data correlate near 0, and those of the same candles near 1, even after a revision.
_LEAST_CORRELATION = 0.3


class JudgedRows(BaseModel):
    """One crypto's test rows."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    count: int
    steps: bytes
    """From each time to the next. Bars are regular, so these compress to almost nothing."""
    labels: bytes

    @classmethod
    def of(cls, parts: Sequence[tuple[NDArray, NDArray[np.bool_]]]) -> Self:
        """Each part is a fold's times, or row numbers, and whether each row is BUY."""
        times, first = np.unique(np.concatenate([at.astype(np.int64) for at, _ in parts]), return_index=True)
        is_buy = np.concatenate([labels for _, labels in parts])[first]
        steps = zlib.compress(np.diff(times, prepend=0).astype("<i8").tobytes())
        return cls(count=len(times), steps=steps, labels=np.packbits(is_buy).tobytes())

    def shared_with(self, other: "JudgedRows", *, have_one_label: bool) -> int:
        """How many rows both have. None are shared with other bars, or other data under the same name."""
        if self == other:
            return self.count
        (times, is_buy), (other_times, other_is_buy) = self._unpacked(), other._unpacked()
        shared, here, there = np.intersect1d(times, other_times, assume_unique=True, return_indices=True)
        if len(shared) < 2 or np.diff(times).min() != np.diff(other_times).min():
            return 0
        # Two labels of the same prices can hardly correlate, so then the times must do.
        if not have_one_label:
            return len(shared)
        first, second = is_buy[here], other_is_buy[there]
        covariance = np.mean(first & second) - first.mean() * second.mean()
        return len(shared) if covariance >= _LEAST_CORRELATION * first.std() * second.std() else 0

    def _unpacked(self) -> tuple[NDArray, NDArray]:
        times = np.frombuffer(zlib.decompress(self.steps), "<i8").cumsum()
        return times, np.unpackbits(np.frombuffer(self.labels, np.uint8), count=self.count)


def are_same_rows(
    first: Mapping[str, JudgedRows], second: Mapping[str, JudgedRows], *, have_one_label: bool = True
) -> bool:
    """Both are by crypto. A fold or a coin more or less leaves them the same."""
    shared = sum(
        first[crypto].shared_with(second[crypto], have_one_label=have_one_label)
        for crypto in first.keys() & second.keys()
    )
    fewest = min(sum(rows.count for rows in study.values()) for study in (first, second))
    return shared >= _LEAST_SHARED * fewest
