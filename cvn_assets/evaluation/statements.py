"""Suspicions and the money question in plain words, which every interface shows as they are."""

import re
from collections import defaultdict
from collections.abc import Sequence
from textwrap import shorten

from cvn_assets.evaluation.cell import MissingCell
from cvn_assets.evaluation.measures import EXPECTANCY, Measure
from cvn_assets.evaluation.results import Interval, ModelScores, Profit

MOST_NAMED = 5
_LONGEST_CAUSE = 200

_SUSPICIONS_OF_NO_FEATURE = {
    "label": (
        "The label is partly known from past bars, so its scores cannot be traded: nothing is locked and "
        "no profit is claimed. Label each row by the return after it, or vouch for 'label' in "
        "forensics.trusted_columns."
    ),
    "split": (
        "The split looks random, so nothing is locked and no profit is claimed. Split by time, or vouch for "
        "'split' in forensics.trusted_columns if the rows are no bars of a market."
    ),
}


def describe_suspicions(
    columns: Sequence[str], baseline: ModelScores, variants: Sequence[ModelScores]
) -> str:
    """What leads the summary when a leak may be behind the scores. Empty when nothing is suspected."""
    sentences = [sentence for column, sentence in _SUSPICIONS_OF_NO_FEATURE.items() if column in columns]
    if features := [column for column in columns if column not in _SUSPICIONS_OF_NO_FEATURE]:
        sentences.append(
            f"Look-ahead is suspected in {listed([repr(column) for column in features])}, so nothing is "
            "locked and no profit is claimed. Mend or drop each such column, or vouch for it in "
            "forensics.trusted_columns."
        )
    if suspects := [model for model in (baseline, *variants) if model.implausible]:
        first, others = _name(suspects[0], baseline), [_name(one, baseline) for one in suspects[1:]]
        sentences.append(f"A leak is suspected: {first} {suspects[0].implausible}.")
        if others:
            sentences.append(f"The skill of {listed(others)} is as hard to believe.")
        sentences.append("No such model is locked or said to make money; run `cvn diagnose` on its folds.")
    return " ".join(sentences)


def describe_cause(missing: Sequence[MissingCell]) -> str:
    """The commonest reason, in brief. It names the variant, where only one's rows or model are at fault."""
    alike = defaultdict(list)
    for cell in missing:
        brief = re.split(r"\.(?:\s|$)", cell.reason)[0]
        alike[re.sub(r"\b\d[\d.,]*", "", brief.replace(cell.crypto, ""))].append((cell, brief))
    if not alike:
        return ""
    (cell, brief), *others = max(alike.values(), key=len)
    like = f", like {len(others)} more," if others else ""
    cause = shorten(brief, _LONGEST_CAUSE, placeholder=" …")
    return f"{cell.crypto} fold {cell.fold}{like} is left out: {cause}."


def describe_trust(columns: Sequence[str]) -> str:
    return f"This takes your word that there is no look-ahead in {listed([repr(name) for name in columns])}."


def describe_money(
    baseline: ModelScores, variants: Sequence[ModelScores], cost_bps: float, cells: int
) -> str:
    """`cells` counts those that were compared."""
    profits = {_name(model, baseline): model.profit for model in (baseline, *variants) if model.profit}
    if not profits:
        return f"Whether any model makes money was not checked: {baseline.undefined['profit']}."
    costs = f"after costs of {cost_bps:g} bps a side"
    trading = {name: profit for name, profit in profits.items() if profit.n_trades}
    if not trading:
        where = f"all {cells} cells" if cells > 1 else "the one cell"
        return f"No model is shown to make money {costs}. Every model stands aside in {where} compared."

    def with_status(status: str) -> dict[str, Profit]:
        return {name: profit for name, profit in trading.items() if profit.status == status}

    shown, withheld = with_status("PROFITABLE"), with_status("WITHHELD")
    candidates = shown or withheld or trading
    name = max(
        candidates, key=lambda name: (candidates[name].expectancy_net or 0) * candidates[name].n_trades
    )
    best = candidates[name]
    if shown:
        who = f"{len(shown)} of the {len(profits)} models" if len(shown) > MOST_NAMED else listed(list(shown))
        who = "Every model" if 1 < len(shown) == len(profits) else who
        answer = f"{opening(who)} made money on the test rows {costs}, beyond chance and market drift."
    elif withheld:
        answer = f"No profit is claimed, because {best.reason}."
    elif len(with_status("LOSES")) == len(trading):
        answer = f"No model makes money {costs}: each one that trades loses."
    else:
        answer = f"No model is shown to make money {costs}."
    group = "" if candidates is trading else " of these"
    among = f", the best{group} in total," if len(candidates) > 1 else ""
    figures = (
        f"Over {best.n_trades:,} trade{'s' * (best.n_trades > 1)}, {name}{among} {_describe_trades(best)}"
    )
    doubt = f"; {best.reason}" if best.status == "NOT_SHOWN" else ""
    aside = f" It stands aside in {best.cells_without_trades} of {cells} cells." * bool(
        best.cells_without_trades
    )
    return f"{answer} {figures}{doubt}.{aside}"


def _describe_trades(profit: Profit) -> str:
    net = EXPECTANCY.amount(profit.expectancy_net or 0)
    text = f"nets {net}{interval(profit.expectancy_ci95, EXPECTANCY)}"
    if profit.always_buy_net is None:
        return text
    return (
        f"{text}, where buying on every bar nets {EXPECTANCY.number(profit.always_buy_net)} in the same time"
    )


def _name(model: ModelScores, baseline: ModelScores) -> str:
    return "the baseline" if model is baseline else variant_name(model)


def variant_name(model: ModelScores) -> str:
    """In `compare` any variant can be called "none", which a reader would take for no variant at all."""
    return f"the variant '{model.variant}'" if model.variant.lower() == "none" else model.variant


def opening(names: str) -> str:
    """For the start of a sentence. A variant's own name keeps its spelling."""
    return f"T{names[1:]}" if names.startswith("the ") else names


def listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_NAMED
    *others, last = [*names[:MOST_NAMED], f"{rest} more"] if rest > 1 else names
    return f"{', '.join(others)} and {last}" if others else last


def interval(ends: Interval | None, measure: Measure, *, signed: bool = True) -> str:
    return f" (95% interval {measure.span(ends, signed=signed)})" if ends else ""
