"""The real ccxt client against a loopback server that answers as Binance's REST API is documented to."""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from typer.testing import CliRunner

from cvn_assets import read_candles
from cvn_assets.cli.main import app
from cvn_assets.errors import FetchError, InputError
from cvn_assets.market import fetch
from tests.market.candle_samples import assert_same, make_bars

ccxt = pytest.importorskip("ccxt")

STEP_MS = 900_000
BARS = make_bars(2500, start="2024-01-01")
FINISHED = BARS[:-1]
TOO_MANY = (429, {"code": -1003, "msg": "Too many requests"}, {"Retry-After": "7"})
DOWN = (503, "Service Unavailable", {})
EMPTY = (200, [], {})


def milliseconds(moment):
    return int(moment.timestamp() * 1000)


class Binance(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, body, headers = self.server.answer(url.path, dict(parse_qsl(url.query)))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Binance)
        self.bars, self.answers_within_page = BARS, False
        self.faults, self.starts, self.waits, self.throttled = {}, [], [], []

    def answer(self, path, query):
        if path.endswith("/time"):
            return 200, {"serverTime": milliseconds(self.bars.index[-1]) + 60_000}, {}
        if path.endswith("/exchangeInfo"):
            market = {"status": "TRADING", "quoteAsset": "USDT", "isSpotTradingAllowed": True, "filters": []}
            markets = [{"symbol": f"{coin}USDT", "baseAsset": coin, **market} for coin in ("BTC", "ETH")]
            return 200, {"symbols": markets if path.startswith("/api/") else []}, {}
        start, limit = int(query["startTime"]), int(query["limit"])
        self.starts.append(start)
        if len(self.starts) in self.faults:
            return self.faults[len(self.starts)]
        rows = [[milliseconds(at), *map(str, bar)] for at, *bar in self.bars.itertuples()]
        end = start + limit * STEP_MS if self.answers_within_page else float("inf")
        page = [[*row, row[0] + STEP_MS - 1, "0", 1, "0", "0", "0"] for row in rows if start <= row[0] < end]
        return 200, page[:limit], {}


@pytest.fixture
def server(monkeypatch):
    server = Server()

    class Local(ccxt.binance):
        def __init__(self, config):
            super().__init__(config)
            base = f"http://127.0.0.1:{server.server_port}"
            self.urls["api"] = {name: base + urlsplit(url).path for name, url in self.urls["api"].items()}

        def throttle(self, cost=None):
            server.throttled.append(cost)

    monkeypatch.setattr(ccxt, "binance", Local)
    monkeypatch.setattr(fetch, "time", SimpleNamespace(sleep=server.waits.append, monotonic=time.monotonic))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def download(server, tmp_path):
    def run(symbol="BTC/USDT", since="2024-01-01"):
        exchange = fetch.Exchange("binance", "15m")
        start = pd.Timestamp(since, tz="UTC")
        return read_candles(exchange.download(exchange.market(symbol), start, tmp_path, lambda _: None))

    return run


def test_the_command_pages_and_drops_the_unfinished_bar(server, tmp_path):
    done = CliRunner().invoke(
        app, ["fetch", "BTC/USDT", "ethusdt", "--since", "2023-12-01", "--out", str(tmp_path)]
    )
    assert done.exit_code == 0, done.exception
    assert "ETH/USDT: 2,499 bars" in done.stdout
    assert "gave nothing earlier" in done.stdout
    assert len(server.throttled) > len(server.starts) == 6
    for coin in ("BTC", "ETH"):
        assert_same(read_candles(tmp_path / f"{coin}_USDT-15m.parquet"), FINISHED)


def test_passing_faults_lose_no_bar(server, download):
    server.faults = {2: TOO_MANY, 3: DOWN, 4: EMPTY}
    assert_same(download(), FINISHED)
    assert server.waits == [7, 2]


def test_empty_pages_before_a_listing_and_in_an_outage_are_not_the_end(server, download):
    server.bars, server.answers_within_page = BARS.drop(BARS.index[100:2400]), True
    assert_same(download(since="2023-11-01"), server.bars[:-1])


def test_a_failed_download_keeps_its_bars_and_resumes(server, download):
    server.faults = dict.fromkeys(range(2, 8), DOWN)
    with pytest.raises(FetchError, match="again later to resume"):
        download()
    assert_same(download(), FINISHED)
    assert server.starts[7] == milliseconds(BARS.index[1000])


def test_a_later_download_adds_only_earlier_and_newer_bars(server, download):
    server.bars = BARS[:2400]
    download(since="2024-01-03")
    server.bars, server.starts = BARS, []
    assert_same(download(), FINISHED)
    assert server.starts == [milliseconds(BARS.index[at]) for at in (0, 2399)]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((418, {"code": -1003, "msg": "Banned"}, {"Retry-After": "3600"}), "again in 3600 seconds"),
        ((400, {"code": -1121, "msg": "Invalid symbol."}, {}), "refused the request .*Invalid symbol"),
        ((200, "<html>Log in</html>", {}), "not market data"),
    ],
)
def test_a_refusal_ends_the_download_at_once(server, download, fault, message):
    server.faults = {1: fault}
    with pytest.raises(FetchError, match=message):
        download()
    assert len(server.starts) == 1


@pytest.mark.parametrize(
    ("stamp", "message"), [({}, "must not mix"), ({"cvn_fetch_format": 2}, "newer release")]
)
def test_a_file_from_elsewhere_is_left_alone(download, tmp_path, stamp, message):
    theirs = BARS[:9].copy()
    theirs.attrs = stamp
    theirs.to_parquet(path := tmp_path / "BTC_USDT-15m.parquet")
    with pytest.raises(InputError, match=message):
        download()
    assert len(read_candles(path)) == 9


def test_wrong_arguments_suggest_the_fix(download):
    for attempt, message in [
        (lambda: fetch.Exchange("binanse", "15m"), "try binance"),
        (lambda: fetch.Exchange("binance", "7m"), "choose from .*15m"),
        (lambda: download("BTC/USD"), "try BTC/USDT"),
        (lambda: download(since="2030-01-01"), "start earlier"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_without_ccxt_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ccxt", None)
    with pytest.raises(InputError, match="pip install"):
        fetch.Exchange("binance", "15m")
