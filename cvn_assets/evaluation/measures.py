"""The metrics that can decide: what each is called, which way is better, and how its figures are written."""

from dataclasses import dataclass
from typing import Literal

from cvn_assets.metrics.trades import BPS_PER_UNIT
from cvn_assets.settings.limits import Metric

TimeUnit = Literal["day", "bar"]
"""Money is counted by the day, and by the bar where rows have no dates."""


@dataclass(frozen=True)
class Measure:
    name: str
    score: str
    """The field of `ModelScores` that holds it."""
    sign: int = 1
    """-1 where less is better."""
    unit: str = ""
    places: int = 4

    @property
    def scale(self) -> int:
        """Returns are kept as fractions, and written in basis points."""
        return BPS_PER_UNIT if self.unit else 1

    def number(self, value: float, *, signed: bool = True) -> str:
        return f"{value * self.scale:{'+' * signed}z.{self.places}f}"

    def amount(self, value: float, *, signed: bool = True) -> str:
        return f"{self.number(value, signed=signed)} {self.unit}".rstrip()

    def span(self, ends: tuple[float, float], *, signed: bool = True) -> str:
        return " to ".join(self.number(end, signed=signed) for end in ends)


F1 = Measure("F1", "f1_buy")
AUC = Measure("AUC", "auc")
LOG_LOSS = Measure("log loss", "log_loss", sign=-1)
ECE = Measure("calibration error", "ece_hold", sign=-1)
SORTINO = Measure("Sortino ratio", "sortino")
EXPECTANCY = Measure("net expectancy", "expectancy_net", unit="bps a trade", places=1)


def measure_of(metric: Metric, per: TimeUnit) -> Measure:
    net_return = Measure("net return", "net_return", unit=f"bps a {per}", places=1 if per == "day" else 3)
    return {"f1": F1, "auc": AUC, "log_loss": LOG_LOSS, "net_return": net_return}[metric]
