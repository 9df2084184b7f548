"""A small project on candle files, driven in this process."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from cvn_assets.live.refit import refit
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.names import FOLD, REPORT
from cvn_assets.pipeline.publishing import publish_study
from cvn_assets.store.artefacts import Output
from cvn_assets.store.home import Cell
from cvn_assets.store.model_versions import ModelLog
from cvn_assets.store.opening import open_home
from tests.market import made_up_candles

A, B = "AAA_USDT", "BBB_USDT"
CANDLES = {name: made_up_candles(coin, bars=2600) for coin, name in enumerate((A, B))}
FOCAL_VARIANTS = ("mild_focus", "standard", "aggressive_focus", "class_balanced")
SETTINGS = """
data.candles = "candles"
trees.n_estimators = 8
walk_forward = {train = "10d", val = "4d", test = "7d", first_test = 2024-01-17T00:00:00Z}
""" + "".join(f"variants.{name}.enabled = false\n" for name in FOCAL_VARIANTS)


def run_study(study):
    """All but the report. Returns how many cells could not reuse their checks and models."""
    computed = set()
    for stage in takewhile(lambda stage: stage.name != REPORT, study.stages.values()):
        made = {one for one in study.partitions(stage.scope) if not study.make(stage.name, one).reused}
        computed |= made if stage.kind != FOLD else set()
    study.assume(REPORT, None, study.home.store.put("report", Output({"report.html": b""})))
    publish_study(study)
    return sum(isinstance(one, Cell) for one in computed)


@dataclass
class Project:
    root: Path

    @property
    def home(self):
        return open_home(self.root / ".cvn")

    def write(self, bars=None, **tables):
        (self.root / "candles").mkdir(parents=True, exist_ok=True)
        for name, table in (tables or CANDLES).items():
            table[:bars].to_parquet(self.root / "candles" / f"{name}-15m.parquet")

    def adopt(self, more=""):
        (self.root / "cvn.toml").write_text(f"{SETTINGS}{more}")
        return adopt(self.home, self.root / "cvn.toml", None, None)

    def refit(self, *cryptos, **options):
        return {one.crypto: one for one in refit(self.home, cryptos, **options)}

    def states(self, *cryptos, **options):
        return [one.state for one in self.refit(*cryptos, **options).values()]

    def log(self, crypto=A):
        return ModelLog(self.home, crypto)
