"""Why a variant falls short, in plain words."""

from collections.abc import Sequence

from cvn_assets.evaluation.measures import Measure
from cvn_assets.evaluation.results import Criterion

BOTH_STAND_ASIDE = "neither it nor the baseline opens a trade, so their money cannot differ"
_SAME_AS_BASELINE = "its {metric} is the same as the baseline's"
_WORDS = {
    "no_lift": "its {metric} is {size} {better_or_worse} than the baseline's, and it must be {limit} better",
    "clearly_worse": "it is worse by more than chance explains",
    "interval": "its gain in {metric} is within the margin of error",
    "significance": "with {tries}, a gain of this size could be luck",
    "tries": "with {tries}, a gain of this size could be luck",
    "effect_size": "its gain is too uneven across cryptos and folds",
    "expectancy": "at F1's threshold it earns {size} less than the baseline",
    "expectancy_drop": "at F1's threshold it earns {size} less than the baseline",
    "sortino": "at F1's threshold its trades earn less for their risk than the baseline's",
    "calibration": "its calibration error is {size} above the baseline's, and {limit} is allowed",
    "miscalibrated": "its calibration error is {size} above the baseline's, and {limit} is allowed",
    "beats_always_buy": "its F1 is not clearly better than that of buying on every bar",
    "skill": "it is not shown to rank the bars better than chance",
    "ranking": "it ranks the bars clearly worse than the baseline, so its gain comes from caution, not skill",
    "money": "after costs it earns clearly less than the baseline",
    "makes_money": "it is not shown to make money itself ({note})",
    "over_focused": "its F1 is {size} below that of mild_focus, which focuses less",
    "enough_folds": (
        "with {tries}, only {limit} or more folds of separate dates can tell a lift from luck, not {size}"
    ),
    "no_leak": "a leak is suspected",
}
_SUBJECTS = {
    "interval": "the role of chance",
    "significance": "the role of chance",
    "tries": "the role of chance",
    "expectancy": "what its trades earn",
    "sortino": "what its trades earn",
    "money": "what its trades earn",
    "makes_money": "what its trades earn",
}


def explain(rules: Sequence[Criterion], measure: Measure, tries: int) -> list[str]:
    """For grounds that hold, or criteria that are not met. What two rules would both say is said once."""
    if any(rule.name == "interval" for rule in rules):
        rules = [rule for rule in rules if rule.name not in ("significance", "tries")]
    return list(dict.fromkeys(_explain(rule, measure, tries) for rule in rules))


def describe_missing(count: int) -> str:
    return f"{count} {'cell is' if count == 1 else 'cells are'} missing or blocked"


def describe_tries(count: int) -> str:
    return f"{count} variant{'s' * (count != 1)} tried"


def _explain(rule: Criterion, measure: Measure, tries: int) -> str:
    if rule.outcome == "NOT_CHECKED":
        return (
            f"{_SUBJECTS.get(rule.name, 'its ' + rule.name.replace('_', ' '))} was not checked: {rule.note}"
        )
    words = _SAME_AS_BASELINE if rule.name == "no_lift" and not rule.value else _WORDS[rule.name]
    return words.format(
        metric=measure.name,
        size=f"{rule.shown.removeprefix('-')} {rule.unit}".rstrip(),
        limit=f"{rule.shown_limit} {rule.unit}".rstrip(),
        better_or_worse="better" if (rule.value or 0) > 0 else "worse",
        tries=describe_tries(tries),
        note=rule.note,
    )
