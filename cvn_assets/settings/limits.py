"""Settings that judge: forensic limits, trading costs and the gate's criteria."""

from typing import Literal, get_args

from pydantic import Field

from cvn_assets.settings.base import Section
from cvn_assets.settings.training import BASELINE

Metric = Literal["f1", "auc", "log_loss", "net_return"]
METRICS: tuple[Metric, ...] = get_args(Metric)


class ForensicLimits(Section):
    leak_corr_threshold: float = Field(default=0.95, gt=0, le=1)
    nan_ratio_threshold: float = Field(default=0.5, ge=0, le=1)
    drift_sigma_threshold: float = Field(default=3.0, gt=0)
    trusted_columns: tuple[str, ...] = ()
    """Features that the user vouches for. This lifts a suspicion, and never a finding that blocks."""


class Trading(Section):
    cost_bps: float = Field(default=15.0, ge=0, le=10_000)

    @property
    def round_trip_cost(self) -> float:
        return 2 * self.cost_bps / 10_000


class GateLimits(Section):
    metric: Metric = "f1"
    min_delta_f1: float = Field(default=0.005, ge=0)
    min_delta_auc: float = Field(default=0.002, ge=0)
    min_delta_log_loss: float = Field(default=0.0002, ge=0)
    min_delta_net_return: float = Field(default=0.000001, ge=0)
    max_p_value: float = Field(default=0.05, gt=0, lt=1)
    min_cohens_d: float = Field(default=0.3, ge=0)
    max_ece_rise: float = Field(default=0.01, ge=0)
    max_auc: float = Field(default=0.85, gt=0.5, le=1)
    abandon_ece_rise: float = Field(default=0.02, ge=0)
    abandon_expectancy_drop: float = Field(default=0.005, gt=0)

    def min_lift(self, metric: Metric) -> float:
        return {
            "f1": self.min_delta_f1,
            "auc": self.min_delta_auc,
            "log_loss": self.min_delta_log_loss,
            "net_return": self.min_delta_net_return,
        }[metric]


class Gate(GateLimits):
    baseline: str = BASELINE
