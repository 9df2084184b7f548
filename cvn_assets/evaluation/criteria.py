"""The conditions for LOCK, the grounds for ABANDON, and the verdict that follows from them."""

import operator
from dataclasses import dataclass
from typing import Any

from cvn_assets.evaluation.evidence import Change, Contrast
from cvn_assets.evaluation.measures import ECE, EXPECTANCY, F1, SORTINO, Measure, TimeUnit, measure_of
from cvn_assets.evaluation.reasons import BOTH_STAND_ASIDE, describe_missing, explain
from cvn_assets.evaluation.results import Criterion, ModelScores, Verdict
from cvn_assets.evaluation.statistics import ROUNDING
from cvn_assets.evaluation.tries import least_errors, least_folds
from cvn_assets.settings.limits import GateLimits, Metric

_RELATIONS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}
_UNTIMED = "there is no timestamp column, so any interval rests on a guess about the order of the rows"


@dataclass(frozen=True)
class Measurements:
    """What was measured of one variant against the baseline. Judging it needs nothing else."""

    model: ModelScores
    baseline: ModelScores
    contrast: Contrast
    metric: Metric
    """The one that it is judged on."""
    p_bh: float | None = None
    tries: int = 1
    missing_cells: int = 0
    suspected_columns: int = 0
    mild_focus: ModelScores | None = None
    time_unit: TimeUnit = "day"

    @property
    def measure(self) -> Measure:
        return measure_of(self.metric, self.time_unit)

    @property
    def change(self) -> Change:
        return self.contrast.changes[self.metric]

    def rise(self, score: str, over: ModelScores | None = None) -> float | None:
        own, other = getattr(self.model, score), getattr(over or self.baseline, score)
        return None if own is None or other is None else own - other

    def why_no(self, score: str) -> str:
        """Why the variant or the baseline lacks a score."""
        if score in self.model.undefined or score not in self.baseline.undefined:
            return self.model.undefined.get(score, "")
        return f"for the baseline, {self.baseline.undefined[score]}"


def lock_criteria(measured: Measurements, limits: GateLimits) -> list[Criterion]:
    return [
        _lift("lift", measured, "≥", limits),
        _interval_end("interval", measured, measured.metric, ">"),
        *_significance(measured, limits),
        _effect_size(measured, limits),
        *_guards(measured, limits),
        _judge(
            "enough_folds",
            "Folds with dates of their own",
            measured.contrast.periods,
            "≥",
            least_folds(measured.tries),
        ),
        _no_leak(measured),
        _judge("complete", "Missing or blocked cells", measured.missing_cells, "≤", 0),
    ]


def _guards(measured: Measurements, limits: GateLimits) -> list[Criterion]:
    """What keeps a gain in the deciding metric from being bought at the cost of something else."""
    if measured.metric == "net_return":
        return [_makes_money(measured)]
    calibration = _judge_rise("calibration", measured, ECE, "≤", limits.max_ece_rise)
    if measured.metric == "f1":
        expectancy = _judge_rise("expectancy", measured, EXPECTANCY, "≥", 0)
        return [expectancy, _sortino(measured), calibration, beats_always_buy(measured.model, limits)]
    # Where there is little skill, log loss falls for any model that stays nearer the BUY rate.
    ranking = [_interval_end("ranking", measured, "auc", "≥")] * (measured.metric == "log_loss")
    return [_skill(measured), *ranking, _interval_end("money", measured, "net_return", "≥"), calibration]


def abandon_grounds(measured: Measurements, limits: GateLimits) -> list[Criterion]:
    grounds = [
        _lift("no_lift", measured, "<", limits),
        _interval_end("clearly_worse", measured, measured.metric, "<"),
    ]
    if measured.metric == "net_return":
        return grounds
    miscalibrated = _judge_rise("miscalibrated", measured, ECE, ">", limits.abandon_ece_rise)
    if measured.metric != "f1":
        return [*grounds, miscalibrated]
    drop = _judge_rise("expectancy_drop", measured, EXPECTANCY, "≤", -limits.abandon_expectancy_drop)
    return [*grounds, drop, miscalibrated, _over_focused(measured)]


