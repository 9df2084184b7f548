"""How often the gate errs on simulated studies with no true lift, and how often it finds a true one.

python -m benchmarks.gate_simulation [REPEATS]
"""

import sys

import numpy as np

from cvn_assets import compare
from tests.evaluation.studies import BASE_SKILL, Market, misses_zero, t_test_rejects

MARKETS = {
    "The default study": Market(),
    "Independent cryptos": Market(correlation=0),
    "Correlation 0.9": Market(correlation=0.9),
    "16-bar labels": Market(horizon=16),
    "Signals that last 200 bars": Market(persistence=0.995),
    "Regimes of 700 bars": Market(regime_swing=0.4),
    "Luck in each cell's fit": Market(cell_fit_noise=0.05),
    "Luck shared by a fold's fits": Market(fold_fit_noise=0.03),
    "The same, larger, with 2 folds": Market(folds=2, fold_fit_noise=0.05),
    "The same, with 3 folds": Market(folds=3, fold_fit_noise=0.05),
    "One crypto": Market(cryptos=1),
    "One fold": Market(folds=1),
    "10 blocks (200 rows a cell, 16-bar labels)": Market(rows=200, horizon=16),
}
LIFTS = (0.01, 0.02, 0.03, 0.05)


def rates(market: Market, skill: float, repeats: int) -> list[float]:
    """How often the t-test rejects, the gate's interval misses zero, and the decision is LOCK."""
    found = []
    for seed in range(repeats):
        outcome = compare(market.predictions(seed, other=skill))
        found.append(
            (t_test_rejects(outcome, "other"), misses_zero(outcome.best), outcome.decision == "LOCK")
        )
    return np.mean(found, axis=0).tolist()


def main(repeats: int = 500) -> None:
    header = "| t-test over cells rejects | Gate's interval misses 0 | LOCK |\n| --- | --: | --: | --: |"
    print(f"{repeats} studies a row.\n\n| No true lift {header}")
    for name, market in MARKETS.items():
        print(
            "| {} | {:.1%} | {:.1%} | {:.1%} |".format(name, *rates(market, BASE_SKILL, repeats)), flush=True
        )
    print(f"\n| True Δ F1 {header}")
    for lift in LIFTS:
        found = rates(Market(), Market().skill_for(lift), repeats)
        print("| {} | {:.1%} | {:.1%} | {:.1%} |".format(lift, *found), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
