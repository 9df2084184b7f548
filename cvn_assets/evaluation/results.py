"""What the gate returns. Every value is plain JSON data, so `model_dump_json` round-trips."""

from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

from cvn_assets.evaluation.cell import MissingCell
from cvn_assets.settings.limits import GateLimits

Verdict = Literal["LOCK", "KEEP_AVAILABLE", "ABANDON", "INCONCLUSIVE"]
"""From best to worst."""
Duel = Literal["temperature_scaling", "isotonic", "no clear winner"]
Interval = tuple[float, float]
HEADLINE = {"decision", "winner", "summary", "money", "profitable", "suspected_columns", "trusted_columns"}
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

    @property
    def shown(self) -> str:
        """The value to four decimals, or to more where those would make it look equal to its limit."""
        if self.value is None:
            return ""
        if self.value.is_integer():
            return f"{self.value:z.0f}"
        places = next((n for n in range(4, 9) if round(self.value, n) != round(self.limit, n)), 4)
        return f"{self.value:z.{places}f}"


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
    implausible: str = ""
    """What makes its skill look like a leak, if anything does."""
    undefined: dict[str, str] = Field(default_factory=dict)
    """The reason for each None."""


class VariantOutcome(ModelScores):
    """A model's scores, and how it fares against the baseline."""

    verdict: Verdict
    delta_f1: float | None = None
    ci95: Interval | None = None
    p_value: float | None = None
    p_bh: float | None = None
    cohens_d: float | None = None
    smallest_detectable_lift: float | None = None
    delta_ece: float | None = None
    delta_ece_ci95: Interval | None = None
    reasons: list[str]
    criteria: list[Criterion]
    abandon_grounds: list[Criterion]


def best_of(variants: list[VariantOutcome]) -> VariantOutcome:
    """Of the variants with the best verdict, the one with the largest lift."""
    return min(variants, key=lambda one: (get_args(Verdict).index(one.verdict), -(one.delta_f1 or 0)))


class CellLift(_Frozen):
    crypto: str
    fold: int | str
    delta_f1: dict[str, float]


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
    def best(self) -> VariantOutcome:
        return best_of(self.variants)

    def variant(self, name: str) -> VariantOutcome:
        return {outcome.variant: outcome for outcome in self.variants}[name]

    def noting(self, *notes: str) -> Self:
        """A copy with these notes before its own."""
        return self.model_copy(update={"notes": [*notes, *self.notes]})

    def __str__(self) -> str:
        verdicts = [f"{one.variant}: {one.verdict} ({'; '.join(one.reasons)})" for one in self.variants]
        return "\n".join([f"{self.decision}. {self.summary}", self.money, *verdicts, *self.notes])
