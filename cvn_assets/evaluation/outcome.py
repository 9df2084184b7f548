"""The gate: every variant against the baseline over all cells, and the study's decision."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cvn_assets.evaluation.calibration import compare_calibrations, difference, resample_errors
from cvn_assets.evaluation.cell import CellScores, MissingCell, name_order
from cvn_assets.evaluation.criteria import (
    LiftTest,
    Measurements,
    abandon_grounds,
    beats_always_buy,
    describe_missing,
    lock_criteria,
    verdict,
)
from cvn_assets.evaluation.money import judge_profits, sweep_thresholds
from cvn_assets.evaluation.performance import (
    equity_curves,
    resample_f1,
    score_model,
    why_no_trades,
    with_reasons,
)
from cvn_assets.evaluation.plausibility import find_implausible
from cvn_assets.evaluation.results import (
    CellLift,
    ModelScores,
    Outcome,
    VariantOutcome,
    best_of,
)
from cvn_assets.evaluation.statements import describe_money, describe_suspicions, describe_trust, summarise
from cvn_assets.evaluation.statistics import (
    Resampled,
    benjamini_hochberg,
    cohens_d,
    estimate_mean,
    why_untestable,
)
from cvn_assets.evaluation.timeline import Timeline, lay_out
from cvn_assets.settings.limits import GateLimits, Trading
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BASELINE

__all__ = ["MissingCell", "Outcome", "decide", "evaluate_study"]

_NO_CELLS = "no cell could be compared"


def evaluate_study(
    cells: Iterable[CellScores],
    missing: Sequence[MissingCell],
    settings: Settings,
    suspected_columns: Sequence[str] = (),
) -> Outcome:
    variants = [name for name in settings.variant_names if name != BASELINE]
    method = settings.calibration.method
    outcome = decide(
        cells, missing, BASELINE, variants, method, settings.gate, settings.trading, suspected_columns
    )
    if trusted := list(settings.forensics.trusted_columns):
        summary = f"{outcome.summary} {describe_trust(trusted)}"
        outcome = outcome.model_copy(update={"trusted_columns": trusted, "summary": summary})
    loss, trees = settings.variants[BASELINE].loss, settings.trees_of(BASELINE)
    if both := [n for n in variants if settings.variants[n].loss != loss and settings.trees_of(n) != trees]:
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
    implausible = find_implausible(names, cells, limits.max_auc)
    models = {name: _with_checks(model, implausible.get(name, ""), limits) for name, model in models.items()}
    can_trade = not why_no_trades(cells)
    if can_trade:
        objections = {
            name: _objection_to_profit(model, len(missing), suspected_columns, timeline)
            for name, model in models.items()
        }
        for name, profit in judge_profits(cells, timeline, objections, cost, limits.max_p_value).items():
            reasons = {key: why for key, why in models[name].undefined.items() if key != "profit"}
            models[name] = models[name].model_copy(update={"profit": profit, "undefined": reasons})
    errors = resample_errors(names, cells, timeline)
    lifts = {name: f1[name] - f1[baseline] for name in variants}
    tests = _test_lifts(lifts, timeline, limits)

    judged = []
    for name in variants:
        ece = difference(errors.ece[name, calibration] - errors.ece[baseline, calibration], timeline)
        measured = Measurements(
            models[name],
            models[baseline],
            len(missing),
            why_untestable(timeline),
            untimed=any(cell.clock == "absent" for cell in cells),
            periods=timeline.periods,
            suspected_columns=len(suspected_columns),
            mild_focus=models.get("mild_focus"),
            test=tests[name],
        )
        judged.append(_judge_variant(measured, limits, delta_ece=ece.value, delta_ece_ci95=ece.ci95))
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
        suspected_columns,
        sweep=sweep_thresholds(names, cells, cost),
        time_blocks=timeline.blocks,
        calibration=compare_calibrations(errors, cells, timeline),
        equity=equity_curves(names, cells, timeline, cost) if can_trade else None,
        notes=timeline.notes,
    )


def _with_checks(model: ModelScores, implausible: str, limits: GateLimits) -> ModelScores:
    checks = {
        "beats_always_buy": beats_always_buy(model, limits).outcome == "MET",
        "implausible": implausible,
    }
    return model.model_copy(update=checks)


def _objection_to_profit(
    model: ModelScores, missing_cells: int, suspected_columns: Sequence[str], timeline: Timeline
) -> str | None:
    if suspected_columns or model.implausible:
        return "a leak is suspected"
    if missing_cells:
        return describe_missing(missing_cells)
    return (reason := why_untestable(timeline)) and f"the study has {reason}"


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


def _judge_variant(measured: Measurements, limits: GateLimits, **figures: Any) -> VariantOutcome:
    criteria, grounds = lock_criteria(measured, limits), abandon_grounds(measured, limits)
    found, reasons = verdict(measured, criteria, grounds)
    outcome = VariantOutcome(
        **dict(measured.model),
        **measured.test._asdict(),
        **figures,
        verdict=found,
        delta_f1=measured.gain("f1_buy"),
        reasons=reasons,
        criteria=criteria,
        abandon_grounds=grounds,
    )
    otherwise = measured.untestable or "Δ F1 is the same in every cell"
    return with_reasons(outcome, measured.model.undefined, otherwise)


def _without_cells(
    names: Sequence[str], missing: list[MissingCell], limits: GateLimits, trading: Trading
) -> Outcome:
    baseline, *models = (with_reasons(ModelScores(variant=name), {}, _NO_CELLS) for name in names)
    judged = [
        _judge_variant(Measurements(model, baseline, len(missing), _NO_CELLS), limits) for model in models
    ]
    return _conclude(baseline, judged, [], missing, limits, trading, ())


def _conclude(
    baseline: ModelScores,
    judged: list[VariantOutcome],
    cells: list[CellLift],
    missing: list[MissingCell],
    limits: GateLimits,
    trading: Trading,
    suspected_columns: Sequence[str],
    **details: Any,
) -> Outcome:
    best = best_of(judged)
    suspicions = describe_suspicions(suspected_columns, baseline, judged)
    return Outcome(
        decision=best.verdict,
        winner=best.variant if best.verdict == "LOCK" else None,
        summary=f"{suspicions} {summarise(best, baseline, judged, len(cells))}".lstrip(),
        money=describe_money(baseline, judged, trading.cost_bps, len(cells)),
        profitable=[m.variant for m in (baseline, *judged) if m.profit and m.profit.status == "PROFITABLE"],
        suspected_columns=list(suspected_columns),
        baseline=baseline,
        variants=judged,
        cells=cells,
        missing=missing,
        limits=limits,
        cost_bps=trading.cost_bps,
        **details,
    )
