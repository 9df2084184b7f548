"""How often F1 to F6 block or suspect real folds whose context features are honest.

python -m benchmarks.context_folds FOLDER [--every 1] [--first 0]
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cvn_assets import diagnose
from cvn_assets.dataset.context import Context
from cvn_assets.dataset.feature_table import feature_table
from cvn_assets.dataset.history import History
from cvn_assets.dataset.labelled_bars import LabelledBars
from cvn_assets.dataset.series_file import read_series
from cvn_assets.dataset.walk_forward import plan_windows
from cvn_assets.market.candles import read_candle_files
from cvn_assets.market.folder import find_candle_files
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Features, Label

FEATURES = Features(
    market=["whole", "late", "delisted"],
    timeframes=["4h", "1d", "1w"],
    series=dict.fromkeys(["daily", "funding", "interest"], ""),
)


def context_of(crypto: str, own: pd.DataFrame, others: list[pd.DataFrame]) -> Context:
    """Three coins, of which two are cut short, and three series in the shapes of common ones."""
    whole, late, delisted = others
    market = {"whole": whole, "late": late[len(late) // 2 :], "delisted": delisted[: 2 * len(delisted) // 3]}
    premium = np.log(own["close"].resample("8h", label="right").last()).diff() * 0.002
    series = {
        "daily": whole.resample("D").agg({"close": "last", "volume": "sum"}),
        "funding": premium.clip(-3e-5, 3e-5).rename("rate") + 1e-4,
        "interest": (late["volume"] * late["close"]).rolling(200).sum().shift().rename("interest"),
    }
    return Context(crypto, market.__getitem__, {name: read_series(table) for name, table in series.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--first", type=int, default=0)
    given = parser.parse_args()
    coins = {name: read_candle_files(paths) for name, paths in find_candle_files(given.folder).files.items()}
    longest = max(map(len, coins.values()))
    coins = {name: candles for name, candles in coins.items() if len(candles) > 0.95 * longest}
    counts = Counter[str]()
    for crypto in list(coins)[given.first :: given.every]:
        candles = coins[crypto]
        table = feature_table(candles, FEATURES, context_of(crypto, candles, list(coins.values())[-3:]))
        bars = LabelledBars(candles, Label(), table)
        for number, window in enumerate(
            plan_windows({crypto: History.of(candles)}, WalkForward(), Label()), 1
        ):
            verdict = diagnose(replace(bars.fold(window), feature_settings=FEATURES))
            state = "suspected" if verdict.suspected_columns else verdict.status
            counts[state] += 1
            if state != "NO_DIVERGENCE":
                print(crypto, number, verdict.notes, flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
