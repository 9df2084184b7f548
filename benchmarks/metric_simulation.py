"""For each metric, how often 40 useless variants end in a LOCK, and how often a true lift does.

It takes about six minutes on one core.

python -m benchmarks.metric_simulation [MARKETS_A_ROW]
"""

import sys
from dataclasses import replace

import numpy as np

from cvn_assets.evaluation.measures import measure_of
from cvn_assets.settings.limits import METRICS
from tests.evaluation.looks import SKILL, Trials
from tests.evaluation.studies import Market

VARIANTS = 40
BASELINES = 6
ORDERS = 20
SMALL = Market(cryptos=2, rows=400)
NULLS = {
    "Independent lifts and cryptos": replace(SMALL, like_baseline=0.95, correlation=0),
    "Variants and cryptos correlate at 0.8": replace(SMALL, like_each_other=0.8, correlation=0.8),
    "Luck in each cell's and fold's fits": replace(SMALL, cell_fit_noise=0.05, fold_fit_noise=0.08),
    "More luck, and 3 folds": replace(SMALL, folds=3, rows=667, fold_fit_noise=0.1),
}
WAYS = ("One variant", "40 together", "In turn, kept", "In turn, removed")
EXTRA_SKILLS = (0.05, 0.1, 0.15, 0.2)
TRIES = (1, 4, 40)


def all_alike(market: Market) -> bool:
    """Then several models take a turn as the baseline, and half as many markets will do."""
    return not (market.like_baseline or market.like_each_other)


def false_locks(market: Market, seed: int) -> np.ndarray:
    """Metrics × `WAYS`."""
    measured, random = Trials.of(market, seed, [SKILL] * VARIANTS), np.random.default_rng(seed)
    others = [*measured.evidence.contrasts] if all_alike(market) else []
    found = []
    for trials in (measured, *map(measured.against, others[: BASELINES - 1])):
        names = [*trials.evidence.contrasts]
        orders = [random.permutation(names).tolist() for _ in range(ORDERS)]
        found.append(
            [
                [
                    np.mean([trials.locks([name], metric, 1) for name in names]),
                    trials.locks(names, metric, VARIANTS),
                    np.mean([trials.ever_locks(order, metric, keep=True) for order in orders]),
                    np.mean([trials.ever_locks(order, metric, keep=False) for order in orders]),
                ]
                for metric in METRICS
            ]
        )
    return np.mean(found, axis=0)


def print_false_locks(repeats: int) -> None:
    print(f"| No true lift | Metric | {' | '.join(WAYS)} |\n| --- | --- |{' --: |' * len(WAYS)}")
    for name, market in NULLS.items():
        seeds = range(repeats // 2 if all_alike(market) else repeats)
        found = np.array([false_locks(market, seed) for seed in seeds])
        errors = found.std(axis=0, ddof=1) / np.sqrt(len(seeds))
        for metric, rates, own in zip(METRICS, found.mean(axis=0), errors, strict=True):
            shown = " | ".join(
                f"{rate:.1%} ± {100 * error:.1f}" for rate, error in zip(rates, own, strict=True)
            )
            print(f"| {name} | `{metric}` | {shown} |", flush=True)


def print_power(repeats: int) -> None:
    lifts, locked, names = [], [], [f"v{number}" for number in range(len(EXTRA_SKILLS))]
    for seed in range(repeats):
        trials = Trials.of(Market(), seed, [SKILL + extra for extra in EXTRA_SKILLS])
        lifts.append([[trials.evidence.contrasts[n].changes[m].value for n in names] for m in METRICS])
        locked.append([[[trials.locks([n], m, tries) for tries in TRIES] for n in names] for m in METRICS])
    columns = "".join(f" LOCK, with tries at {tries} |" for tries in TRIES)
    print(f"\n| Metric | Mean lift |{columns}\n| --- | --: |{' --: |' * len(TRIES)}")
    for metric, sizes, rates in zip(METRICS, np.mean(lifts, axis=0), np.mean(locked, axis=0), strict=True):
        for size, own in zip(sizes, rates, strict=True):
            shown = " | ".join(f"{rate:.0%}" for rate in own)
            print(f"| `{metric}` | {measure_of(metric, 'day').amount(size)} | {shown} |")


def main(repeats: int = 80) -> None:
    print_false_locks(repeats)
    print_power(repeats)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
