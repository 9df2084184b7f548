"""What each crypto's current model says, for a home and a time as a user names them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from statistics import mode

import pandas as pd

from cvn_assets.errors import CvnError, InputError
from cvn_assets.io.times import parse_times
from cvn_assets.live.inputs import LiveInputs, NotListedError, crypto_named
from cvn_assets.live.judgement import Studies
from cvn_assets.live.signals.row import Signal, as_table
from cvn_assets.live.signals.scoring import last_signal, signals_since
from cvn_assets.settings.durations import duration_name
from cvn_assets.settings.market import Data
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import cryptos_with_models, current_versions
from cvn_assets.store.opening import open_used_home
from cvn_assets.store.stored_settings import StoredSettings

Time = str | date | None


def signals(
    home: Path | str = ".cvn",
    at: Time = None,
    *,
    cryptos: Iterable[str] | str | None = None,
    since: Time = None,
) -> pd.DataFrame:
    """One row for each crypto's last finished bar: its probability, and whether to trade it.

    Args:
        home: The study's folder, in which `cvn refit` has made the models.
        at: Answer as of this past time, with no later candle. It is UTC unless it has an offset.
        cryptos: Only these. `BTC/USDT` will do for `BTC_USDT`.
        since: Give a row for every bar that opens from this time on, each as of its own close.

    Returns:
        `crypto`, `timestamp` (the bar's open), `probability`, `trade`, `reason` (all that forbids a trade),
        the prices `take_profit` and `stop_loss`, `hold_until`, `trained_until` and `health`. A crypto that
        cannot be scored has a row too, with the cause as its reason.

    Raises:
        InputError: The home has no study of candles, a crypto is unknown, or a time is not a past one.

    Example:
        >>> from cvn_assets import signals
        >>> rows = signals(".cvn")
        >>> to_buy = rows.loc[rows["trade"], ["crypto", "take_profit", "stop_loss", "hold_until"]]
    """
    return as_table(find_signals(open_inputs(home, at), cryptos, since))


def open_inputs(root: Path | str, at: Time) -> LiveInputs:
    clock = _past_time(at, "at")
    if (home := open_used_home(Path(root))) is None:
        raise InputError(f"there is no study in {root}; run `cvn run --candles DIR`, and then `cvn refit`")
    settings = StoredSettings.read(home).updated(None, None, None).settings
    inputs = LiveInputs(home, settings, clock)
    try:
        _ = inputs.source.offered
    except InputError:
        # One file of another timeframe leaves the folder undecided. The models know theirs.
        if settings.data.timeframe or not (timeframe := _timeframe_of_models(home)):
            raise
        data = settings.data.changed(timeframe=timeframe)
        return LiveInputs(home, settings.model_copy(update={"data": data}), clock)
    return inputs


def find_signals(inputs: LiveInputs, cryptos: Iterable[str] | str | None, since: Time) -> list[Signal]:
    if (start := _past_time(since, "since")) and start > inputs.clock:
        raise InputError(f"since is {start:%F %R} UTC, which is after at; give an earlier time")
    data, studies, rows = inputs.settings.data, Studies(inputs.home), list[Signal]()
    chosen = _chosen(inputs, [cryptos] if isinstance(cryptos, str) else cryptos)
    unlisted = []
    for crypto in chosen:
        try:
            if left_out := _why_left_out(crypto, data):
                raise InputError(left_out)
            if start is None:
                rows.append(last_signal(inputs, studies, crypto))
            else:
                rows += signals_since(inputs, studies, crypto, start)
        except (CvnError, OSError) as error:
            # A home that held only the candles of that time would not know this crypto.
            if isinstance(error, NotListedError) and cryptos is None:
                unlisted.append(crypto)
            else:
                rows.append(Signal(crypto, reasons=(str(error),)))
    if unlisted and unlisted == chosen:
        raise InputError(f"the candles do not begin before {inputs.clock:%F %R} UTC; give a later time")
    return rows


def _chosen(inputs: LiveInputs, names: Iterable[str] | None) -> list[str]:
    """A crypto that has a model keeps its row when its file is gone, until the settings leave it out."""
    offered = inputs.source.offered
    if names is not None and set(names := list(names)) <= set(offered):
        return sorted(set(names))
    known: Sequence[str] = sorted({*offered, *cryptos_with_models(inputs.home)})
    if names is not None:
        return sorted({crypto_named(name, known) for name in names})
    return [crypto for crypto in known if not _why_left_out(crypto, inputs.settings.data)] or inputs.cryptos


def _why_left_out(crypto: str, data: Data) -> str | None:
    if crypto in data.exclude:
        return "data.exclude leaves it out"
    return "data.include leaves it out" if data.include and crypto not in data.include else None


def _timeframe_of_models(home: Home) -> str | None:
    steps = [version.bar_seconds for version in current_versions(home, cryptos_with_models(home))]
    return duration_name(pd.Timedelta(seconds=mode(steps))) if steps else None


def _past_time(given: Time, name: str) -> pd.Timestamp | None:
    if given is None:
        return None
    try:
        (time,) = parse_times(pd.Series([str(given)]), name)
    except InputError as error:
        cause = str(error).partition(": ")[2].partition(";")[0]
        raise InputError(f"{name}: {cause}; write a time such as 2024-09-01 or 2024-09-01T12:00Z") from None
    if time > (now := datetime.now(UTC)):
        raise InputError(f"{name}: {time:%F %T} UTC is in the future, as it is now {now:%F %T} UTC")
    return time
