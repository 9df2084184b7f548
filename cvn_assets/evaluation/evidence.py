"""All that is measured of the models, and of each variant against the baseline, before anything is judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.calibration import ProbabilityErrors, difference, resample_errors
from cvn_assets.evaluation.labels import LabelGroup
from cvn_assets.evaluation.measures import TimeUnit
from cvn_assets.evaluation.money import MeasuredProfit, measure_profit
from cvn_assets.evaluation.performance import score_model
from cvn_assets.evaluation.plausibility import find_implausible
from cvn_assets.evaluation.resampling import (
    Earnings,
    length_of,
    resample_auc,
    resample_earnings,
    resample_f1,
    resample_log_loss,
    why_no_trades,
)
from cvn_assets.evaluation.results import CellLift, Delta, Difference, ModelScores
from cvn_assets.evaluation.statistics import Estimate, Resampled, cohens_d, estimate_mean, why_untestable
from cvn_assets.settings.limits import METRICS, Metric

OTHER_LABEL = "its label is not the baseline's, so only their money can be compared"


@dataclass(frozen=True)
class Change:
    """One metric of a variant, less the baseline's."""

    value: float | None
    estimate: Estimate | None = None
    cohens_d: float | None = None
    reason: str = ""
    """Why there is no value, or no estimate."""

    @property
    def delta(self) -> Delta:
        return Delta(value=self.value, ci95=self.estimate.ci95 if self.estimate else None, reason=self.reason)


@dataclass(frozen=True)
class Contrast:
    """A variant against the baseline."""

    changes: dict[Metric, Change]
    ece: Difference | None = None
    other_label: bool = False
    untestable: str | None = None
    """Why there is no interval."""
    periods: int = 0
    untimed: bool = False
    """The rows have no timestamps, so the intervals rest on a guess about their order."""


@dataclass(frozen=True, eq=False)
class Resamples:
    """One model's metrics in each cell, in the time blocks of its label."""

    scores: dict[Metric, Resampled]
    """F1, AUC and log loss."""
    ece: Resampled
    earnings: Earnings


@dataclass(frozen=True, eq=False)
class Evidence:
    models: dict[str, ModelScores]
    """The baseline's are first."""
    contrasts: dict[str, Contrast]
    profits: dict[str, MeasuredProfit] = field(default_factory=dict)
    """Of the models whose trades can be played."""
    too_small: dict[str, str | None] = field(default_factory=dict)
    """For each model, why its rows are too few to test, if they are."""
    resamples: dict[str, Resamples] = field(default_factory=dict)
    errors: list[ProbabilityErrors] = field(default_factory=list)
    """Of each label."""
    time_unit: TimeUnit = "day"


def gather_evidence(
    names: Sequence[str], groups: Sequence[LabelGroup], cost: float, max_auc: float
) -> Evidence:
    """`cost` is that of a round trip."""
    baseline, home = names[0], groups[0]
    per: TimeUnit = "day" if all(cell.clock == "time" for one in groups for cell in one.cells) else "bar"
    lengths = np.array([length_of(cell, per) for cell in home.cells])
    implausible = find_implausible({name: one.cells for one in groups for name in one.variants}, max_auc)
    models, contrasts, profits, too_small, errors, resamples = {}, {}, {}, {}, [], {}
    for group in groups:
        cells, timeline = group.cells, group.timeline
        errors.append(resample_errors(group.variants, cells, timeline))
        always_buy = resample_f1((np.ones_like(cell.is_buy) for cell in cells), cells, timeline)
        to_beat = resample_earnings(baseline, home.cells, group.baseline_timeline, cost, lengths)
        for name in group.variants:
            own = resamples[name] = _resample(name, errors[-1], cost, lengths)
            model = score_model(name, own.scores, always_buy, own.earnings, cells, timeline, cost)
            models[name] = model.model_copy(update={"implausible": implausible.get(name, "")})
            too_small[name] = why_untestable(timeline)
            if not why_no_trades(cells):
                profits[name] = measure_profit(name, cells, timeline, cost)
            if name != baseline:
                contrasts[name] = contrast(own, resamples[baseline] if group is home else to_beat, group)
    return Evidence(
        {name: models[name] for name in names},
        {name: contrasts[name] for name in names[1:]},
        profits,
        too_small,
        {name: resamples[name] for name in names},
        errors,
        per,
    )


def _resample(variant: str, errors: ProbabilityErrors, cost: float, lengths: NDArray) -> Resamples:
    cells, timeline = errors.cells, errors.timeline
    scores: dict[Metric, Resampled] = {
        "f1": resample_f1((cell.signal_of(variant) for cell in cells), cells, timeline),
        "auc": resample_auc(variant, cells, timeline),
        "log_loss": resample_log_loss(variant, cells, timeline),
    }
    ece = errors.ece[variant, cells[0].calibration]
    return Resamples(scores, ece, resample_earnings(variant, cells, timeline, cost, lengths))


def contrast(own: Resamples, baseline: Resamples | Earnings, group: LabelGroup) -> Contrast:
    """Of a baseline with another label, only the earnings can be compared."""
    timeline, untestable = group.timeline, why_untestable(group.timeline)
    changes, ece = dict.fromkeys(METRICS, Change(None, reason=OTHER_LABEL)), None
    if isinstance(baseline, Resamples):
        for metric, score in own.scores.items():
            paired = score - baseline.scores[metric]
            changes[metric] = _change(paired, estimate_mean(paired, timeline), untestable)
        ece = difference(own.ece - baseline.ece, timeline)
    to_beat = baseline.earnings if isinstance(baseline, Resamples) else baseline
    if no_trades := own.earnings.why_unknown or to_beat.why_unknown:
        changes["net_return"] = Change(None, reason=no_trades)
    else:
        paired = own.earnings.weighted - to_beat.weighted
        changes["net_return"] = _change(paired, own.earnings.over(to_beat, timeline), untestable)
    untimed = any(cell.clock == "absent" for cell in group.cells)
    return Contrast(changes, ece, isinstance(baseline, Earnings), untestable, timeline.periods, untimed)


def _change(paired: Resampled, estimate: Estimate | None, untestable: str | None) -> Change:
    return Change(float(paired.values.mean()), estimate, cohens_d(paired.values), untestable or "")


def scores_by_cell(evidence: Evidence, home: LabelGroup) -> list[CellLift]:
    baseline, *variants = home.variants
    scores: dict[str, dict[Metric, NDArray]] = {
        name: {metric: score.values for metric, score in own.scores.items()}
        | {"net_return": own.earnings.rates}
        for name, own in evidence.resamples.items()
    }
    return [
        CellLift(
            crypto=cell.crypto,
            fold=cell.fold,
            delta_f1={name: scores[name]["f1"][i] - scores[baseline]["f1"][i] for name in variants},
            scores={
                name: {metric: None if np.isnan(values[i]) else values[i] for metric, values in own.items()}
                for name, own in scores.items()
            },
        )
        for i, cell in enumerate(home.cells)
    ]
