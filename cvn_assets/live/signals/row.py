"""One crypto's answer for one bar, and the table of them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import pandas as pd

BELOW_THRESHOLD = "the probability is below theta_trade"
_TIME = "datetime64[ns, UTC]"
COLUMNS: dict[str, Any] = {
    "crypto": object,
    "timestamp": _TIME,
    "probability": float,
    "trade": bool,
    "reason": object,
    "take_profit": float,
    "stop_loss": float,
    "hold_until": _TIME,
    "trained_until": _TIME,
    "health": object,
}


class Signal(NamedTuple):
    crypto: str
    reasons: tuple[str, ...]
    """All that forbids a trade."""
    timestamp: datetime | None = None
    trained_until: datetime | None = None
    theta_trade: float | None = None
    health: str = "unknown"
    probability: float | None = None
    take_profit: float | None = None
    stop_loss: float | None = None
    hold_until: datetime | None = None

    @property
    def trade(self) -> bool:
        return not self.reasons

    @property
    def reason(self) -> str | None:
        said = (f"{why} ({self.theta_trade:.4f})" if why == BELOW_THRESHOLD else why for why in self.reasons)
        return "; ".join(said) or None


def as_table(rows: Sequence[Signal]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: pd.Series([getattr(row, name) for row in rows], dtype=kind) for name, kind in COLUMNS.items()}
    )
