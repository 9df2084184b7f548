"""The decision in plain words, which every interface shows as they are."""

from collections.abc import Sequence

from cvn_assets.evaluation.measures import AUC, F1, LOG_LOSS, Measure, TimeUnit, measure_of
from cvn_assets.evaluation.results import ModelScores, VariantOutcome
from cvn_assets.evaluation.statements import MOST_NAMED, interval, listed, opening, variant_name
from cvn_assets.settings.limits import METRICS


def summarise(
    best: VariantOutcome, baseline: ModelScores, variants: Sequence[VariantOutcome], cells: int, per: TimeUnit
) -> str:
    name, reasons, measure = variant_name(best), "; ".join(best.reasons), measure_of(best.judged_on, per)
    if (delta := best.deltas[best.judged_on]).value is None:
        return f"No decision: {reasons}."
    lift = f"changes {measure.name} by {measure.amount(delta.value)}{interval(delta.ci95, measure)}"
    if best.judged_on == "net_return" and best.stands_aside_with(baseline):
        lift = "opens no trade, and neither does the baseline"
    if best.verdict == "INCONCLUSIVE":
        compared = f"the {cells} cells" if cells > 1 else "the one cell"
        return f"No decision: {reasons}. On {compared} compared, the best variant, {name}, {lift}."
    if best.verdict == "LOCK":
        sentences = [f"{opening(name)} beats the baseline. It {lift} and meets every criterion."]
    elif best.verdict == "KEEP_AVAILABLE":
        sentences = [f"Stay with the baseline for now: {name} {lift}, but falls short, because {reasons}."]
    else:
        sentences = [f"No variant is shown to be worth adopting. The best, {name}, {lift}."]
        sentences += _why_abandoned(best, baseline, variants, measure)
    if others := [variant_name(one) for one in variants if one.other_label]:
        verb = "has another label, and is" if len(others) == 1 else "have other labels, and are"
        sentences.append(f"{opening(listed(others))} {verb} judged on net return alone.")
    return " ".join([*sentences, *_other_stories(best, variants, per)])


def summarise_baseline(baseline: ModelScores, obstacle: str | None) -> str:
    """For a study with no variant. `obstacle` is what keeps its scores from being final."""
    sentences = ["The study holds the baseline alone, so there is nothing to adopt."]
    if baseline.auc and baseline.log_loss and baseline.f1_buy is not None and baseline.always_buy_f1:
        sentences.append(
            f"Its AUC is {AUC.number(baseline.auc, signed=False)}"
            f"{interval(baseline.auc_ci95, AUC, signed=False)}, where chance scores 0.5. "
            f"Its log loss is {LOG_LOSS.number(baseline.log_loss, signed=False)}, "
            f"and its F1 is {F1.number(baseline.f1_buy, signed=False)}, "
            f"where buying on every bar scores {F1.number(baseline.always_buy_f1, signed=False)}."
        )
    if obstacle:
        sentences.append(f"Nothing can be concluded, because {obstacle}.")
    return " ".join(sentences)


def _why_abandoned(
    best: VariantOutcome, baseline: ModelScores, variants: Sequence[VariantOutcome], measure: Measure
) -> list[str]:
    sentences, alike = [], [one for one in variants if one.judged_on == best.judged_on]
    if not any(ground.name == "no_lift" and ground.outcome == "MET" for ground in best.abandon_grounds):
        sentences.append(f"It is dropped because {'; '.join(best.reasons)}.")
    elif all(detectable := [one.smallest_detectable_lift or 0 for one in alike]):
        least = measure.amount(max(detectable), signed=False)
        sentences.append(f"A true lift of {least} or more would probably have shown.")
    if best.judged_on == "f1" and not any(model.beats_always_buy for model in (baseline, *alike)):
        sentences.append("No model, not even the baseline, clearly beats the F1 of buying on every bar.")
    return sentences


def _named_or_counted(variants: Sequence[VariantOutcome], best: VariantOutcome) -> str:
    if len(variants) <= MOST_NAMED:
        return listed([variant_name(one) for one in variants])
    return f"{len(variants)} variants" + f" ({variant_name(best)} among them)" * (best in variants)


def _other_stories(best: VariantOutcome, variants: Sequence[VariantOutcome], per: TimeUnit) -> list[str]:
    """Where a metric that does not decide finds a clear difference, and the deciding one does not agree."""
    stories = []
    for metric in METRICS:
        sides = []
        for side, word in ((1, "better"), (-1, "worse")):
            if some := [v for v in variants if v.side(metric) == side != v.side(v.judged_on)]:
                sides.append(
                    f"{_named_or_counted(some, best)} {'looks' if len(some) == 1 else 'look'} {word}"
                )
        if sides:
            stories.append(f"by {measure_of(metric, per).name}, {', and '.join(sides)}")
    if not stories:
        return []
    subject = "Another metric tells" if len(stories) == 1 else "Other metrics tell"
    return [f"{subject} a different story, before any correction for tries: {'; '.join(stories)}."]
