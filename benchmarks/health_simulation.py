"""How often health fails on an unchanged market, and how soon when the signal dies or the inputs break.

python -m benchmarks.health_simulation {single,weekly,invented,real} [--share 1.0]

The limits were set on other seeds. `real` needs CVN_TEST_DATA.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, islice, pairwise, takewhile
from math import ceil

import numpy as np
import pandas as pd

from benchmarks.sample_folds import data_folder, real_candles, universe
from cvn_assets.dataset.features import build_features
from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.history import History
from cvn_assets.dataset.labelled_bars import LabelledBars
from cvn_assets.dataset.walk_forward import fix_calendar, window_of
from cvn_assets.live.health import Health, health_of
from cvn_assets.live.health.drift import Drift
from cvn_assets.live.health.skill import SPAN_BARS, TrackRecord, Watch
from cvn_assets.live.health.terms import Terms
from cvn_assets.market.candles import read_candles
from cvn_assets.market.quality import bar_step
from cvn_assets.market.synthetic import synthetic_candles, synthetic_names
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.models.model import Model
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.training.boosting import TrainingData, fit_booster
from cvn_assets.models.training.recipe import train_recipe
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.market import Synthetic
from cvn_assets.settings.training import BASELINE, BUILT_IN_VARIANTS, Recipe
from cvn_assets.store.model_versions import ModelVersion
from tests.live.dying_market import PRICES, joined
from tests.live.invented_scores import lifts_of, scored

RECIPE = Recipe.model_validate({"loss": BUILT_IN_VARIANTS[BASELINE]})
WEEK = pd.Timedelta(days=7)
LATE = 15_000
"""Bars from the refit to a late end of the signal."""


@dataclass(frozen=True)
class Case:
    signal: float
    bars: int
    folds: int
    runs: int
    first_seed: int

    def markets(self, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """With the signal and without, for a span after the study."""
        market = Synthetic(cryptos=1, bars=self.bars + SPAN_BARS, seed=seed)
        alive, dead = (market.changed(signal=signal) for signal in (self.signal, 0))
        return synthetic_candles(alive, *synthetic_names(market)), synthetic_candles(
            dead, *synthetic_names(market)
        )


SINGLE = [Case(3, 4_000, 3, 10, 5_000), Case(1, 20_000, 5, 10, 3_100), Case(1, 4_000, 3, 10, 3_200)]
WEEKLY = [Case(3, 4_000, 3, 2, 4_000), Case(1, 4_000, 3, 2, 4_100)]
INVENTED = [(0.2, 1_800, 5), (0.45, 600, 3), (0.13, 600, 3), (0.08, 600, 3), (0.08, 1_800, 5), (0.0, 600, 3)]
"""The skill, and the rows and number of the test folds."""
INVENTED_LUCK = 0.025


class Timeline:
    """One crypto's candles, with the folds of a study that began on their first bars."""

    def __init__(self, candles: pd.DataFrame, bars: int, folds: int) -> None:
        self.candles, self.features = candles, build_features(candles)
        self.start, self.step = candles.index[bars - 1], bar_step(candles.index)
        self._rows = LabelledBars(candles, RECIPE.label, self.features)
        self._calendar = fix_calendar(
            {"": History.of(candles[:bars])}, WalkForward(folds=folds), RECIPE.label
        )
        self._tested = cache(self._test)

    def refit(self, last_bar: pd.Timestamp, earlier: Watch) -> tuple[ModelVersion, Model]:
        end, fold = last_bar + self.step, self._fold_at(last_bar)
        model = train_recipe(TrainingData(fold), RECIPE, Provenance()).model
        finished = takewhile(lambda number: window_of(self._calendar, number)[-1] <= end, count(1))
        tests = pd.concat(map(self._tested, finished))
        terms = Terms.of(model, fold, self.features[:last_bar], tests, RECIPE.label.horizon_bars, earlier)
        seconds, health = int(self.step.total_seconds()), terms.model_dump(mode="json")
        return ModelVersion.model_construct(
            crypto="", number=1, recipe=RECIPE, bar_seconds=seconds, health=health
        ), model

    def weekly(self) -> Iterator[Health]:
        """Each week's health, with a refit and the study's new folds in between."""
        watch = Watch()
        for time in self._weeks():
            end = time + WEEK
            health = health_of(*self.refit(time, watch), self.candles[:end], self.features[:end])
            watch = health.watch
            yield health

    def weekly_drift(self) -> Iterator[bool]:
        """Whether the features fail in the week after each refit. That takes no trees."""
        first_test = window_of(self._calendar, 1)[2]
        for time in self._weeks():
            train = pd.to_datetime(self._fold_at(time).train.timestamp, utc=True)
            healthy = self.features[min(first_test, train[0]) : train[-1]]
            drift = Drift.of(self.features.loc[train].to_numpy(np.float32), healthy.to_numpy(np.float32))
            first = max(len(self.features[:time]) - drift.memory, 0)
            seen = self.features[: time + WEEK][first:]
            yield bool(drift.failures(seen.to_numpy(np.float32), tuple(seen), len(seen[:time]) - 1))

    def _weeks(self) -> pd.DatetimeIndex:
        return pd.date_range(self.start, self.candles.index[-1] - WEEK, freq=WEEK)

    def _fold_at(self, last_bar: pd.Timestamp) -> Fold:
        end, (train, val, test, _) = last_bar + self.step, window_of(self._calendar, 1)
        return self._rows.fold((end - (test - train), end - (test - val), end, end + WEEK))

    def _test(self, number: int) -> pd.DataFrame:
        fold = self._rows.fold(window_of(self._calendar, number))
        assert fold.test
        margins = fit_booster(TrainingData(fold), RECIPE).test_margins
        times = pd.to_datetime(fold.test.timestamp, utc=True)
        return pd.DataFrame(
            {"fold": number, "timestamp": times, "label": fold.test.label, "raw_margin": margins}
        )


