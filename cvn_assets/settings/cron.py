"""Five-field cron expressions, in UTC. Dagster runs them, but settings are read without importing it."""

import calendar
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_PART = re.compile(r"(?:\*|(\w+)-(\w+))(?:/([1-9][0-9]?))?|(\w+)", re.ASCII)
_LEAP_YEAR = 2024


class _Field(NamedTuple):
    name: str
    first: int
    last: int
    words: str = ""

    def values(self, text: str) -> set[int]:
        found: set[int] = set()
        for part in text.split(","):
            if not (match := _PART.fullmatch(part)):
                raise ValueError(f"{part!r} is no {self.name}; write it like 5, 1-5, 1,3,5, */2 or *")
            start, end, step, alone = match.groups()
            low, high = self._number(alone or start, self.first), self._number(alone or end, self.last)
            if start and low >= high:
                raise ValueError(f"the range {part!r} must run from a lower {self.name} to a higher one")
            found.update(range(low, high + 1, int(step or 1)))
        return found

    def _number(self, word: str | None, otherwise: int) -> int:
        if word is None:
            return otherwise
        if word in self.words.split():
            return self.first + self.words.split().index(word)
        if word.isdecimal() and self.first <= int(word) <= self.last:
            return int(word)
        raise ValueError(f"the {self.name} must be from {self.first} to {self.last}, not {word!r}")


_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day", 1, 31),
    _Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    _Field("weekday", 0, 7, "sun mon tue wed thu fri sat"),
)


class Cron:
    """Raises `ValueError`, with the cause, for an expression that is malformed or never comes due."""

    def __init__(self, expression: str) -> None:
        texts = _SHORTHANDS.get(expression.strip().lower(), expression.lower()).split()
        if len(texts) != len(_FIELDS):
            raise ValueError(
                f"{expression!r} is not five fields (minute, hour, day, month, weekday);"
                ' "5 0 * * mon" is 00:05 UTC on Mondays'
            )
        self.text = " ".join(texts)
        self._minutes, self._hours, self._days, self._months, weekdays = map(_Field.values, _FIELDS, texts)
        self._weekdays = {day % 7 for day in weekdays}
        # Versions of cron disagree on whether one of the two is then enough.
        if texts[2] != "*" and texts[4] != "*":
            raise ValueError("name either the day of the month or the weekday, and leave the other as *")
        if all(min(self._days) > calendar.monthrange(_LEAP_YEAR, month)[1] for month in self._months):
            raise ValueError(f"{expression!r} never comes due, as its months have no such day")

    def last_due(self, by: datetime) -> datetime:
        moment = by.astimezone(UTC).replace(second=0, microsecond=0)
        while True:
            is_the_day = moment.day in self._days and moment.isoweekday() % 7 in self._weekdays
            if not (is_the_day and moment.month in self._months):
                moment = moment.replace(hour=0, minute=0)
            elif moment.hour in self._hours and moment.minute in self._minutes:
                return moment
            moment -= timedelta(minutes=1)
