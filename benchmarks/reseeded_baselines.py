"""The gate on real candles, between baselines that differ only by seed. Any LOCK here is false.

CVN_TEST_DATA=DIR python -m benchmarks.reseeded_baselines
"""

import os
from itertools import permutations
from pathlib import Path

from cvn_assets import compare
from tests.evaluation.reseeded import reseeded_predictions
from tests.evaluation.studies import misses_zero, t_test_rejects

SEEDS = 10


def main() -> None:
    print("| Candles | Ordered pairs | t-test over cells rejects | Gate's interval misses 0 | LOCK |")
    print("| --- | --: | --: | --: | --: |")
    for timeframe in ("15m", "1h"):
        files = sorted(Path(os.environ["CVN_TEST_DATA"], "candles", timeframe).iterdir())
        table = reseeded_predictions(files, SEEDS).astype({"crypto": "category", "variant": "category"})
        outcomes = [
            compare(table[table["variant"].isin(pair)], baseline=pair[0])
            for pair in permutations(table["variant"].unique(), 2)
        ]
        rejected = sum(t_test_rejects(outcome, outcome.best.variant) for outcome in outcomes)
        missed = sum(misses_zero(outcome.best) for outcome in outcomes)
        locked = sum(outcome.decision == "LOCK" for outcome in outcomes)
        print(f"| {timeframe} | {len(outcomes)} | {rejected} | {missed} | {locked} |", flush=True)


if __name__ == "__main__":
    main()
