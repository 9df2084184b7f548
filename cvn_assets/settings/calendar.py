"""Settings that place the walk-forward windows."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from cvn_assets.settings.base import Section
from cvn_assets.settings.durations import UNIT_SECONDS, duration

USUAL_FOLDS = 5
_FIRST_YEAR, _LAST_YEAR = 1900, 2200
_LONGEST_WINDOW = timedelta(days=9999)


def window_length(text: str) -> timedelta:
    """A duration, or a sum of them such as `93d 1h 45m`."""
    return sum(map(duration, re.split(r"(?<=[a-zA-Z]) +(?=\d)", text)), timedelta())


def spell_length(length: timedelta) -> str:
    seconds, parts = int(length.total_seconds()), []
    for unit in "dhms":
        count, seconds = divmod(seconds, UNIT_SECONDS[unit])
        parts += [f"{count}{unit}"] if count else []
    return " ".join(parts)


def _respelt(text: str) -> str:
    if (length := window_length(text)) > _LONGEST_WINDOW:
        raise ValueError(f"{text!r} is too long; a window lasts at most {_LONGEST_WINDOW.days:,} days")
    return spell_length(length)


_Length = Annotated[str, AfterValidator(_respelt)]


class WalkForward(Section):
    """A window without a duration takes its share of the range. With `first_test`, every date is fixed."""

    folds: int | None = Field(default=USUAL_FOLDS, ge=1, le=100)
    """How many are planned. None is as many as fit."""
    train_share: float = Field(default=0.45, gt=0, lt=1)
    val_share: float = Field(default=0.10, gt=0, lt=1)
    start: date | None = Field(default=None, gt=date(_FIRST_YEAR, 1, 1), lt=date(_LAST_YEAR, 1, 1))
    end: date | None = Field(default=None, gt=date(_FIRST_YEAR, 1, 1), lt=date(_LAST_YEAR, 1, 1))
    train: _Length | None = None
    val: _Length | None = None
    test: _Length | None = None
    first_test: datetime | None = None

    @model_validator(mode="before")
    @classmethod
    def _test_length_sets_the_folds(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and isinstance(given.get("folds"), bool):
            raise ValueError("folds takes a number, not true or false")
        return {"folds": None, **given} if isinstance(given, Mapping) and given.get("test") else given

    @field_validator("first_test")
    @classmethod
    def _in_utc(cls, time: datetime | None) -> datetime | None:
        if time and not _FIRST_YEAR <= time.year < _LAST_YEAR:
            raise ValueError(f"it must lie between the years {_FIRST_YEAR} and {_LAST_YEAR}")
        return time and time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)

    @model_validator(mode="after")
    def _places_the_windows(self) -> Self:
        if self.train_share + self.val_share >= 1:
            raise ValueError("train_share and val_share leave nothing for test; keep their sum under 1")
        if self.start and self.end and self.start >= self.end:
            raise ValueError("start must come before end")
        if not (self.folds or self.test):
            raise ValueError("give folds, or the length of test")
        if self.first_test and not (self.train and self.val and self.test):
            raise ValueError("first_test needs the lengths of train, val and test")
        return self
