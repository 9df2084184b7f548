"""What the study's report is told, beside the gate's outcome."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import pandas as pd

from cvn_assets.forensics.results import InvariantVerdict


@dataclass(frozen=True)
class ReportedCell:
    crypto: str
    fold: int
    verdicts: Mapping[str, InvariantVerdict]
    """By the name of each set of rows that was checked. The study's first set has an empty one."""
    problem: str | None = None
    """Why the cell has no scores."""
    notes: Sequence[str] = ()
    dates: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The first and last time of each split, if the cell is scored and dated."""


@dataclass(frozen=True)
class Earlier:
    """The study before this one, and what has changed since."""

    study: str
    finished: datetime
    decision: str
    summary: str
    changes: Sequence[str]


@dataclass(frozen=True)
class ReportContext:
    """Where the study came from."""

    source: str
    synthetic: bool
    command: str
    """Runs it again in its own home."""
    fingerprint: str
    versions: Mapping[str, str]
    notes: Sequence[str] = ()
    baseline: str = ""
    """Its recipe, in a few words."""
    differences: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What each variant changes of the baseline."""
    checksums: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each data file, by its path within the data folder."""
    earlier: Earlier | None = None


@dataclass(frozen=True)
class Measured:
    """What had to be read from the cells' and the candles' files."""

    timeframes: Sequence[str] = ()
    importance: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """Each model's mean share of gain, by feature."""
    closes_of: Callable[[str], pd.Series] | None = None
    """Gives a crypto's closes by time. None where there are no candles."""
