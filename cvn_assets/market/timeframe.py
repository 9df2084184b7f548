"""The length of a bar, as settings, exchanges and file names spell it."""

import re

import pandas as pd

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_UNIT = "(?P<unit>s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wk|weeks?)"
_SPELLINGS = (rf"(?P<count>[1-9]\d{{0,3}}) ?{_UNIT}", r"(?P<unit>[mhdw])(?P<count>[1-9]\d?)")
_WORDS = {"minute": "1m", "hour": "1h", "hourly": "1h", "day": "1d", "daily": "1d", "weekly": "1w"}


def parse_timeframe(text: str) -> pd.Timedelta | None:
    """The length that `15m`, `15min`, `M15` or `hourly` names, or None for other text."""
    if text == "1M":
        return None  # A month to exchanges, which has no fixed length.
    text = text.strip().lower()
    for spelling in _SPELLINGS:
        if match := re.fullmatch(spelling, _WORDS.get(text, text)):
            return pd.Timedelta(seconds=int(match["count"]) * _SECONDS[match["unit"][0]])
    return None


def timeframe_name(step: pd.Timedelta) -> str:
    seconds = step.total_seconds()
    unit = next((unit for unit, length in _SECONDS.items() if seconds % length == 0), "s")
    return f"{seconds / _SECONDS[unit]:g}{unit}"
