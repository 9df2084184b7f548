"""The conditions for LOCK, the grounds for ABANDON, and the verdict that follows from them."""

import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cvn_assets.gate.results import Criterion, Interval, ModelScores, Verdict
from cvn_assets.gate.statistics import ROUNDING
from cvn_assets.settings.limits import GateLimits

_RELATIONS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}
_GAINS = {"f1_buy": "Δ F1", "expectancy_net": "Δ net expectancy", "sortino": "Δ Sortino", "ece_hold": "Δ ECE"}


class LiftTest(NamedTuple):
    """How sure a variant's Δ F1 is. A study too small to test has at most `cohens_d`."""

    ci95: Interval | None = None
    p_value: float | None = None
    p_bh: float | None = None
    cohens_d: float | None = None
    smallest_detectable_lift: float | None = None


@dataclass(frozen=True)
class Evidence:
    """What was measured of one variant against the baseline. Judging it needs nothing else."""

    model: ModelScores
    baseline: ModelScores
    missing_cells: int
    untestable: str | None
    """Why there is no interval."""
    untimed: bool = False
    """The rows have no timestamps, so the interval rests on a guess about their order."""
    mild_focus: ModelScores | None = None
    test: LiftTest = field(default_factory=LiftTest)

    def gain(self, score: str, over: ModelScores | None = None) -> float | None:
        own, other = getattr(self.model, score), getattr(over or self.baseline, score)
        return None if own is None or other is None else own - other

    def why_no(self, score: str) -> str:
        """Why the variant or the baseline lacks a score."""
        if score in self.model.undefined or score not in self.baseline.undefined:
            return self.model.undefined.get(score, "")
        return f"for the baseline, {self.baseline.undefined[score]}"


def lock_criteria(evidence: Evidence, limits: GateLimits) -> list[Criterion]:
    lower, _, p_bh, no_test = _test_results(evidence)
    return [
        _judge_gain("lift", evidence, "f1_buy", "≥", limits.min_delta_f1),
        _judge("interval", "Lower end of the 95% interval of Δ F1", lower, ">", 0, no_test),
        _judge("significance", "Benjamini-Hochberg p", p_bh, "<", limits.max_p_value, no_test),
        _effect_size(evidence, limits),
        _judge_gain("expectancy", evidence, "expectancy_net", "≥", 0),
        _sortino(evidence),
        _judge_gain("calibration", evidence, "ece_hold", "≤", limits.max_ece_rise),
        _beats_always_buy(evidence, limits),
        _judge("complete", "Missing or blocked cells", evidence.missing_cells, "≤", 0),
    ]


def abandon_grounds(evidence: Evidence, limits: GateLimits) -> list[Criterion]:
    _, upper, _, no_test = _test_results(evidence)
    return [
        _judge_gain("no_lift", evidence, "f1_buy", "<", limits.min_delta_f1),
        _judge("clearly_worse", "Upper end of the 95% interval of Δ F1", upper, "<", 0, no_test),
        _judge_gain("expectancy_drop", evidence, "expectancy_net", "≤", -limits.abandon_expectancy_drop),
        _judge_gain("miscalibrated", evidence, "ece_hold", ">", limits.abandon_ece_rise),
        _over_focused(evidence),
    ]


def verdict(
    evidence: Evidence, criteria: list[Criterion], grounds: list[Criterion]
) -> tuple[Verdict, list[str]]:
    """The verdict, and the reasons for it."""
    if evidence.missing_cells or evidence.untestable:
        count = evidence.missing_cells
        missing = f"{count} {'cell is' if count == 1 else 'cells are'} missing or blocked" if count else None
        return "INCONCLUSIVE", [reason for reason in (missing, evidence.untestable) if reason]
    if met := [ground for ground in grounds if ground.outcome == "MET"]:
        return "ABANDON", [_explain(ground) for ground in met]
    if unmet := [criterion for criterion in criteria if criterion.outcome != "MET"]:
        return "KEEP_AVAILABLE", [_explain(criterion) for criterion in unmet]
    return "LOCK", ["every criterion is met"]


