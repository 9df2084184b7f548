"""freqtrade's command with no network, for the Python that has freqtrade. Its markets are the whitelist."""

import sys

from freqtrade.exchange import Exchange
from freqtrade.main import main


def spot_market(pair):
    base, quote = pair.split("/")
    return {
        "symbol": pair,
        "base": base,
        "quote": quote,
        "active": True,
        "spot": True,
        "precision": dict.fromkeys(("price", "amount"), 1e-10),
        "limits": {name: {"min": None, "max": None} for name in ("amount", "cost", "leverage")},
    }


def list_whitelist(exchange, *_, **__):
    exchange._markets = {pair: spot_market(pair) for pair in exchange._config["exchange"]["pair_whitelist"]}


def forbid_network(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise ConnectionRefusedError("a backtest needs no network")


if __name__ == "__main__":
    sys.addaudithook(forbid_network)
    Exchange.reload_markets = list_whitelist
    main(sys.argv[1:])
