"""Our trades beside those that freqtrade's backtester makes of the same signals, by the example strategy.

python -m benchmarks.freqtrade_trades CANDLES [--share 0.1] [--no-stacking]

`make .venv/freqtrade/installed` installs freqtrade.

Models are refitted on the older half of the candles. They would stand aside on real candles, so the bars of
the newer half with the highest probabilities are marked `trade`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pandas as pd

from cvn_assets.dataset.labels import triple_barrier
from cvn_assets.market.candles import read_candles
from cvn_assets.metrics.trades import BPS_PER_UNIT, Exits
from cvn_assets.settings.dataset import Label
from cvn_assets.settings.limits import Trading

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "freqtrade"
FREQTRADE_PYTHON = ROOT / ".venv" / "freqtrade" / "bin" / "python"
CVN = Path(sys.executable).with_name("cvn")
_PRINT_SIGNALS = "import sys; print(open(sys.argv[1] + '/' + sys.argv[4].replace('/', '_')).read())"


def our_trades(candles, signals):
    """As a study plays them, by crypto and the time of entry. Bars with no whole horizon have no trade."""
    tables = []
    for crypto, bars in candles.items():
        labels = triple_barrier(bars, Label())
        bought = labels.index.isin(signals["timestamp"][signals["trade"] & (signals["crypto"] == crypto)])
        times = (labels.index.to_numpy("datetime64[ns]"), labels["label_end"].to_numpy("datetime64[ns]"))
        trades = Exits(*times, labels["trade_return"].to_numpy()).play(bought)
        entered = bars.index[bars.index.get_indexer(labels.index[trades["row"]]) + 1]
        net = trades["gross"] - Trading().round_trip_cost
        tables.append(pd.DataFrame({"crypto": crypto, "entered": entered, "net": net}))
    return pd.concat(tables).set_index(["crypto", "entered"])["net"]


def freqtrade_trades(candles, command, timeframe, folder, **changes):
    """The example's backtest, with `command` in the place of `cvn signals`."""
    data = folder / "data" / "binance"
    data.mkdir(parents=True)
    for crypto, bars in candles.items():
        bars.rename_axis("date").reset_index().to_feather(data / f"{crypto}-{timeframe}.feather")
    config = json.loads((EXAMPLE / "config.json").read_text()) | changes
    config |= {"cvn_signals": list(map(str, command)), "timeframe": timeframe}
    config["exchange"]["pair_whitelist"] = [crypto.replace("_", "/") for crypto in candles]
    (folder / "config.json").write_text(json.dumps(config))
    options = ["--userdir", folder, "--strategy-path", EXAMPLE, "--fee", Trading().round_trip_cost / 2]
    launcher = [FREQTRADE_PYTHON, "-B", Path(__file__).with_name("offline_freqtrade.py")]
    done = subprocess.run(
        list(map(str, [*launcher, "backtesting", "--config", folder / "config.json", *options])),
        capture_output=True,
        text=True,
    )
    # freqtrade logs what a strategy raises, and goes on.
    if done.returncode or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr[-4000:])
    (archive,) = folder.glob("backtest_results/*.zip")
    result = json.loads(zipfile.Path(archive, f"{archive.stem}.json").read_text())
    trades = pd.DataFrame(result["strategy"]["CvnSignals"]["trades"])
    index = [trades["pair"].str.replace("/", "_"), pd.to_datetime(trades["open_date"], utc=True)]
    return trades.set_index(index).rename_axis(["crypto", "entered"])["profit_ratio"]


def agreement(ours, theirs):
    """freqtrade's trades after the last of ours are left out, as their horizons run past the candles."""
    last = ours.reset_index().groupby("crypto")["entered"].max()
    theirs = theirs[[entered <= last[crypto] for crypto, entered in theirs.index]]
    return {
        "our trades": len(ours),
        "freqtrade's trades": len(theirs),
        "share of ours taken": ours.index.isin(theirs.index).mean(),
        "our mean net, bps": ours.mean() * BPS_PER_UNIT,
        "freqtrade's mean net, bps": theirs.mean() * BPS_PER_UNIT,
    }


def recorded_signals(candles, timeframe, share, folder):
    """The signals, and a command that prints them as `cvn signals` would."""
    middle = next(bars.index[len(bars) // 2] for bars in candles.values())
    (folder / "candles").mkdir()

    def cvn(*arguments, until=None):
        for crypto, bars in candles.items():
            bars[:until].to_parquet(folder / "candles" / f"{crypto}-{timeframe}.parquet")
        return subprocess.run([CVN, *arguments], cwd=folder, stdout=subprocess.PIPE).stdout

    (folder / "cvn.toml").write_text('data.candles = "candles"')
    cvn("refit", until=middle)
    signals = pd.DataFrame(json.loads(cvn("signals", "--json", "--since", middle.isoformat())))
    signals["trade"] = signals.groupby("crypto")["probability"].rank(pct=True) > 1 - share
    for crypto, rows in signals.groupby("crypto"):
        (folder / crypto).write_text(json.dumps(rows.to_dict("records")))
    signals["timestamp"] = pd.to_datetime(signals["timestamp"])
    return signals, [sys.executable, "-c", _PRINT_SIGNALS, folder]


def compare_on(folder_of_candles, share, folder, **changes):
    files = sorted(folder_of_candles.glob("*_*-*"))
    candles = {path.stem.partition("-")[0]: read_candles(path) for path in files}
    timeframe = files[0].stem.partition("-")[2]
    signals, command = recorded_signals(candles, timeframe, share, folder)
    ours = our_trades(candles, signals)
    theirs = freqtrade_trades(candles, command, timeframe, folder, **changes)
    each = {crypto: agreement(own, theirs.loc[[crypto]]) for crypto, own in ours.groupby("crypto")}
    return pd.DataFrame({**each, "all": agreement(ours, theirs)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("candles", type=Path, help="a folder of files named like BTC_USDT-15m.feather")
    parser.add_argument("--share", type=float, default=0.1, help="of the bars that are marked `trade`")
    parser.add_argument("--no-stacking", action="store_true", help="no entry in the candle of an exit")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = compare_on(given.candles, given.share, Path(folder), position_stacking=not given.no_stacking)
    print(found.to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