def bars_to_failure(healths: Iterable[Health], since: pd.Timestamp, step: pd.Timedelta) -> float:
    failures = (spell.since for health in healths for spell in health.spells if spell.status == "failing")
    return next(((time - since) / step for time in failures), np.inf)


def delays(bars: list[float]) -> str:
    """The median and the 95th percentile."""
    found = np.quantile(bars, [0.5, 0.95], method="higher")
    return " / ".join(f"{one:,.0f}" if np.isfinite(one) else "never" for one in found)


def one_model(case: Case, seed: int) -> dict[str, float]:
    alive, dead = case.markets(seed)
    line = Timeline(alive, case.bars, case.folds)
    current = line.refit(line.start, Watch())
    health, standard = health_of(*current, alive, line.features), Terms(**current[0].health).watch.standard
    run = {
        "auc": health.figures["study_auc"],
        "stated": standard.bars_to_notice if standard else np.inf,
        "false": bars_to_failure([health], line.start, line.step),
    }
    for name, after in (("late", LATE), ("early", 0)):
        candles = joined(alive, dead, case.bars + after)
        health = health_of(*current, candles, build_features(candles))
        run[name] = bars_to_failure([health], line.start + after * line.step, line.step)
    is_lost = ["lost its skill" in spell.reason for spell in health.spells]
    return run | {"recovered": (True, False) in pairwise(is_lost)}


def single(case: Case, seeds: Iterator[int]) -> dict[str, object]:
    runs = pd.DataFrame(one_model(case, seed) for seed in islice(seeds, case.runs))
    found, stated = runs[["early", "late"]].to_numpy(), runs[["stated"]].to_numpy()
    # A run says nothing of the stated bars if it has none, or ends before them without a failure.
    waited = np.minimum(found, [SPAN_BARS, SPAN_BARS - LATE])
    is_decided = np.isfinite(stated) & (np.isfinite(found) | (waited > stated))
    return {
        "Study's AUC": f"{runs['auc'].mean():.3f}",
        "Skill watched from the start": np.isfinite(runs["stated"]).sum(),
        "False failures": np.isfinite(runs["false"]).sum(),
        "Stated bars": delays(runs["stated"]),
        "Dies at the refit": delays(runs["early"]),
        "Dies late": delays(runs["late"]),
        "Later than stated": f"{(waited > stated).sum()} of {is_decided.sum()}",
        "False recoveries": runs["recovered"].sum(),
    }


def weekly(case: Case, seeds: Iterator[int]) -> dict[str, object]:
    false, bars = 0, []
    for seed in islice(seeds, case.runs):
        alive, dead = case.markets(seed)
        line, dying = (
            Timeline(one, case.bars, case.folds) for one in (alive, joined(alive, dead, case.bars))
        )
        false += np.isfinite(bars_to_failure(line.weekly(), line.start, line.step))
        bars.append(bars_to_failure(dying.weekly(), line.start, line.step))
    return {
        "False failures": false,
        "Dies at the first refit": ", ".join(f"{one:,.0f}" for one in sorted(bars)),
    }


