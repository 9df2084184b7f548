"""The decision and the money question, in plain words."""

from collections.abc import Sequence

from cvn_assets.gate.results import Interval, ModelScores, VariantOutcome
from cvn_assets.metrics.trades import BPS_PER_UNIT

_SUSPECT_AUC = 0.95


def summarise(best: VariantOutcome, models: Sequence[ModelScores], cells: int) -> str:
    reasons = "; ".join(best.reasons)
    if best.delta_f1 is None:
        return f"No decision: {reasons}."
    lift = f"changes F1 by {best.delta_f1:+.4f}{_interval(best.ci95, '+.4f')}"
    if best.verdict == "LOCK":
        return f"{best.variant} beats the baseline. It {lift} and meets every criterion."
    if best.verdict == "INCONCLUSIVE":
        compared = f"the {cells} cells" if cells > 1 else "the one cell"
        return f"No decision: {reasons}. On {compared} compared, the best variant, {best.variant}, {lift}."
    if best.verdict == "KEEP_AVAILABLE":
        return f"Stay with the baseline for now. {best.variant} {lift}, but falls short: {reasons}."
    sentences = [f"No variant is shown to be worth adopting. The best, {best.variant}, {lift}."]
    if not any(ground.name == "no_lift" and ground.outcome == "MET" for ground in best.abandon_grounds):
        sentences.append(f"It is dropped because {reasons}.")
    elif detectable := best.smallest_detectable_lift:
        sentences.append(f"A true lift of {detectable:.3f} or more would probably have shown.")
    if not any(model.clearly_beats_always_buy for model in models):
        sentences.append("No model, not even the baseline, clearly beats buying on every bar.")
    return " ".join(sentences)


def describe_money(models: Sequence[ModelScores], cost_bps: float, *, is_partial: bool) -> str:
    trading = [(model.expectancy_net, model) for model in models if model.expectancy_net is not None]
    if not trading:
        unplayed = models[0].n_trades is None
        why = models[0].undefined["expectancy_net"] if unplayed else "no model opens a trade"
        return f"Whether any model makes money was not checked: {why}."
    proven = [(net, one) for net, one in trading if one.expectancy_ci95 and one.expectancy_ci95[0] > 0]
    net, best = max(proven or trading, key=lambda pair: pair[0])
    costs = f"after costs of {cost_bps:g} bps a side" + (", in the cells compared" if is_partial else "")
    if proven:
        names = "Every model" if len(proven) == len(models) else ", ".join(one.variant for _, one in proven)
        answer = f"{names} made money on the test rows {costs}."
    elif all(one.expectancy_ci95 and one.expectancy_ci95[1] <= 0 for _, one in trading):
        answer = f"No model makes money {costs}."
    else:
        doubt = "a gain of this size could be luck" if net > 0 else "none gained, but a gain is not ruled out"
        answer = f"No model is shown to make money {costs}: {doubt}."
    earns = f"{net * BPS_PER_UNIT:+.1f} bps a trade{_interval(best.expectancy_ci95, '+.1f', BPS_PER_UNIT)}"
    even = best.break_even_cost_bps or 0
    limit = f"breaks even at {even:.1f} bps a side" if even > 0 else "gains nothing even at no cost"
    return f"{answer} The best {'such ' if proven else ''}trader, {best.variant}, nets {earns} and {limit}."


def describe_suspects(models: Sequence[ModelScores]) -> list[str]:
    """The gate sees only predictions, so a leak looks to it like skill."""
    return [
        f"{model.variant} has a test AUC of {model.auc:.3f}, which on a market usually means a leak."
        for model in models
        if model.auc is not None and model.auc > _SUSPECT_AUC
    ]


def _interval(ends: Interval | None, spec: str, scale: float = 1) -> str:
    return f" (95% interval {ends[0] * scale:{spec}} to {ends[1] * scale:{spec}})" if ends else ""
