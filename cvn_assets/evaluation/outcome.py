"""The gate: every variant against the baseline over all cells, and the study's decision."""

from collections.abc import Iterable, Sequence
from typing import Any

from cvn_assets.evaluation.calibration import compare_calibrations
from cvn_assets.evaluation.cell import CellScores, MissingCell
from cvn_assets.evaluation.evidence import Change, Contrast, Evidence, gather_evidence, scores_by_cell
from cvn_assets.evaluation.judging import judge, why_incomplete
from cvn_assets.evaluation.labels import LabelGroup, group_by_label
from cvn_assets.evaluation.money import sweep_thresholds
from cvn_assets.evaluation.performance import equity_curves, with_reasons
from cvn_assets.evaluation.results import ModelScores, Outcome, Verdict, rank
from cvn_assets.evaluation.statements import (
    describe_cause,
    describe_money,
    describe_suspicions,
    describe_trust,
)
from cvn_assets.evaluation.summary import summarise, summarise_baseline
from cvn_assets.evaluation.tries import NO_WIDER_SEARCH, WiderSearch
from cvn_assets.settings.limits import METRICS, GateLimits, Trading
from cvn_assets.settings.study import Settings

__all__ = ["MissingCell", "Outcome", "decide", "evaluate_study"]

_NO_CELLS = "no cell could be compared"


def evaluate_study(
    cells: Iterable[CellScores],
    missing: Sequence[MissingCell],
    settings: Settings,
    suspected_columns: Sequence[str] = (),
    tries: int | None = None,
    wider: WiderSearch = NO_WIDER_SEARCH,
) -> Outcome:
    """`cells` has one entry for each crypto, fold and label. `tries` is by default the variants at hand."""
    baseline, method = settings.gate.baseline, settings.calibration.method
    variants = [name for name in settings.variant_names if name != baseline]
    outcome = decide(
        cells,
        missing,
        baseline,
        variants,
        method,
        settings.gate,
        settings.trading,
        suspected_columns,
        tries,
        wider,
    )
    if trusted := list(settings.forensics.trusted_columns):
        summary = f"{outcome.summary} {describe_trust(trusted)}"
        outcome = outcome.model_copy(update={"trusted_columns": trusted, "summary": summary})
    to_beat, recipes = settings.recipe_of(baseline), {name: settings.recipe_of(name) for name in variants}
    if both := [
        name for name, own in recipes.items() if own.loss != to_beat.loss and own.trees != to_beat.trees
    ]:
        return outcome.noting(
            f"The tree settings of {', '.join(both)} differ from the baseline's, "
            "so a lift is not that of the loss alone."
        )
    return outcome


def decide(
    scored: Iterable[CellScores],
    known_missing: Sequence[MissingCell],
    baseline: str,
    variants: Sequence[str],
    calibration: str,
    limits: GateLimits,
    trading: Trading,
    suspected_columns: Sequence[str] = (),
    tries: int | None = None,
    wider: WiderSearch = NO_WIDER_SEARCH,
) -> Outcome:
    names, cost = [baseline, *variants], trading.round_trip_cost
    tries = len(variants) if tries is None else tries
    groups, missing = group_by_label(scored, known_missing, names, calibration)
    evidence = gather_evidence(names, groups, cost, limits.max_auc) if groups else _without_cells(names)
    # Twins are one try, but each is a test here.
    tested = max(tries, len(variants))
    to_beat, judged = judge(evidence, limits, tested, len(missing), len(suspected_columns), wider.models)
    cells = scores_by_cell(evidence, groups[0]) if groups else []

    decision: Verdict
    if judged:
        best = rank(judged, limits.metric)[0]
        decision, winner = best.verdict, best.variant if best.verdict == "LOCK" else None
        summary = summarise(best, to_beat, judged, len(cells), evidence.time_unit)
    else:
        obstacle = why_incomplete(len(missing), evidence.too_small[baseline]) if groups else _NO_CELLS
        decision, winner = "INCONCLUSIVE" if obstacle else "KEEP_AVAILABLE", None
        summary = summarise_baseline(to_beat, obstacle)
    suspicions = describe_suspicions(suspected_columns, to_beat, judged)
    return Outcome(
        decision=decision,
        winner=winner,
        summary=f"{suspicions} {summary} {describe_cause(missing)}".strip(),
        money=describe_money(to_beat, judged, trading.cost_bps, len(cells)),
        profitable=[
            one.variant for one in (to_beat, *judged) if one.profit and one.profit.status == "PROFITABLE"
        ],
        suspected_columns=list(suspected_columns),
        metric=limits.metric,
        tries=tries,
        time_unit=evidence.time_unit,
        baseline=to_beat,
        variants=judged,
        cells=cells,
        missing=missing,
        limits=limits,
        cost_bps=trading.cost_bps,
        **(_details(names, groups, evidence, cost) if groups else {}),
    ).noting(*wider.notes(tested))


def _without_cells(names: Sequence[str]) -> Evidence:
    contrast = Contrast(dict.fromkeys(METRICS, Change(None, reason=_NO_CELLS)), untestable=_NO_CELLS)
    models = {name: with_reasons(ModelScores(variant=name), {}, _NO_CELLS) for name in names}
    return Evidence(models, dict.fromkeys(names[1:], contrast))


def _details(
    names: Sequence[str], groups: Sequence[LabelGroup], evidence: Evidence, cost: float
) -> dict[str, Any]:
    group_of = {name: next(group for group in groups if name in group.variants) for name in names}
    can_trade = len(evidence.profits) == len(names)
    return {
        "sweep": sweep_thresholds({name: group.cells for name, group in group_of.items()}, cost),
        "time_blocks": groups[0].timeline.blocks,
        "calibration": compare_calibrations(names, evidence.errors),
        "equity": equity_curves(group_of, cost) if can_trade else None,
        "notes": groups[0].timeline.notes,
    }