def verdict(
    measured: Measurements, criteria: list[Criterion], grounds: list[Criterion]
) -> tuple[Verdict, list[str]]:
    """The verdict, and the reasons for it."""

    def reasons(rules: list[Criterion]) -> list[str]:
        return explain(rules, measured.measure, measured.tries)

    # Whether the study is large enough cannot be told from a part of it.
    if measured.missing_cells:
        return "INCONCLUSIVE", [describe_missing(measured.missing_cells)]
    if measured.contrast.untestable:
        return "INCONCLUSIVE", [measured.contrast.untestable]
    if measured.change.value is None:
        return "INCONCLUSIVE", [f"{measured.measure.name} cannot be measured, as {measured.change.reason}"]
    if met := [ground for ground in grounds if ground.outcome == "MET"]:
        is_idle = measured.metric == "net_return" and measured.model.stands_aside_with(measured.baseline)
        return "ABANDON", [BOTH_STAND_ASIDE] if is_idle else reasons(met)
    if unmet := [criterion for criterion in criteria if criterion.outcome != "MET"]:
        return "KEEP_AVAILABLE", reasons(unmet)
    return "LOCK", ["every criterion is met"]


def _judge(
    name: str, text: str, value: float | None, relation: Any, limit: float, why: str = "", unit: str = ""
) -> Criterion:
    description = f"{text}, in {unit}" if unit else text
    rule = {"name": name, "description": description, "relation": relation, "limit": limit, "unit": unit}
    if value is None:
        return Criterion(**rule, value=None, outcome="NOT_CHECKED", note=why)
    # A value that is on its limit but for rounding counts as on it.
    holds = _RELATIONS[relation](limit if abs(value - limit) < ROUNDING else value, limit)
    return Criterion(**rule, value=value, outcome="MET" if holds else "NOT_MET")


def _judge_rise(name: str, measured: Measurements, of: Measure, relation: str, limit: float) -> Criterion:
    rise, why = measured.rise(of.score), measured.why_no(of.score)
    return _judge(name, f"Rise in {of.name}", rise, relation, limit, why, of.unit)


def _settled(criterion: Criterion, outcome: str, note: str) -> Criterion:
    """Give an outcome to a criterion that has no finite value."""
    return criterion.model_copy(update={"outcome": outcome, "note": note})


def _gain_in(measure: Measure) -> str:
    return f"{'Rise' if measure.sign > 0 else 'Fall'} in {measure.name}"


def _lift(name: str, measured: Measurements, relation: str, limits: GateLimits) -> Criterion:
    measure, change = measured.measure, measured.change
    gain = None if change.value is None else measure.sign * change.value
    least = limits.min_lift(measured.metric)
    return _judge(name, _gain_in(measure), gain, relation, least, change.reason, measure.unit)


def _why_untested(measured: Measurements, change: Change) -> str:
    return change.reason or _UNTIMED * measured.contrast.untimed


def _interval_end(name: str, measured: Measurements, metric: Metric, relation: str) -> Criterion:
    """Clearly better means that the worst end is above 0, and clearly worse that the best is below it."""
    measure, change = measure_of(metric, measured.time_unit), measured.contrast.changes[metric]
    pick, side = (min, "worst") if relation == ">" else (max, "best")
    why, end = _why_untested(measured, change), None
    if change.estimate and not why:
        end = pick(measure.sign * value for value in change.estimate.ci95)
    text = f"{_gain_in(measure)} at the {side} end of its 95% interval"
    return _judge(name, text, end, relation, 0, why, measure.unit)


