"""Add the newest bars to the files that earlier downloads wrote. No other file is touched."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from cvn_assets.errors import FetchError, InputError
from cvn_assets.market.fetch import Exchange
from cvn_assets.market.fetch_file import Origin, origin_of
from cvn_assets.market.fetch_requests import RefusedError


def fetch_newest(exchange: str, files: Mapping[str, Sequence[Path]]) -> dict[str, str]:
    """`files` are each crypto's. Returns why, for each crypto that could not be brought up to date."""
    source_of = cache(partial(Exchange, exchange))
    problems: dict[str, str] = {}
    outage = None
    for crypto, paths in files.items():
        try:
            path, origin = _downloaded_file(exchange.lower(), paths)
            if outage:
                problems[crypto] = outage
                continue
            source = source_of(origin.timeframe)
            source.download(source.market(origin.market), origin.last_bar, path.parent, lambda _: None)
        except (RefusedError, InputError, OSError) as error:
            problems[crypto] = str(error)
        except FetchError as error:
            # Each further market would wait out the same retries.
            problems[crypto] = outage = str(error)
    return problems


def _downloaded_file(exchange: str, paths: Sequence[Path]) -> tuple[Path, Origin]:
    origins = {path: origin for path in paths if (origin := origin_of(path))}
    if not origins:
        raise InputError(
            "its candles were not written by `cvn fetch`, so they are left alone; download the market once"
            " with `cvn fetch`, or unset schedule.exchange and update the folder yourself"
        )
    path = max(origins, key=lambda each: origins[each].last_bar)
    if origins[path].exchange != exchange:
        raise InputError(
            f"its candles come from {origins[path].exchange} and schedule.exchange is {exchange};"
            " prices from two sources must not mix"
        )
    return path, origins[path]
