"""Whole studies of `features.market`, on markets where one coin leads the others and where none does.

python -m benchmarks.market_lead [--bars 20000] [--seeds 0 1 2] [--metrics f1 auc]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from cvn_assets.evaluation.outcome import Outcome
from cvn_assets.market.synthetic import synthetic_candles, synthetic_names
from cvn_assets.pipeline.deciding import load_outcome
from cvn_assets.pipeline.names import DECISION
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.market import Synthetic
from cvn_assets.settings.study import Settings
from cvn_assets.store.opening import open_home

LEADER = "SYNTH_ALDER"
_FOCAL = ("mild_focus", "standard", "aggressive_focus", "class_balanced")


def judge_market(home: Path, metric: str, **sections: object) -> Outcome:
    """The outcome of the baseline against one variant, which adds the leader's features."""
    variants = {name: {"enabled": False} for name in _FOCAL} | {"market": {"features": {"market": LEADER}}}
    study = Study(
        open_home(home), Settings.checked({**sections, "gate": {"metric": metric}, "variants": variants})
    )
    for cell in study.source.cells:
        for stage in study.stages_in("cell"):
            study.make(stage.name, cell)
    for stage in study.roll_up:
        made = study.make(stage.name)
        if stage.name == DECISION:
            return load_outcome(made.artefact)
    raise AssertionError("a study ends in a decision")


def following(candles: pd.DataFrame, leader: pd.DataFrame, share: float, lag: int) -> pd.DataFrame:
    """The candles, with a share of the leader's return of `lag` bars earlier added to each bar's."""
    growth = np.exp((share * np.log(leader["close"] / leader["open"])).shift(lag, fill_value=0).cumsum())
    before = growth.shift(fill_value=1)
    opens, closes, midway = candles["open"] * before, candles["close"] * growth, np.sqrt(before * growth)
    return candles.assign(
        open=opens,
        high=np.max([candles["high"] * midway, opens, closes], axis=0),
        low=np.min([candles["low"] * midway, opens, closes], axis=0),
        close=closes,
    )


def write_followers(folder: Path, market: Synthetic, share: float, lag: int) -> dict[str, object]:
    """Coins that have nothing in common with the leader but that they follow it."""
    folder.mkdir()
    leader = synthetic_candles(market.changed(seed=market.seed + 1000), LEADER)
    for name in synthetic_names(market):
        candles = leader if name == LEADER else following(synthetic_candles(market, name), leader, share, lag)
        candles.to_parquet(folder / f"{name}-15m.parquet")
    return {"data": {"candles": folder}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--metrics", nargs="+", default=["f1", "auc"])
    parser.add_argument("--leads", type=float, nargs="*", default=[0, 1])
    parser.add_argument("--lags", type=int, nargs="*", default=[1, 3], help="of followers in candle files")
    parser.add_argument("--share", type=float, default=0.3)
    given = parser.parse_args()
    for seed in given.seeds:
        market = Synthetic(bars=given.bars, seed=seed)
        with tempfile.TemporaryDirectory() as scratch:
            cases = {f"lead {lead:g}": {"synthetic": market.changed(lead=lead)} for lead in given.leads} | {
                f"lag {lag}": write_followers(Path(scratch, f"lag {lag}"), market, given.share, lag)
                for lag in given.lags
            }
            for case, sections in cases.items():
                for metric in given.metrics:
                    outcome = judge_market(Path(scratch, f"home of {case}"), metric, **sections)
                    delta = outcome.variants[0].deltas[metric]
                    print(
                        f"seed {seed}, {case}, {metric}: {outcome.decision}, {delta}",
                        *outcome.variants[0].reasons,
                        flush=True,
                    )


if __name__ == "__main__":
    main()