def _judge(
    name: str, text: str, value: float | None, relation: Any, limit: float, why: str = ""
) -> Criterion:
    rule = {"name": name, "description": text, "relation": relation, "limit": limit}
    if value is None:
        return Criterion(**rule, value=None, outcome="NOT_CHECKED", note=why)
    # A value that is on its limit but for rounding counts as on it.
    holds = _RELATIONS[relation](limit if abs(value - limit) < ROUNDING else value, limit)
    return Criterion(**rule, value=value, outcome="MET" if holds else "NOT_MET")


def _judge_gain(name: str, evidence: Evidence, score: str, relation: str, limit: float) -> Criterion:
    return _judge(name, _GAINS[score], evidence.gain(score), relation, limit, evidence.why_no(score))


def _settled(criterion: Criterion, outcome: str, note: str) -> Criterion:
    """Give an outcome to a criterion that has no finite value."""
    return criterion.model_copy(update={"outcome": outcome, "note": note})


def _test_results(evidence: Evidence) -> tuple[float | None, float | None, float | None, str]:
    if evidence.test.ci95 is None or evidence.untimed:
        return None, None, None, evidence.untestable or "there is no timestamp column"
    return *evidence.test.ci95, evidence.test.p_bh, ""


def _effect_size(evidence: Evidence, limits: GateLimits) -> Criterion:
    why = evidence.untestable or ""
    criterion = _judge("effect_size", "Cohen's d", evidence.test.cohens_d, "≥", limits.min_cohens_d, why)
    if evidence.test.cohens_d is not None or evidence.untestable:
        return criterion
    gains = (evidence.gain("f1_buy") or 0) > ROUNDING
    return _settled(criterion, "MET" if gains else "NOT_MET", "Δ F1 is the same in every cell")


def _sortino(evidence: Evidence) -> Criterion:
    criterion = _judge_gain("sortino", evidence, "sortino", "≥", 0)
    if criterion.value is not None or evidence.gain("expectancy_net") is None:
        return criterion
    # Both trade, so whichever lacks a ratio never lost, and no ratio is higher than that.
    return _settled(criterion, "MET" if evidence.model.sortino is None else "NOT_MET", criterion.note)


def _beats_always_buy(evidence: Evidence, limits: GateLimits) -> Criterion:
    """A model with no skill that buys nearly every bar lands a hair above always BUY in many studies.

    So an edge smaller than the least lift counts only if it is larger than its own margin of error.
    """
    model = evidence.model
    edge = None if model.f1_buy is None or model.always_buy_f1 is None else model.f1_buy - model.always_buy_f1
    low, high = model.edge_ci95 or (0, 0)
    margin = min(round((high - low) / 2, 4), limits.min_delta_f1)
    return _judge("beats_always_buy", "F1 less always-BUY F1", edge, ">", margin, evidence.why_no("f1_buy"))


def _over_focused(evidence: Evidence) -> Criterion:
    applies = evidence.model.variant == "aggressive_focus"
    gain = evidence.gain("f1_buy", evidence.mild_focus) if applies and evidence.mild_focus else None
    why = evidence.why_no("f1_buy") or "mild_focus is not in the study"
    ground = _judge("over_focused", "F1 less mild_focus's F1", gain, "<", 0, why)
    return ground if applies else _settled(ground, "NOT_APPLICABLE", "only for aggressive_focus")


def _explain(criterion: Criterion) -> str:
    if criterion.value is None:
        state = "was not checked" if criterion.outcome == "NOT_CHECKED" else "falls short"
        return f"{criterion.description} {state}: {criterion.note}"
    wording = {
        "<": ("below", "not below"),
        "≤": ("at or below", "above"),
        ">": ("above", "not above"),
        "≥": ("at or above", "below"),
    }[criterion.relation][criterion.outcome != "MET"]
    return f"{criterion.description} is {criterion.shown}, {wording} {criterion.limit:g}"
