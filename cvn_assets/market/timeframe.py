"""The length of a bar, as settings, exchanges and file names spell it."""

import pandas as pd

from cvn_assets.settings.durations import parse_duration


def parse_timeframe(text: str) -> pd.Timedelta | None:
    length = parse_duration(text)
    return None if length is None else pd.Timedelta(length).as_unit("ns")
