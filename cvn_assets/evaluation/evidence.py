"""All that is measured of the models, and of each variant against the baseline, before anything is judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.calibration import ProbabilityErrors, difference, resample_errors
from cvn_assets.evaluation.labels import LabelGroup
from cvn_assets.evaluation.measures import TimeUnit
from cvn_assets.evaluation.performance import score_model, why_no_trades
from cvn_assets.evaluation.resampling import resample_auc, resample_earnings, resample_f1, resample_log_loss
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
        return Delta(value=self.value, ci95=self.estimate and self.estimate.ci95, reason=self.reason)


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
class Evidence:
    models: dict[str, ModelScores]
    """The baseline's are first."""
    contrasts: dict[str, Contrast]
    cells: list[CellLift] = field(default_factory=list)
    errors: list[ProbabilityErrors] = field(default_factory=list)
    """Of each label."""
    time_unit: TimeUnit = "day"


def gather_evidence(names: Sequence[str], groups: Sequence[LabelGroup], cost: float) -> Evidence:
    """`cost` is that of a round trip."""
    baseline, home = names[0], groups[0]
    clocks = {cell.clock for group in groups for cell in group.cells}
    per: TimeUnit = "day" if clocks == {"time"} else "bar"
    errors = [resample_errors(group.variants, group.cells, group.timeline) for group in groups]
    models, contrasts, in_cells = {}, {}, dict[str, dict[Metric, NDArray]]()
    for group in groups:
        cells, timeline = group.cells, group.timeline
        always_buy = resample_f1((np.ones_like(cell.is_buy) for cell in cells), cells, timeline)
        to_beat = resample_earnings(baseline, home.cells, group.baseline_timeline, cost, per)
        no_trades, untestable = why_no_trades([*cells, *home.cells]), why_untestable(timeline)
        for name in group.variants:
            scores, earnings = _classify(name, group), resample_earnings(name, cells, timeline, cost, per)
            models[name] = score_model(name, scores, always_buy, earnings, cells, timeline, cost)
            in_cells[name] = {metric: score.values for metric, score in scores.items()}
            in_cells[name]["net_return"] = np.full(len(cells), np.nan) if no_trades else earnings.rates
            if name == baseline:
                reference = scores
                continue
            changes, ece = dict.fromkeys(METRICS, Change(None, reason=OTHER_LABEL)), None
            if group is home:
                for metric, score in scores.items():
                    paired = score - reference[metric]
                    changes[metric] = _change(paired, estimate_mean(paired, timeline), untestable)
                own, other = (errors[0].ece[one, cells[0].calibration] for one in (name, baseline))
                ece = difference(own - other, timeline)
            changes["net_return"] = (
                Change(None, reason=no_trades)
                if no_trades
                else _change(
                    earnings.weighted - to_beat.weighted, earnings.over(to_beat, timeline), untestable
                )
            )
            contrasts[name] = Contrast(
                changes, ece, group is not home, untestable, timeline.periods, "absent" in clocks
            )
    return Evidence(
        {name: models[name] for name in names},
        {name: contrasts[name] for name in names[1:]},
        _by_cell({name: in_cells[name] for name in names}, home),
        errors,
        per,
    )


def _classify(variant: str, group: LabelGroup) -> dict[Metric, Resampled]:
    cells, timeline = group.cells, group.timeline
    return {
        "f1": resample_f1((cell.signal_of(variant) for cell in cells), cells, timeline),
        "auc": resample_auc(variant, cells, timeline),
        "log_loss": resample_log_loss(variant, cells, timeline),
    }


def _change(paired: Resampled, estimate: Estimate | None, untestable: str | None) -> Change:
    return Change(float(paired.values.mean()), estimate, cohens_d(paired.values), untestable or "")


def _by_cell(scores: dict[str, dict[Metric, NDArray]], home: LabelGroup) -> list[CellLift]:
    baseline, *variants = home.variants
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
