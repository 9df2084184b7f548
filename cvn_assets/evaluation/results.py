"""What the gate returns. Every value is plain JSON data, so `model_dump_json` round-trips."""

from collections.abc import Sequence
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cvn_assets.evaluation.cell import MissingCell
from cvn_assets.evaluation.measures import Measure, TimeUnit, measure_of
from cvn_assets.metrics.trades import BPS_PER_UNIT
from cvn_assets.settings.limits import METRICS, GateLimits, Metric

Verdict = Literal["LOCK", "KEEP_AVAILABLE", "ABANDON", "INCONCLUSIVE"]
"""From best to worst."""
Duel = Literal["temperature_scaling", "isotonic", "no clear winner"]
Interval = tuple[float, float]
HEADLINE = {
    "decision",
    "winner",
    "summary",
    "money",
    "profitable",
    "suspected_columns",
    "trusted_columns",
    "metric",
    "tries",
}
"""The fields of an `Outcome` that every interface shows first."""
ProfitStatus = Literal["PROFITABLE", "WITHHELD", "NOT_SHOWN", "LOSES", "STANDS_ASIDE"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Criterion(_Frozen):
    """A condition for LOCK, or a ground for ABANDON: `value`, `relation`, `limit` read as a comparison."""

    name: str
    description: str
    value: float | None
    relation: Literal["<", "≤", ">", "≥"]
    limit: float
    outcome: Literal["MET", "NOT_MET", "NOT_CHECKED", "NOT_APPLICABLE"]
    note: str = ""
    """Why it was not checked, or why it has no value."""
    unit: str = ""
    """Of money, which `value` and `limit` hold as fractions, and which is shown in basis points."""

    @property
    def shown(self) -> str:
        """The value, with more decimals where the usual ones would make it look equal to its limit."""
        if self.value is None:
            return ""
        value, limit, usual = self.value * self._scale, self.limit * self._scale, 1 if self.unit else 4
        if value.is_integer():
            return f"{value:z.0f}"
        places = next((n for n in range(usual, 9) if round(value, n) not in (0, round(limit, n))), usual)
        return f"{value:z.{places}f}"

    @property
    def shown_limit(self) -> str:
        return f"{self.limit * self._scale:z.6f}".rstrip("0").rstrip(".")

    @property
    def _scale(self) -> int:
        return BPS_PER_UNIT if self.unit else 1


class Profit(_Frozen):
    """What a model's trades at `theta_trade` earned on the test rows. Returns are per trade, after costs."""

    status: ProfitStatus
    reason: str
    theta_trade: float | None
    """The median over the cells that have one."""
    cells_without_trades: int
    time_in_market: float
    """The share of test bars during which it holds a position."""
    n_trades: int
    expectancy_net: float | None
    expectancy_ci95: Interval | None = None
    always_buy_net: float | None = None
    """What buying on every bar earned in as much time in the same cells, less the cost of one trade."""
    excess_ci95: Interval | None = None
    """Of `expectancy_net` less `always_buy_net`."""
    p_bh: float | None = None
    break_even_cost_bps: float | None


class ModelScores(_Frozen):
    """One model over the whole study. Classification scores are means over cells; trades are pooled."""

    variant: str
    f1_buy: float | None = None
    always_buy_f1: float | None = None
    edge_ci95: Interval | None = None
    """Of `f1_buy` less `always_buy_f1`."""
    beats_always_buy: bool = False
    """Whether that edge is large enough for the criterion of the same name."""
    auc: float | None = None
    auc_ci95: Interval | None = None
    buy_rate: float | None = None
    ece_hold: float | None = None
    log_loss: float | None = None
    brier: float | None = None
    n_trades: int | None = None
    expectancy_net: float | None = None
    expectancy_ci95: Interval | None = None
    sortino: float | None = None
    trade_precision: float | None = None
    """The share of trades that were opened on a BUY row."""
    break_even_precision: float | None = None
    break_even_cost_bps: float | None = None
    """Per side. Negative when the trades lose even for free."""
    profit: Profit | None = None
    """The trade figures above are those of the θ with the best F1. These are the ones to judge money by."""
    net_return: float | None = None
    """What the trades of `profit` earned per crypto and `Outcome.time_unit`, as a fraction of the stake."""
    implausible: str = ""
    """What makes its skill look like a leak, if anything does."""
    undefined: dict[str, str] = Field(default_factory=dict)
    """The reason for each None."""

    def stands_aside_with(self, other: "ModelScores") -> bool:
        """Then their net returns are both 0, and nothing has been learnt about either."""
        return all(model.profit and not model.profit.n_trades for model in (self, other))


class Delta(_Frozen):
    """A variant's score less the baseline's."""

    value: float | None
    ci95: Interval | None
    reason: str = ""
    """Why either is None."""


class VariantOutcome(ModelScores):
    """A model's scores, and how it fares against the baseline."""

    verdict: Verdict
    judged_on: Metric = "f1"
    other_label: bool = False
    deltas: dict[Metric, Delta]
    delta_f1: float | None = None
    ci95: Interval | None = None
    """Of `delta_f1`, whichever metric decides."""
    p_value: float | None = None
    """This and the next three are of the metric in `judged_on`."""
    p_bh: float | None = None
    cohens_d: float | None = None
    smallest_detectable_lift: float | None = None
    delta_ece: float | None = None
    delta_ece_ci95: Interval | None = None
    reasons: list[str]
    criteria: list[Criterion]
    abandon_grounds: list[Criterion]

    @model_validator(mode="before")
    @classmethod
    def _read_earlier_release(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "deltas" in given:
            return given
        unknown = Delta(value=None, ci95=None, reason="the release that judged it did not measure this")
        f1 = Delta(value=given.get("delta_f1"), ci95=given.get("ci95"))
        return given | {"deltas": dict.fromkeys(METRICS, unknown) | {"f1": f1}}

    @property
    def gain(self) -> float:
        """By the metric that it is judged on. Above 0 is better, for log loss too."""
        return _sign(self.judged_on) * (self.deltas[self.judged_on].value or 0)

    def side(self, metric: Metric) -> int:
        """1 where the metric's interval says that it is better, -1 where worse, and otherwise 0."""
        low, high = self.deltas[metric].ci95 or (0, 0)
        return _sign(metric) * ((low > 0) - (high < 0))


def _sign(metric: Metric) -> int:
    return measure_of(metric, "day").sign


def rank(variants: Sequence[VariantOutcome], metric: Metric) -> list[VariantOutcome]:
    """By verdict, then by gain. Gains in two metrics cannot be compared, so those in `metric` come first."""
    verdicts = get_args(Verdict)
    return sorted(variants, key=lambda one: (verdicts.index(one.verdict), one.judged_on != metric, -one.gain))


class CellLift(_Frozen):
    crypto: str
    fold: int | str
    delta_f1: dict[str, float]
    """Of the variants with the baseline's label."""
    scores: dict[str, dict[Metric, float | None]] = Field(default_factory=dict)
    """Each model's own, the baseline's too. Only `net_return` can be compared between labels."""


class Difference(_Frozen):
    """A paired difference, averaged over cells. It has no interval when the study is too small to test."""

    value: float
    ci95: Interval | None

    @property
    def clearly_negative(self) -> bool:
        return self.ci95 is not None and self.ci95[1] < 0

    @property
    def clearly_positive(self) -> bool:
        return self.ci95 is not None and self.ci95[0] > 0


class MethodScores(_Frozen):
    method: str
    ece_hold: float
    log_loss: float
    brier: float
    ece_vs_configured: Difference
    log_loss_vs_configured: Difference
    predicted: list[float]
    observed: list[float]
    """With `predicted`, the reliability curve: BUY rates by bin, pooled over cells."""


class VariantCalibration(_Frozen):
    variant: str
    methods: list[MethodScores]
    temperature_minus_isotonic: Difference | None
    """In ECE. None unless both methods were scored."""
    temperature_vs_isotonic: Duel | None


class CalibrationComparison(_Frozen):
    configured: str
    recommended: str
    clear_winner: bool
    summary: str
    variants: list[VariantCalibration]


class Equity(_Frozen):
    """Summed net returns per crypto, at a fixed stake per trade, sampled along the test period."""

    dates: list[str] | None
    steps: list[int]
    curves: dict[str, list[float]]
    always_buy: list[float] | None = None


class ThresholdSweep(_Frozen):
    """Each model's net return per trade, pooled over cells, at thresholds that are set on val."""

    shares: list[float]
    """The share of a cell's val rows that reach each threshold."""
    val: dict[str, list[float | None]]
    test: dict[str, list[float | None]]


class Outcome(_Frozen):
    decision: Verdict
    winner: str | None
    """The variant to adopt. None unless the decision is LOCK."""
    summary: str
    money: str
    profitable: list[str] = Field(default_factory=list)
    """The models whose profit is shown, the baseline among them."""
    suspected_columns: list[str] = Field(default_factory=list)
    """Features that may look ahead. While there is one, nothing is locked and no profit is claimed."""
    trusted_columns: list[str] = Field(default_factory=list)
    """Features that the user vouches for."""
    metric: Metric = "f1"
    tries: int = 0
    """The variants that significance is corrected for, those no longer in the study too."""
    time_unit: TimeUnit = "day"
    baseline: ModelScores
    variants: list[VariantOutcome]
    cells: list[CellLift]
    """The cells that were compared."""
    missing: list[MissingCell]
    limits: GateLimits
    cost_bps: float
    time_blocks: int = 0
    calibration: CalibrationComparison | None = None
    """None when no cell was compared."""
    equity: Equity | None = None
    """None when trades could not be played."""
    sweep: ThresholdSweep | None = None
    """None without val rows."""
    notes: list[str] = Field(default_factory=list)

    @property
    def suspects_leak(self) -> bool:
        return bool(self.suspected_columns) or any(model.implausible for model in self.models)

    @property
    def models(self) -> list[ModelScores]:
        return [self.baseline, *self.variants]

    @property
    def ranked(self) -> list[VariantOutcome]:
        """The variants, best first."""
        return rank(self.variants, self.metric)

    @property
    def best(self) -> VariantOutcome | None:
        """None in a study of the baseline alone."""
        return next(iter(self.ranked), None)

    def measure(self, metric: Metric) -> Measure:
        return measure_of(metric, self.time_unit)

    def variant(self, name: str) -> VariantOutcome:
        return {outcome.variant: outcome for outcome in self.variants}[name]

    def noting(self, *notes: str) -> Self:
        """A copy with these notes before its own."""
        return self.model_copy(update={"notes": [*notes, *self.notes]})

    def __str__(self) -> str:
        verdicts = [f"{one.variant}: {one.verdict} ({'; '.join(one.reasons)})" for one in self.variants]
        return "\n".join([f"{self.decision}. {self.summary}", self.money, *verdicts, *self.notes])
