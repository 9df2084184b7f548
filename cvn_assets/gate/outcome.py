"""The gate: every variant against the baseline over all cells, and the study's decision."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from cvn_assets.gate.calibration import compare_calibrations, difference, resample_errors
from cvn_assets.gate.cell import CellScores, MissingCell
from cvn_assets.gate.criteria import Evidence, abandon_grounds, lock_criteria, verdict
from cvn_assets.gate.performance import equity_curves, resample_f1, score_model, with_reasons
from cvn_assets.gate.results import CellLift, ModelScores, Outcome, VariantOutcome, best_of
from cvn_assets.gate.statements import describe_money, summarise
from cvn_assets.gate.statistics import ROUNDING, benjamini_hochberg, cohens_d, estimate_mean, why_untestable
from cvn_assets.gate.timeline import lay_out
from cvn_assets.settings.limits import GateLimits, Trading
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import BASELINE

__all__ = ["MissingCell", "Outcome", "decide", "evaluate_study"]

_NO_CELLS = "no cell could be compared"


def evaluate_study(
    cells: Iterable[CellScores], missing: Sequence[MissingCell], settings: Settings
) -> Outcome:
    variants = [name for name in settings.variant_names if name != BASELINE]
    return decide(
        cells, missing, BASELINE, variants, settings.calibration.method, settings.gate, settings.trading
    )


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

    timeline = lay_out(cells)
    models = {name: score_model(name, cells, timeline, trading.round_trip_cost) for name in names}
    errors = resample_errors(names, cells, timeline)
    baseline_f1 = resample_f1(baseline, cells, timeline)
    lifts = {name: resample_f1(name, cells, timeline) - baseline_f1 for name in variants}
    estimates = {name: found for name in variants if (found := estimate_mean(lifts[name], timeline))}
    adjusted = benjamini_hochberg([estimate.p_value for estimate in estimates.values()])
    p_bh = dict(zip(estimates, adjusted, strict=True))

    judged = []
    for name in variants:
        evidence = Evidence(
            models[name],
            models[baseline],
            len(missing),
            why_untestable(timeline),
            untimed=any(cell.clock == "absent" for cell in cells),
            mild_focus=models.get("mild_focus"),
            cohens_d=cohens_d(lifts[name].values),
        )
        ece = difference(errors.ece[name, calibration] - errors.ece[baseline, calibration], timeline)
        figures: dict[str, Any] = {"delta_ece": ece.value, "delta_ece_ci95": ece.ci95}
        if estimate := estimates.get(name):
            evidence = replace(evidence, ci95=estimate.ci95, p_bh=p_bh[name])
            figures["p_value"] = estimate.p_value
            if estimate.error > ROUNDING:
                # A lone true winner has to pass the strictest of Benjamini-Hochberg's levels.
                figures["smallest_detectable_lift"] = estimate.detectable(limits.max_p_value / len(variants))
        judged.append(_judge_variant(evidence, limits, figures))

    notes = list(timeline.notes)
    if len({cell.fold for cell in cells}) == 1:
        notes.append(
            "With one fold, the intervals cannot show how results vary from one period's fit to the next."
        )
    return _conclude(
        models[baseline],
        judged,
        trading,
        limits=limits,
        cells=[
            CellLift(
                crypto=cell.crypto, fold=cell.fold, delta_f1={name: lifts[name].values[i] for name in lifts}
            )
            for i, cell in enumerate(cells)
        ],
        missing=missing,
        time_blocks=timeline.blocks,
        calibration=compare_calibrations(errors, cells, timeline),
        equity=equity_curves(names, cells, timeline, trading.round_trip_cost),
        notes=notes,
    )


def _cell_order(cell: CellScores | MissingCell) -> tuple[str, bool, int | str]:
    return cell.crypto, isinstance(cell.fold, str), cell.fold


def _why_not_comparable(cell: CellScores, names: Sequence[str], calibration: str) -> str | None:
    if cell.calibration != calibration:
        return f"it was scored under {cell.calibration}, not {calibration}"
    if lacking := [name for name in names if name not in cell.variants]:
        return f"it has no predictions of {', '.join(lacking)}"
    if not cell.is_buy.any():
        return "its test rows hold no BUY label, so F1 cannot tell models apart"
    return None


def _judge_variant(evidence: Evidence, limits: GateLimits, figures: dict[str, Any]) -> VariantOutcome:
    criteria, grounds = lock_criteria(evidence, limits), abandon_grounds(evidence, limits)
    found, reasons = verdict(evidence, criteria, grounds)
    outcome = VariantOutcome(
        **dict(evidence.model),
        **figures,
        verdict=found,
        delta_f1=evidence.gain("f1_buy"),
        ci95=evidence.ci95,
        p_bh=evidence.p_bh,
        cohens_d=evidence.cohens_d,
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
    judged = [
        _judge_variant(Evidence(model, baseline, len(missing), _NO_CELLS), limits, {}) for model in models
    ]
    return _conclude(
        baseline,
        judged,
        trading,
        limits=limits,
        cells=[],
        missing=missing,
        time_blocks=0,
        calibration=None,
        equity=None,
        notes=[],
    )


def _conclude(
    baseline: ModelScores, judged: list[VariantOutcome], trading: Trading, **details: Any
) -> Outcome:
    best = best_of(judged)
    return Outcome(
        decision=best.verdict,
        winner=best.variant if best.verdict == "LOCK" else None,
        summary=summarise(best, baseline, len(details["cells"])),
        money=describe_money([baseline, *judged], trading.cost_bps),
        baseline=baseline,
        variants=judged,
        cost_bps=trading.cost_bps,
        **details,
    )