def real_coin(candles: pd.DataFrame) -> dict[str, float]:
    """A study of the first half of its history, and one model for the second half."""
    line = Timeline(candles, half := len(candles) // 2, 3)
    current = line.refit(line.start, Watch())
    health = health_of(*current, candles, line.features)
    reasons = " ".join(spell.reason for spell in health.spells if spell.status == "failing")
    run = {"bars": half, "auc": health.figures["study_auc"], "watched": health.watch.standard is not None}
    for fault, columns, value in (
        ("frozen", PRICES, candles["close"].iloc[half - 1]),
        ("idle", ["volume"], 0),
    ):
        broken = candles[: half + 500].copy()
        broken.loc[broken.index[half:], columns] = value
        run[fault] = bars_to_failure(
            [health_of(*current, broken, build_features(broken))], line.start, line.step
        )
    weeks = list(line.weekly_drift())
    run |= {"weeks": len(weeks), "drifted weeks": sum(weeks)}
    return run | {kind: kind in reasons for kind in ("skill", "drifted")}


def real() -> Iterator[dict[str, object]]:
    bitcoin = read_candles(data_folder() / "layouts" / "originals" / "Coinbase_BTCUSD_1h.csv")
    markets = {timeframe: real_candles(timeframe) for timeframe in ("5m", "15m", "1h")}
    for title, coins in (markets | {"Others, 1h": universe(), "Bitcoin, 1h": {"BTC": bitcoin}}).items():
        runs = pd.DataFrame(map(real_coin, coins.values()))
        yield {
            "Candles": title,
            "Coins": len(runs),
            "Bars watched": f"{runs['bars'].median():,.0f}",
            "Study's AUC": f"{runs['auc'].mean():.3f}",
            "Skill watched": runs["watched"].sum(),
            "Lost skill": runs["skill"].sum(),
            "Drifted": runs["drifted"].sum(),
            "Drifted weeks, with refits": f"{runs['drifted weeks'].sum()} of {runs['weeks'].sum()}",
            "Frozen prices": delays(runs["frozen"]),
            "No volume": delays(runs["idle"]),
        }


def fails_on_invented_scores(seed: int, skill: float, rows: int, folds: int, refits: int) -> bool:
    """Each model has its own luck, and its labels then join the study as a fold."""
    random, watch = np.random.default_rng(seed), Watch()
    skills = iter(random.normal(skill, INVENTED_LUCK, folds + refits))
    tests = [scored(random, rows, next(skills)) for _ in range(folds)]
    for own in skills:
        record = TrackRecord.of(tests, RECIPE.label.horizon_bars)
        tests.append(scored(random, SPAN_BARS // refits, own))
        changes = [one for _, one in watch.held_to(record.standard()).follow(lifts_of(*tests[-1]), record)]
        if any(one.is_lost for one in changes):
            return True
        watch = changes[-1]
    return False


def invented(share: float) -> Iterator[dict[str, object]]:
    """Cheap enough to measure a rate of 1%."""
    seeds = count(1_000)
    for skill, rows, folds in INVENTED:
        labels, scores = scored(np.random.default_rng(0), 2_000_000, skill)
        row = {"AUC": f"{roc_auc(labels, scores):.2f}", "Test rows": f"{folds} × {rows:,}"}
        for title, refits, runs in (
            ("One model", 1, ceil(500 * share)),
            ("12 models", 12, ceil(150 * share)),
        ):
            failed = sum(
                fails_on_invented_scores(seed, skill, rows, folds, refits) for seed in islice(seeds, runs)
            )
            row[title] = f"{failed} of {runs}"
        yield row


def synthetic(measure: Callable, cases: list[Case], share: float) -> Iterator[dict[str, object]]:
    for case in (replace(case, runs=ceil(case.runs * share)) for case in cases):
        study = f"{case.bars:,} bars, {case.folds} folds"
        yield {
            "Signal": case.signal,
            "Study": study,
            "Runs": case.runs,
            **measure(case, count(case.first_seed)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["single", "weekly", "invented", "real"])
    parser.add_argument("--share", type=float, default=1.0, help="Of the usual number of runs.")
    given = parser.parse_args()
    parts = {
        "single": synthetic(single, SINGLE, given.share),
        "weekly": synthetic(weekly, WEEKLY, given.share),
        "invented": invented(given.share),
        "real": real(),
    }
    for number, row in enumerate(parts[given.part]):
        for cells in [row.values()] if number else [row, ["---"] * len(row), row.values()]:
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
