"""Download one market's finished bars through ccxt, into a file that a later download extends."""

import json
import time
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.errors import FetchError, InputError
from cvn_assets.events import log_event
from cvn_assets.io.limits import check_size
from cvn_assets.market.columns import COLUMNS
from cvn_assets.market.fetch_file import FetchedFile
from cvn_assets.market.timeframe import parse_timeframe

T = TypeVar("T")

_RETRY_WAITS_SECONDS = (1, 2, 4, 8, 16)
_LONGEST_WAIT_SECONDS = 120
_SAVE_EVERY_SECONDS = 30
_SAFE_PAGE_BARS = 100
"""For an exchange whose page size ccxt does not know."""


class Exchange:
    """An exchange's bars of one timeframe. ccxt spaces the requests to the exchange's rate limit."""

    def __init__(self, name: str, timeframe: str) -> None:
        try:
            import ccxt
        except ModuleNotFoundError:
            raise InputError("downloading needs ccxt; install it with `pip install ccxt`") from None
        self.name, self.timeframe, self._ccxt = name.lower(), timeframe, ccxt
        if self.name not in ccxt.exchanges:
            raise InputError(f"ccxt knows no exchange {name!r}{_suggestion(self.name, ccxt.exchanges)}")
        self._client = getattr(ccxt, self.name)({"enableRateLimit": True})
        offered = [each for each in self._client.timeframes or () if parse_timeframe(each)]
        if not self._client.has.get("fetchOHLCV") or not offered:
            raise InputError(f"{self.name} offers no candles; choose another exchange")
        if timeframe not in offered:
            raise InputError(f"{self.name} has no timeframe {timeframe!r}; choose from {', '.join(offered)}")
        self._step_ms = self._client.parse_timeframe(timeframe) * 1000

    def market(self, symbol: str) -> str:
        """The exchange's own name for a market, which may be typed as `btc-usdt` or `BTCUSDT`."""
        markets = list(self._ask(self._client.load_markets))
        separators = str.maketrans("", "", "/-_")
        matches = [
            m for m in markets if m.upper().translate(separators) == symbol.upper().translate(separators)
        ]
        if symbol in markets or len(matches) == 1:
            return symbol if symbol in markets else matches[0]
        raise InputError(f"{self.name} has no market {symbol!r}{_suggestion(symbol.upper(), markets)}")

    def download(
        self, market: str, since: pd.Timestamp, folder: Path, on_page: Callable[[float], None]
    ) -> Path:
        """Add the bars that the market's file lacks. `on_page` is told each page's share of the period."""
        file = FetchedFile(folder, self.name, market, self.timeframe)
        # A bar is finished by the exchange's clock: a local one that runs fast would keep half a bar.
        clock = self._client.fetch_time if self._client.has.get("fetchTime") else self._client.milliseconds
        start, last_open = int(since.timestamp() * 1000), self._ask(clock) - self._step_ms
        if start > last_open:
            raise InputError(f"no {self.timeframe} bar has finished since {since:%Y-%m-%d}; start earlier")
        check_size((last_open - start) // self._step_ms, len(COLUMNS), f"{market} since {since:%Y-%m-%d}")

        stored, page_bars, saved_at = file.open_times_ms(), self._page_bars(market), time.monotonic()
        run_ends = stored[np.diff(stored, append=np.iinfo(np.int64).max) > self._step_ms]
        cursor = shown = start
        try:
            while (cursor := self._first_missing(cursor, stored, run_ends)) <= last_open:
                # An empty page is asked for twice, so that a passing fault leaves no gap.
                page = self._page(market, cursor, page_bars) or self._page(market, cursor, page_bars)
                file.add([bar for bar in page if bar[0] <= last_open])
                # Some exchanges answer only within one page's span, so an empty one is not the end.
                skipped = max(page_bars - 1, 1) * self._step_ms
                cursor = max(bar[0] for bar in page) + self._step_ms if page else cursor + skipped
                on_page((cursor - shown) / (last_open + self._step_ms - start))
                shown = cursor
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    file.save()
                    saved_at = time.monotonic()
        finally:
            file.save()
        if not file.path.exists():
            raise FetchError(f"{self.name} has no {self.timeframe} bars of {market} since {since:%Y-%m-%d}")
        return file.path

    def _first_missing(self, cursor: int, stored: NDArray, run_ends: NDArray) -> int:
        """Skip the unbroken run of stored bars that the cursor stands in, if any."""
        at = np.searchsorted(stored, cursor)
        if at == len(stored) or stored[at] - cursor >= self._step_ms:
            return cursor
        return int(run_ends[np.searchsorted(run_ends, cursor)]) + self._step_ms

    def _page_bars(self, market: str) -> int:
        return self._client.feature_value(market, "fetchOHLCV", "limit") or _SAFE_PAGE_BARS

    def _page(self, market: str, since_ms: int, bars: int) -> list[list[Any]]:
        def request() -> list[list[Any]]:
            page = self._client.fetch_ohlcv(market, self.timeframe, since_ms, bars)
            if not page:
                json.loads(self._client.last_http_response)  # ccxt takes a web page for an empty list.
            return [bar for bar in page if bar[0] >= since_ms]

        return self._ask(request)

    def _ask(self, request: Callable[[], T]) -> T:
        waits = iter(_RETRY_WAITS_SECONDS)
        while True:
            self._client.last_response_headers = None
            try:
                return request()
            except self._ccxt.OperationFailed as error:
                asked = (self._client.last_response_headers or {}).get("Retry-After", "")
                wait = next(waits, None)
                if wait is None or (asked.isdigit() and int(asked) > _LONGEST_WAIT_SECONDS):
                    when = f"in {asked} seconds" if asked.isdigit() else "later"
                    raise FetchError(
                        f"{self.name} does not answer ({_cause(error)}); run the command again {when} to"
                        " resume, or choose another exchange"
                    ) from None
                wait = max(wait, int(asked) if asked.isdigit() else 0)
                log_event("fetch_retry", exchange=self.name, wait_seconds=wait, cause=type(error).__name__)
                time.sleep(wait)
            except self._ccxt.BaseError as error:
                raise FetchError(f"{self.name} refused the request ({_cause(error)})") from None
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                # ccxt parses whatever comes back, such as a proxy's login page, without checking it.
                raise FetchError(
                    f"{self.name} sent a reply that is not market data; check the connection and try again"
                ) from error


def _suggestion(given: str, known: list[str]) -> str:
    close = get_close_matches(given, known, n=3) or known[:3]
    return f"; try {' or '.join(close)}"


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:200]