def _significance(measured: Measurements, limits: GateLimits) -> list[Criterion]:
    estimate, why = measured.change.estimate, _why_untested(measured, measured.change)
    p_bh = None if why else measured.p_bh
    corrected = _judge("significance", "p-value, corrected for all tries", p_bh, "<", limits.max_p_value, why)
    if not (least := least_errors(measured.metric, limits.max_p_value, measured.tries)):
        return [corrected]
    errors = None
    if estimate and not why:
        errors = measured.measure.sign * estimate.mean / max(estimate.error, ROUNDING)
    return [
        corrected,
        _judge("tries", "Gain in standard errors, for this many tries", errors, "≥", least, why),
    ]


def _effect_size(measured: Measurements, limits: GateLimits) -> Criterion:
    measure, change = measured.measure, measured.change
    size = None if change.cohens_d is None else measure.sign * change.cohens_d
    text = "Steadiness of the gain over cells (Cohen's d)"
    criterion = _judge("effect_size", text, size, "≥", limits.min_cohens_d, change.reason)
    if size is not None or change.reason:
        return criterion
    gains = measure.sign * (change.value or 0) > ROUNDING
    return _settled(criterion, "MET" if gains else "NOT_MET", describe_even_change(measure))


def describe_even_change(measure: Measure) -> str:
    return f"the change in {measure.name} is the same in every cell"


def _sortino(measured: Measurements) -> Criterion:
    criterion = _judge_rise("sortino", measured, SORTINO, "≥", 0)
    if criterion.value is not None or measured.rise("expectancy_net") is None:
        return criterion
    # Both trade, so whichever lacks a ratio never lost, and no ratio is higher than that.
    return _settled(criterion, "MET" if measured.model.sortino is None else "NOT_MET", criterion.note)


def _skill(measured: Measurements) -> Criterion:
    ends, why = measured.model.auc_ci95, measured.model.undefined.get("auc_ci95", "")
    return _judge("skill", "Its AUC at the worst end of its 95% interval", ends and ends[0], ">", 0.5, why)


def _makes_money(measured: Measurements) -> Criterion:
    """Standing aside beats a baseline that loses, and longer trades beat it in a rising market."""
    profit, why = measured.model.profit, measured.model.undefined.get("profit", "")
    # A profit is withheld only for causes that have criteria of their own.
    shown = float(profit.status in ("PROFITABLE", "WITHHELD")) if profit else None
    criterion = _judge("makes_money", "Its own profit is shown (1 is yes)", shown, "≥", 1, why)
    return _settled(criterion, "NOT_MET", profit.reason) if profit and not shown else criterion


def _no_leak(measured: Measurements) -> Criterion:
    signs = measured.suspected_columns + bool(measured.model.implausible)
    return _judge("no_leak", "Signs of a leak", signs, "≤", 0)


def beats_always_buy(model: ModelScores, limits: GateLimits) -> Criterion:
    """A model with no skill that buys nearly every bar lands a hair above always BUY in many studies.

    So an edge smaller than the least lift counts only if it is larger than its own margin of error.
    """
    edge = None if model.f1_buy is None or model.always_buy_f1 is None else model.f1_buy - model.always_buy_f1
    margin = limits.min_delta_f1
    if model.edge_ci95:
        margin = min(round((model.edge_ci95[1] - model.edge_ci95[0]) / 2, 4), margin)
    text = "Lead in F1 over buying on every bar"
    return _judge("beats_always_buy", text, edge, ">", margin, model.undefined.get(F1.score, ""))


def _over_focused(measured: Measurements) -> Criterion:
    applies = measured.model.variant == "aggressive_focus"
    lead = measured.rise(F1.score, measured.mild_focus) if applies and measured.mild_focus else None
    why = measured.why_no(F1.score) or "mild_focus is not in the study"
    ground = _judge("over_focused", "Lead in F1 over mild_focus", lead, "<", 0, why)
    return ground if applies else _settled(ground, "NOT_APPLICABLE", "only for aggressive_focus")
