"""What is kept of one crypto × fold: its result rows, and the compact evidence that the gate needs."""

import io
import json
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from cvn_assets.errors import StaleError
from cvn_assets.metrics.probability import reliability_curve

FORMAT_VERSION = 3
CHUNKS = 48
"""Calibration errors are not kept row by row, but summed over this many runs of consecutive rows."""

Clock = Literal["time", "number", "absent"]
Strategy = Literal["signal", "trade", "always_buy"]
"""Buying from the θ of the best F1, from `theta_trade`, or on every bar."""
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


@dataclass(frozen=True)
class MissingCell:
    crypto: str
    fold: int | str
    reason: str


@dataclass(frozen=True, eq=False)
class CellScores:
    """Test rows are in time order. `variants` orders the per-variant arrays, `rows` the per-result ones."""

    crypto: str
    fold: int | str
    calibration: str
    """The method under which the gate compares variants."""
    rows: list[dict[str, Any]]
    """One `finetune_results` row for each variant and calibration."""
    clock: Clock
    """What `time` holds: nanoseconds since 1970, the table's own numbers, or just positions."""
    label_reach: int
    """How many rows ahead the labels look. 0 when that is not known."""
    why_no_trades: str | None
    positions_held: int
    """How many cryptos the rows are of, each with a position of its own."""
    time: NDArray
    is_buy: NDArray[np.bool_]
    signal: NDArray[np.bool_]
    """Variants × test rows."""
    trade: NDArray[np.bool_]
    """Variants × test rows: those that reach `theta_trade`."""
    placement: NDArray[np.float32]
    """Variants × test rows: each row's part in the AUC."""
    row_log_loss: NDArray[np.float32]
    """Variants × test rows."""
    trades: NDArray
    """The `TRADE` records of each variant under each strategy, one lot after another."""
    trade_counts: NDArray
    """Variants × strategies. Buying on every bar has no trades if some row's return is unknown."""
    sweep: NDArray[np.float64]
    """Variants × (val, test) × candidate thresholds × (trades, summed gross return). Empty without val."""
    bin_totals: NDArray[np.float64]
    """Results × (rows, summed probability, BUY labels) × bins."""
    chunk_gaps: NDArray[np.float64]
    """Results × chunks × bins: summed probability less BUY labels."""
    chunk_log_loss: NDArray[np.float64]
    """Results × chunks, summed."""

    @cached_property
    def variants(self) -> list[str]:
        return [row["variant"] for row in self.rows if row["calibration"] == self.calibration]

    @cached_property
    def has_both_classes(self) -> bool:
        return bool(self.is_buy.any() and not self.is_buy.all())

    @property
    def reliability(self) -> dict[str, tuple[list[float], list[float]]]:
        """Each variant's (mean predicted, observed) BUY rates under the configured calibration."""
        return {
            variant: reliability_curve(self.bin_totals[self.positions[variant, self.calibration]])
            for variant in self.variants
        }

    @cached_property
    def positions(self) -> dict[tuple[str, str], int]:
        """Where each variant and calibration is in `rows`."""
        return {(row["variant"], row["calibration"]): index for index, row in enumerate(self.rows)}

    def signal_of(self, variant: str) -> NDArray[np.bool_]:
        return self.signal[self.variants.index(variant)]

    def trade_of(self, variant: str) -> NDArray[np.bool_]:
        return self.trade[self.variants.index(variant)]

    def row_of(self, variant: str) -> dict[str, Any]:
        """The variant's result under the configured calibration."""
        return self.rows[self.positions[variant, self.calibration]]

    def trades_of(self, variant: str, strategy: Strategy) -> NDArray:
        counts = self.trade_counts.ravel()
        lot = self.variants.index(variant) * len(STRATEGIES) + STRATEGIES.index(strategy)
        start = counts[:lot].sum()
        return self.trades[start : start + counts[lot]]

    def to_bytes(self) -> bytes:
        """An `.npz` archive whose `header` entry is JSON."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            key: value for key, value in values.items() if isinstance(value, np.ndarray)
        }
        header = {"format": FORMAT_VERSION} | {key: values[key] for key in values if key not in arrays}
        archive = io.BytesIO()
        np.savez(archive, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop("header").tobytes())
            if (version := header.pop("format")) != FORMAT_VERSION:
                raise StaleError(
                    f"stored scores are in format {version} and this release reads {FORMAT_VERSION}; "
                    "upgrade cvn-assets or run the study again"
                )
            return cls(**header, **arrays)
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise StaleError(f"stored scores are damaged ({error}); run the study again") from None


def name_order(name: int | str) -> tuple[bool, int | str]:
    """A sort key that puts numbered folds before named ones."""
    return isinstance(name, str), name


def chunk_of_rows(count: int) -> NDArray:
    """The chunk that each of a cell's `count` rows falls in."""
    return np.arange(count) * min(CHUNKS, count) // count
