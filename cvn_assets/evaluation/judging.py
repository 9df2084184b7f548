"""From the evidence on each variant to its verdict."""

from collections.abc import Mapping

from cvn_assets.evaluation.criteria import (
    Measurements,
    abandon_grounds,
    describe_even_change,
    lock_criteria,
    verdict,
)
from cvn_assets.evaluation.evidence import OTHER_LABEL, Contrast
from cvn_assets.evaluation.measures import TimeUnit
from cvn_assets.evaluation.performance import with_reasons
from cvn_assets.evaluation.results import ModelScores, VariantOutcome
from cvn_assets.evaluation.tries import adjusted_for, strict_limit
from cvn_assets.settings.limits import GateLimits, Metric

_OF_THE_SAME_LABEL = ("delta_f1", "ci95", "delta_ece", "delta_ece_ci95")


def judge_variants(
    baseline: ModelScores,
    models: Mapping[str, ModelScores],
    contrasts: Mapping[str, Contrast],
    limits: GateLimits,
    tries: int,
    *,
    missing_cells: int = 0,
    suspected_columns: int = 0,
    time_unit: TimeUnit = "day",
) -> list[VariantOutcome]:
    """One for each of `contrasts`."""
    metrics: dict[str, Metric] = {
        name: "net_return" if contrast.other_label else limits.metric for name, contrast in contrasts.items()
    }
    estimates = {name: contrasts[name].changes[metric].estimate for name, metric in metrics.items()}
    p_values = {name: estimate.p_value for name, estimate in estimates.items() if estimate}
    p_bh = dict(zip(p_values, adjusted_for(list(p_values.values()), tries), strict=True))
    has_mild_focus = "mild_focus" in models and metrics.get("mild_focus") != "net_return"
    return [
        _judge_variant(
            Measurements(
                models[name],
                baseline,
                contrast,
                metrics[name],
                p_bh.get(name),
                tries,
                missing_cells,
                suspected_columns,
                models["mild_focus"] if has_mild_focus else None,
                time_unit,
            ),
            limits,
        )
        for name, contrast in contrasts.items()
    ]


def _judge_variant(measured: Measurements, limits: GateLimits) -> VariantOutcome:
    criteria, grounds = lock_criteria(measured, limits), abandon_grounds(measured, limits)
    found, reasons = verdict(measured, criteria, grounds)
    contrast, change = measured.contrast, measured.change
    deltas = {metric: one.delta for metric, one in contrast.changes.items()}
    # A lone true winner has to pass the strictest of Benjamini-Hochberg's levels.
    level = limits.max_p_value / measured.tries
    if measured.has_many_tries:
        level = strict_limit(limits.max_p_value, measured.tries)
    outcome = VariantOutcome(
        **dict(measured.model),
        verdict=found,
        judged_on=measured.metric,
        other_label=contrast.other_label,
        deltas=deltas,
        delta_f1=deltas["f1"].value,
        ci95=deltas["f1"].ci95,
        p_value=change.estimate and change.estimate.p_value,
        p_bh=measured.p_bh,
        cohens_d=change.cohens_d,
        smallest_detectable_lift=change.estimate and change.estimate.detectable(level),
        delta_ece=contrast.ece and contrast.ece.value,
        delta_ece_ci95=contrast.ece and contrast.ece.ci95,
        reasons=reasons,
        criteria=criteria,
        abandon_grounds=grounds,
    )
    known = measured.model.undefined | dict.fromkeys(_OF_THE_SAME_LABEL * contrast.other_label, OTHER_LABEL)
    return with_reasons(outcome, known, change.reason or describe_even_change(measured.measure))
