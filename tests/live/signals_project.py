"""A project whose market has a planted edge and ended lately, with a plain model and one with context."""

from unittest import mock

import numpy as np
import pandas as pd

from cvn_assets import signals
from cvn_assets.pipeline.adopting import adopt
from tests.live.refit_project import FOCAL_VARIANTS, A, B, Project, run_study
from tests.market import made_up_candles

STEP = pd.Timedelta("15min")
TRAINED, NOW = 4200, 6294
"""How many bars had finished at the refit, and at a midnight three days ago. The files end before today."""
_START = pd.Timestamp.now("UTC").floor("D") - pd.Timedelta(days=3) - NOW * STEP
MARKET = {"bars": 6500, "signal": 2.5}

EXTRA = """
def features(candles, context):
    return (candles["close"] / candles["close"].ewm(span=20).mean()).to_frame("stretch")
"""
SETTINGS = """
data.candles = "candles"
trees = {n_estimators = 20, learning_rate = 0.15}
walk_forward.folds = 2
features.keep = ["*_4", "*_8", "*body", "funding.*", "stretch"]
variants.context.features.market = ["BBB_USDT"]
variants.context.features.timeframes = ["30m"]
variants.context.features.series.funding = "funding.csv"
variants.context.features.extra = "mine.py:features"
""" + "".join(f"variants.{name}.enabled = false\n" for name in FOCAL_VARIANTS)


def close_of(bars):
    """The time at which so many bars had finished."""
    return _START + bars * STEP


def wall_clock(bars):
    """Sets it to halfway through the bar that follows so many finished ones."""
    return mock.patch("cvn_assets.live.inputs.datetime", **{"now.return_value": close_of(bars) + STEP / 2})


def up_to_now(candles):
    return candles.set_axis(pd.date_range(_START, periods=len(candles), freq=STEP, name="timestamp"))


CANDLES = {name: up_to_now(made_up_candles(coin, **MARKET)) for coin, name in enumerate((A, B))}
FUNDING = pd.Series(np.random.default_rng(99).normal(size=MARKET["bars"]), CANDLES[A].index, name="rate")[::8]


class LiveProject(Project):
    def hold(self, bars=None):
        """Only what was known when so many bars had finished."""
        self.write(bars, **CANDLES)
        self.hold_funding(bars)

    def hold_funding(self, bars):
        FUNDING.loc[: bars and close_of(bars)].rename_axis("known_at").to_csv(self.root / "funding.csv")

    def configure(self, more=""):
        (self.root / "cvn.toml").write_text(SETTINGS + more)

    def study(self, more=""):
        self.configure(more)
        return adopt(self.home, self.root / "cvn.toml", None, None)

    def build(self):
        self.hold(TRAINED)
        (self.root / "mine.py").write_text(EXTRA)
        run_study(self.study())
        assert self.states(B) == ["promoted"]
        self.study('gate.baseline = "context"')
        assert self.states(A) == ["promoted"]
        self.hold()

    def signals(self, bars=None, **options):
        return signals(self.root / ".cvn", bars and close_of(bars), **options)

    def rows(self, bars=None, **options):
        return {row.crypto: row for row in self.signals(bars, **options).itertuples()}
