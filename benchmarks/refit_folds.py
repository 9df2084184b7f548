"""How often a refit on healthy real candles is blocked, fails or is suspected of a leak.

    python -m benchmarks.refit_folds

The calendar is fixed 12 weeks before the candles end, and the default recipe is refitted as they grow.
"""

import logging
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sample_folds import data_folder, real_candles
from benchmarks.weekly_replay import configure, write_candles
from cvn_assets.events import logger
from cvn_assets.live.refit import refit
from cvn_assets.market.candles import read_candles
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.store.opening import open_home


def main() -> None:
    logger.setLevel(logging.ERROR)
    universe = {path.stem: read_candles(path) for path in (data_folder() / "universe").glob("*.feather")}
    for name, candles, every in (
        ("5 coins at 15m", real_candles("15m"), 4),
        ("5 coins at 1h", real_candles("1h"), 1),
        ("40 coins at 1h", universe, 6),
    ):
        outcomes, started = [], time.process_time()
        with TemporaryDirectory() as scratch:
            project, home = Path(scratch), open_home(Path(scratch, ".cvn"))
            configure(project, {})
            for weeks_left in range(12, -1, -every):
                write_candles(project, candles, weeks_left)
                adopt(home, project / "cvn.toml", None, None)
                outcomes += refit(home)
        states = Counter(one.state for one in outcomes)
        suspected = sum(one.state == "promoted" and bool(one.version.suspected_columns) for one in outcomes)
        seconds = (time.process_time() - started) / len(outcomes)
        print(f"{name}: {dict(states)}, {suspected} suspected, {seconds:.2f} CPU s each", flush=True)
        for one in outcomes:
            if one.reason:
                print(f"  {one.crypto} {one.state}: {one.reason}", flush=True)


if __name__ == "__main__":
    main()
