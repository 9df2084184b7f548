"""The gate: every variant against the baseline over all cells, and the study's decision."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cvn_assets.gate.calibration import compare_calibrations, difference, resample_errors
from cvn_assets.gate.cell import CellScores, MissingCell, name_order
from cvn_assets.gate.criteria import Evidence, LiftTest, abandon_grounds, lock_criteria, verdict
from cvn_assets.gate.performance import equity_curves, resample_f1, score_model, with_reasons
from cvn_assets.gate.results import CellLift, ModelScores, Outcome, VariantOutcome, best_of
from cvn_assets.gate.statements import describe_money, describe_suspects, summarise
from cvn_assets.gate.statistics import Resampled, benjamini_hochberg, cohens_d, estimate_mean, why_untestable
from cvn_assets.gate.timeline import Timeline, lay_out
from cvn_assets.settings.limits import GateLimits, Trading
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BASELINE

__all__ = ["MissingCell", "Outcome", "decide", "evaluate_study"]

_NO_CELLS = "no cell could be compared"


def evaluate_study(
    cells: Iterable[CellScores], missing: Sequence[MissingCell], settings: Settings
) -> Outcome:
    variants = [name for name in settings.variant_names if name != BASELINE]
    outcome = decide(
        cells, missing, BASELINE, variants, settings.calibration.method, settings.gate, settings.trading
    )
    if own_trees := [name for name in variants if settings.trees_of(name) != settings.trees_of(BASELINE)]:
        return outcome.noting(
            f"The tree settings of {', '.join(own_trees)} differ from the baseline's, "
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
) -> Outcome:
    names = [baseline, *variants]
    cells, missing = [], list(known_missing)
    for cell in sorted(scored, key=_cell_order):
        if reason := _why_not_comparable(cell, names, calibration):
            missing.append(MissingCell(cell.crypto, cell.fold, reason))
        else:
            cells.append(cell)
    missing.sort(key=_cell_order)
    if not cells:
        return _without_cells(names, missing, limits, trading)

    timeline, cost = lay_out(cells), trading.round_trip_cost
    f1 = {name: resample_f1((cell.signal_of(name) for cell in cells), cells, timeline) for name in names}
    always_buy = resample_f1((np.ones_like(cell.is_buy) for cell in cells), cells, timeline)
    models = {name: score_model(name, f1[name] - always_buy, cells, timeline, cost) for name in names}
    errors = resample_errors(names, cells, timeline)
    lifts = {name: f1[name] - f1[baseline] for name in variants}
    tests = _test_lifts(lifts, timeline, limits)

    judged = []
    for name in variants:
        ece = difference(errors.ece[name, calibration] - errors.ece[baseline, calibration], timeline)
        evidence = Evidence(
            models[name],
            models[baseline],
            len(missing),
            why_untestable(timeline),
            untimed=any(cell.clock == "absent" for cell in cells),
            mild_focus=models.get("mild_focus"),
            test=tests[name],
        )
        judged.append(_judge_variant(evidence, limits, delta_ece=ece.value, delta_ece_ci95=ece.ci95))
    cell_lifts = [
        CellLift(crypto=cell.crypto, fold=cell.fold, delta_f1={name: lifts[name].values[i] for name in lifts})
        for i, cell in enumerate(cells)
    ]
    return _conclude(
        models[baseline],
        judged,
        cell_lifts,
        missing,
        limits,
        trading,
        time_blocks=timeline.blocks,
        calibration=compare_calibrations(errors, cells, timeline),
        equity=equity_curves(names, cells, timeline, cost),
        notes=[*timeline.notes, *describe_suspects(list(models.values()))],
    )


def _test_lifts(lifts: dict[str, Resampled], timeline: Timeline, limits: GateLimits) -> dict[str, LiftTest]:
    tests = {name: LiftTest(cohens_d=cohens_d(lift.values)) for name, lift in lifts.items()}
    estimates = {name: found for name, lift in lifts.items() if (found := estimate_mean(lift, timeline))}
    adjusted = benjamini_hochberg([estimate.p_value for estimate in estimates.values()])
    for (name, estimate), p_bh in zip(estimates.items(), adjusted, strict=True):
        # A lone true winner has to pass the strictest of Benjamini-Hochberg's levels.
        detectable = estimate.detectable(limits.max_p_value / len(lifts))
        tests[name] = LiftTest(estimate.ci95, estimate.p_value, p_bh, tests[name].cohens_d, detectable)
    return tests


def _cell_order(cell: CellScores | MissingCell) -> tuple[str, object]:
    return cell.crypto, name_order(cell.fold)


def _why_not_comparable(cell: CellScores, names: Sequence[str], calibration: str) -> str | None:
    if cell.calibration != calibration:
        return f"it was scored under {cell.calibration}, not {calibration}"
    if lacking := [name for name in names if name not in cell.variants]:
        return f"it has no predictions of {', '.join(lacking)}"
    if cell.is_buy.all() or not cell.is_buy.any():
        absent = "NOT_BUY" if cell.is_buy[0] else "BUY"
        return f"its test rows hold no {absent} label, so F1 cannot measure skill"
    return None


def _judge_variant(evidence: Evidence, limits: GateLimits, **figures: Any) -> VariantOutcome:
    criteria, grounds = lock_criteria(evidence, limits), abandon_grounds(evidence, limits)
    found, reasons = verdict(evidence, criteria, grounds)
    outcome = VariantOutcome(
        **dict(evidence.model),
        **evidence.test._asdict(),
        **figures,
        verdict=found,
        delta_f1=evidence.gain("f1_buy"),
        reasons=reasons,
        criteria=criteria,
        abandon_grounds=grounds,
    )
    otherwise = evidence.untestable or "Δ F1 is the same in every cell"
    return with_reasons(outcome, evidence.model.undefined, otherwise)


def _without_cells(
    names: Sequence[str], missing: list[MissingCell], limits: GateLimits, trading: Trading
) -> Outcome:
    baseline, *models = (with_reasons(ModelScores(variant=name), {}, _NO_CELLS) for name in names)
    judged = [_judge_variant(Evidence(model, baseline, len(missing), _NO_CELLS), limits) for model in models]
    return _conclude(baseline, judged, [], missing, limits, trading)


def _conclude(
    baseline: ModelScores,
    judged: list[VariantOutcome],
    cells: list[CellLift],
    missing: list[MissingCell],
    limits: GateLimits,
    trading: Trading,
    **details: Any,
) -> Outcome:
    best, models = best_of(judged), [baseline, *judged]
    return Outcome(
        decision=best.verdict,
        winner=best.variant if best.verdict == "LOCK" else None,
        summary=summarise(best, models, len(cells)),
        money=describe_money(models, trading.cost_bps, is_partial=bool(missing)),
        baseline=baseline,
        variants=judged,
        cells=cells,
        missing=missing,
        limits=limits,
        cost_bps=trading.cost_bps,
        **details,
    )
