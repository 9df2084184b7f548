"""The length of a bar, as settings, exchanges and file names spell it."""

import pandas as pd

from cvn_assets.settings.durations import UNIT_SECONDS, parse_duration


def parse_timeframe(text: str) -> pd.Timedelta | None:
    length = parse_duration(text)
    return None if length is None else pd.Timedelta(length).as_unit("ns")


def timeframe_name(step: pd.Timedelta) -> str:
    seconds = step.total_seconds()
    unit = next((unit for unit, length in UNIT_SECONDS.items() if seconds % length == 0), "s")
    return f"{seconds / UNIT_SECONDS[unit]:g}{unit}"
