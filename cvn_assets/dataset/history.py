"""When a crypto has candles, which is all that the calendar needs to know of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cvn_assets.dataset.features import LONGEST_BRIDGED_GAP, WARM_UP_BARS
from cvn_assets.market.quality import bar_step

Span = tuple[pd.Timestamp, pd.Timestamp]
"""A start, and an end that is excluded."""


@dataclass(frozen=True)
class History:
    """The times of a crypto's first and last bars, and the length of a bar."""

    first: pd.Timestamp
    last: pd.Timestamp
    step: pd.Timedelta
    outages: tuple[Span, ...] = ()
    """The gaps after which features have to warm up again."""

    @classmethod
    def of(cls, candles: pd.DataFrame) -> "History":
        times = pd.DatetimeIndex(candles.index)
        step = bar_step(times)
        before = np.flatnonzero(times[1:] - times[:-1] > (LONGEST_BRIDGED_GAP + 1) * step)
        return cls(
            times[0], times[-1], step, tuple(zip(times[before] + step, times[before + 1], strict=True))
        )

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> "History":
        outages = tuple((pd.Timestamp(start), pd.Timestamp(end)) for start, end in facts["outages"])
        return cls(
            pd.Timestamp(facts["first"]), pd.Timestamp(facts["last"]), pd.Timedelta(facts["step"]), outages
        )

    @property
    def facts(self) -> dict[str, Any]:
        outages = [[str(start), str(end)] for start, end in self.outages]
        return {"first": str(self.first), "last": str(self.last), "step": str(self.step), "outages": outages}

    @property
    def start(self) -> pd.Timestamp:
        """Of the first bar that has features."""
        return self.first + WARM_UP_BARS * self.step

    @property
    def end(self) -> pd.Timestamp:
        """When the last bar closes."""
        return self.last + self.step

    def rows_in(self, start: pd.Timestamp, end: pd.Timestamp, horizon_bars: int) -> int:
        """The bars that have features, and a whole trade before `end`. Short gaps are not taken off."""
        opens = [self.first, *(resumed for _, resumed in self.outages)]
        closes = [*(halted for halted, _ in self.outages), self.end]
        warm_up = WARM_UP_BARS * self.step
        return sum(
            max((min(closed, end) - max(opened + warm_up, start)) // self.step - horizon_bars, 0)
            for opened, closed in zip(opens, closes, strict=True)
            if opened < end and closed > start
        )
