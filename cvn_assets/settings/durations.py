"""Lengths of time, as settings, exchanges and file names spell them."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator

UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_UNIT = "(?P<unit>s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wk|weeks?)"
_SPELLINGS = (rf"(?P<count>[1-9]\d{{0,3}}) ?{_UNIT}", r"(?P<unit>[mhdw])(?P<count>[1-9]\d?)")
_WORDS = {"minute": "1m", "hour": "1h", "hourly": "1h", "day": "1d", "daily": "1d", "weekly": "1w"}


def parse_duration(text: str) -> timedelta | None:
    """The length that `15m`, `15min`, `M15` or `hourly` names, or None for other text."""
    if text == "1M":
        return None  # A month to exchanges, which has no fixed length.
    text = text.strip().lower()
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, _WORDS.get(text, text)):
            return timedelta(seconds=int(match["count"]) * UNIT_SECONDS[match["unit"][0]])
    return None


def duration(text: str) -> timedelta:
    # Some write 3M for three months, and others for three minutes.
    if text.strip().endswith("M") or (length := parse_duration(text)) is None:
        raise ValueError(f'{text!r} is no length of time; write one such as "30m", "4h", "60d" or "8w"')
    return length


def duration_name(length: timedelta) -> str:
    seconds = length.total_seconds()
    unit = next((unit for unit, each in UNIT_SECONDS.items() if seconds % each == 0), "s")
    return f"{seconds / UNIT_SECONDS[unit]:g}{unit}"


# One spelling for each length, or "24h" and "1d" would make two recipes of one.
Duration = Annotated[str, AfterValidator(lambda text: duration_name(duration(text)))]
