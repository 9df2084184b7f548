"""The decision and the money question, in plain words."""

from collections.abc import Sequence

from cvn_assets.gate.results import ModelScores, VariantOutcome


def summarise(best: VariantOutcome, baseline: ModelScores, cells: int) -> str:
    reasons = "; ".join(best.reasons)
    if best.delta_f1 is None:
        return f"No decision: {reasons}."
    interval = f" (95% interval {best.ci95[0]:+.4f} to {best.ci95[1]:+.4f})" if best.ci95 else ""
    lift = f"changes F1 by {best.delta_f1:+.4f}{interval}"
    if best.verdict == "LOCK":
        return f"Adopt {best.variant}. Against the baseline it {lift}, and it meets every criterion."
    if best.verdict == "INCONCLUSIVE":
        compared = f"the {cells} cells" if cells > 1 else "the one cell"
        return f"No decision: {reasons}. On {compared} compared, the best variant, {best.variant}, {lift}."
    keep = f"Stay with the baseline ({baseline.variant})"
    if best.verdict == "KEEP_AVAILABLE":
        return f"{keep} for now. {best.variant} {lift}, but the case for it is not made: {reasons}."
    text = f"{keep}: no variant is worth adopting. The best, {best.variant}, {lift}."
    if any(ground.name == "no_lift" and ground.outcome == "MET" for ground in best.abandon_grounds):
        if best.smallest_detectable_lift is None:
            return text
        return f"{text} A true lift of {best.smallest_detectable_lift:.3f} or more would probably have shown."
    return f"{text} It is dropped because {reasons}."


def describe_money(models: Sequence[ModelScores], cost_bps: float) -> str:
    trading = [(model.expectancy_net, model) for model in models if model.expectancy_net is not None]
    if not trading:
        why = (
            models[0].undefined["expectancy_net"] if models[0].n_trades is None else "no model opens a trade"
        )
        return f"Whether any model makes money was not checked: {why}."
    proven = [
        (net, model) for net, model in trading if model.expectancy_ci95 and model.expectancy_ci95[0] > 0
    ]
    net, best = max(proven or trading, key=lambda pair: pair[0])
    costs = f"after costs of {cost_bps:g} bps a side"
    if proven:
        names = ", ".join(model.variant for _, model in proven)
        verdict = f"{names} made money on the test rows {costs}."
    elif net > 0:
        verdict = f"No model is shown to make money {costs}: a gain of this size could be luck."
    else:
        verdict = f"No model makes money {costs}."
    interval = ""
    if best.expectancy_ci95:
        interval = " (95% interval {:+.1f} to {:+.1f})".format(
            *(end * 10_000 for end in best.expectancy_ci95)
        )
    break_even = best.break_even_cost_bps or 0
    limit = (
        f"breaks even at {break_even:.1f} bps a side" if break_even > 0 else "gains nothing even at no cost"
    )
    return f"{verdict} The best, {best.variant}, nets {net * 10_000:+.1f} bps a trade{interval} and {limit}."
