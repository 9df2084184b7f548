"""How often a profit is claimed on synthetic markets of the default size, with and without one planted.

Every study trains on 25 cells, so the whole takes about an hour on one core.

python -m benchmarks.money_simulation [STUDIES_WITH_A_PROFIT [STUDIES_WITHOUT]]
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cvn_assets.dataset.fold import Split
from cvn_assets.evaluation.outcome import Outcome, evaluate_study
from cvn_assets.evaluation.scores import Candidate, score_cell
from cvn_assets.market.synthetic import synthetic_candles, synthetic_names
from cvn_assets.metrics.trade_threshold import trade_threshold
from cvn_assets.metrics.trades import BPS_PER_UNIT, Exits
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import calibrate
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BUILT_IN_VARIANTS
from tests.market import folds_of, with_drift


@dataclass(frozen=True)
class Scenario:
    signal: float = 0
    drift: float = 0
    """Log return a bar of the second coin. The first has none, the third twice as much, and so on."""
    label: dict[str, float] = field(default_factory=dict)
    variants: tuple[str, ...] = ("none", "standard")


PLANTED = {"A planted signal of 1.75": Scenario(signal=1.75, variants=tuple(BUILT_IN_VARIANTS))}
WITHOUT_SKILL = {
    "Noise": Scenario(),
    "Drift, with wide barriers": Scenario(
        drift=1.5e-4, label={"take_profit_atr": 6, "stop_loss_atr": 6, "horizon_bars": 48}
    ),
}


class TrainedCell(NamedTuple):
    crypto: str
    fold: int
    val: Split
    test: Split
    forecasts: dict[str, tuple[np.ndarray, np.ndarray, float]]
    """Each variant's val and test probabilities, and its θ."""


def train(scenario: Scenario, seed: int) -> Iterator[TrainedCell]:
    settings = Settings.checked({"synthetic": {"signal": scenario.signal, "seed": seed}})
    for coin, crypto in enumerate(synthetic_names(settings.synthetic)):
        candles = synthetic_candles(settings.synthetic, crypto)
        candles = with_drift(candles, scenario.drift * coin) if scenario.drift else candles
        for number, fold in enumerate(folds_of(candles, **scenario.label), 1):
            data, forecasts = TrainingData(fold), {}
            for name in scenario.variants:
                fit = fit_booster(data, settings.recipe_of(name))
                model = calibrate(fit, fold.val, settings.calibration.method)
                forecasts[name] = (
                    *map(model.probabilities, (fit.val_margins, fit.test_margins)),
                    model.theta,
                )
            yield TrainedCell(crypto, number, fold.val, fold.test, forecasts)


def judge(cells: list[TrainedCell], cost_bps: float) -> Outcome:
    variants = {name: {"enabled": name in cells[0].forecasts} for name in BUILT_IN_VARIANTS}
    settings = Settings.checked({"trading": {"cost_bps": cost_bps}, "variants": variants})
    method, trading, scored = settings.calibration.method, settings.trading, []
    for crypto, number, val, test, forecasts in cells:
        exits = Exits(val.timestamp, val.label_end, val.trade_return)
        candidates = [
            Candidate(
                name,
                method,
                0,
                on_test,
                on_test,
                theta,
                trade_threshold(exits, on_val, trading.round_trip_cost),
            )
            for name, (on_val, on_test, theta) in forecasts.items()
        ]
        scored.append(score_cell(crypto, number, test, candidates, calibration=method, trading=trading))
    return evaluate_study(scored, [], settings)


def print_rows(name: str, scenario: Scenario, studies: int, costs: tuple[float, ...]) -> None:
    outcomes = [
        [judge(cells, cost) for cost in costs]
        for cells in (list(train(scenario, seed)) for seed in range(studies))
    ]
    for cost, found in zip(costs, zip(*outcomes, strict=True), strict=True):
        nets = [net for one in found if (net := one.baseline.profit.expectancy_net) is not None]
        aside = np.mean([one.baseline.profit.cells_without_trades / len(one.cells) for one in found])
        net = f"{np.mean(nets) * BPS_PER_UNIT:+.1f}" if nets else "no trades"
        claimed = np.mean([bool(one.profitable) for one in found])
        print(f"| {name} | {cost:g} | {studies} | {aside:.0%} | {net} | {claimed:.1%} |", flush=True)


def main(with_profit: int = 40, without: int = 200) -> None:
    print("| Market | Cost, bps a side | Studies | Cells where the baseline stands aside ", end="")
    print("| Its net bps a trade | A profit is claimed |\n| --- | --: | --: | --: | --: | --: |")
    for name, scenario in PLANTED.items():
        print_rows(name, scenario, with_profit, (15,))
    for name, scenario in WITHOUT_SKILL.items():
        # At no cost there is nothing to lose by trading, which is the hardest case for the test.
        print_rows(name, scenario, without, (15, 0))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
