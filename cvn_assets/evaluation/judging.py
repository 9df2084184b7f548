"""From the evidence on each variant to its verdict."""

from cvn_assets.evaluation.criteria import (
    Measurements,
    abandon_grounds,
    beats_always_buy,
    describe_even_change,
    lock_criteria,
    verdict,
)
from cvn_assets.evaluation.evidence import OTHER_LABEL, Evidence
from cvn_assets.evaluation.money import judge_profits
from cvn_assets.evaluation.performance import with_reasons
from cvn_assets.evaluation.reasons import describe_missing
from cvn_assets.evaluation.results import ModelScores, Profit, VariantOutcome
from cvn_assets.evaluation.tries import adjusted_for, least_errors
from cvn_assets.settings.limits import GateLimits, Metric

_OF_THE_SAME_LABEL = ("delta_f1", "ci95", "delta_ece", "delta_ece_ci95")


def judge(
    evidence: Evidence,
    limits: GateLimits,
    tries: int,
    missing_cells: int = 0,
    suspected_columns: int = 0,
    further_models: int = 0,
) -> tuple[ModelScores, list[VariantOutcome]]:
    """The baseline and the variants, each with its profit judged. `tries` counts these variants too."""
    objections = {
        name: "a leak is suspected"
        if suspected_columns or model.implausible
        else why_incomplete(missing_cells, evidence.too_small.get(name))
        for name, model in evidence.models.items()
    }
    profits = judge_profits(evidence.profits, objections, limits.max_p_value, tries + further_models)
    models = {name: _completed(model, profits.get(name), limits) for name, model in evidence.models.items()}
    baseline, contrasts = next(iter(models.values())), evidence.contrasts
    metrics: dict[str, Metric] = {
        name: "net_return" if contrast.other_label else limits.metric for name, contrast in contrasts.items()
    }
    estimates = {name: contrasts[name].changes[metric].estimate for name, metric in metrics.items()}
    p_values = {name: estimate.p_value for name, estimate in estimates.items() if estimate}
    p_bh = dict(zip(p_values, adjusted_for(list(p_values.values()), tries), strict=True))
    has_mild_focus = "mild_focus" in models and metrics.get("mild_focus") != "net_return"
    return baseline, [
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
                evidence.time_unit,
            ),
            limits,
        )
        for name, contrast in contrasts.items()
    ]


def why_incomplete(missing_cells: int, too_small: str | None) -> str | None:
    return describe_missing(missing_cells) if missing_cells else too_small and f"the study has {too_small}"


def _completed(model: ModelScores, profit: Profit | None, limits: GateLimits) -> ModelScores:
    checks = {
        "beats_always_buy": beats_always_buy(model, limits).outcome == "MET",
        "profit": profit,
        "undefined": {key: why for key, why in model.undefined.items() if key != "profit" or not profit},
    }
    return model.model_copy(update=checks)


def _judge_variant(measured: Measurements, limits: GateLimits) -> VariantOutcome:
    criteria, grounds = lock_criteria(measured, limits), abandon_grounds(measured, limits)
    found, reasons = verdict(measured, criteria, grounds)
    contrast, change = measured.contrast, measured.change
    deltas = {metric: one.delta for metric, one in contrast.changes.items()}
    # A lone true winner has to pass the strictest of Benjamini-Hochberg's levels.
    level = limits.max_p_value / measured.tries
    least = least_errors(measured.metric, limits.max_p_value, measured.tries)
    outcome = VariantOutcome(
        **dict(measured.model),
        verdict=found,
        judged_on=measured.metric,
        other_label=contrast.other_label,
        deltas=deltas,
        delta_f1=deltas["f1"].value,
        ci95=deltas["f1"].ci95,
        p_value=change.estimate.p_value if change.estimate else None,
        p_bh=measured.p_bh,
        cohens_d=change.cohens_d,
        smallest_detectable_lift=change.estimate.detectable(level, least) if change.estimate else None,
        delta_ece=contrast.ece.value if contrast.ece else None,
        delta_ece_ci95=contrast.ece.ci95 if contrast.ece else None,
        reasons=reasons,
        criteria=criteria,
        abandon_grounds=grounds,
    )
    known = measured.model.undefined | dict.fromkeys(_OF_THE_SAME_LABEL * contrast.other_label, OTHER_LABEL)
    return with_reasons(outcome, known, change.reason or describe_even_change(measured.measure))
