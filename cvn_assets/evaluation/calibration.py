"""Which calibration method gives the truest probabilities, with paired intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cvn_assets.evaluation.cell import CellScores, chunk_of_rows
from cvn_assets.evaluation.results import (
    CalibrationComparison,
    Difference,
    Duel,
    MethodScores,
    VariantCalibration,
)
from cvn_assets.evaluation.statistics import Resampled, estimate_mean
from cvn_assets.evaluation.timeline import Timeline
from cvn_assets.metrics.probability import ece_from_gaps, reliability_curve

Key = tuple[str, str]
"""A variant and a calibration method."""


@dataclass(frozen=True, eq=False)
class ProbabilityErrors:
    """The resampled errors of one label's variants under each method that all cells have scored."""

    variants: Sequence[str]
    cells: Sequence[CellScores]
    timeline: Timeline
    methods: list[str]
    ece: dict[Key, Resampled]
    log_loss: dict[Key, Resampled]


def resample_errors(
    variants: Sequence[str], cells: Sequence[CellScores], timeline: Timeline
) -> ProbabilityErrors:
    positions = [cell.positions for cell in cells]
    methods = [
        method
        for method in dict.fromkeys(method for _, method in positions[0])
        if all((variant, method) in position for position in positions for variant in variants)
    ]
    keys = [(variant, method) for variant in variants for method in methods]
    whole = np.empty((2, len(keys), len(cells)))
    without_block = np.full((2, len(keys), len(cells), timeline.blocks), np.nan)
    shares = np.zeros((len(cells), timeline.blocks))
    for index, cell in enumerate(cells):
        count, wanted = len(cell.time), [positions[index][key] for key in keys]
        chunk_rows = np.bincount(chunk_of_rows(count))
        middle_rows = np.cumsum(chunk_rows) - chunk_rows // 2 - 1
        blocks, starts = np.unique(timeline.block_of_rows(index)[middle_rows], return_index=True)
        rows = np.add.reduceat(chunk_rows, starts)
        gaps = np.add.reduceat(cell.chunk_gaps[wanted], starts, axis=1)
        losses = np.add.reduceat(cell.chunk_log_loss[wanted], starts, axis=1)
        all_gaps, all_losses = gaps.sum(axis=1), losses.sum(axis=1)
        whole[:, :, index] = ece_from_gaps(all_gaps, count), all_losses / count
        shares[index, blocks] = rows / count
        if len(blocks) > 1:
            without_block[0, :, index][:, blocks] = ece_from_gaps(all_gaps[:, None] - gaps, count - rows)
            without_block[1, :, index][:, blocks] = (all_losses[:, None] - losses) / (count - rows)
    ece, log_loss = (
        {key: Resampled.by_jackknife(values[k], without[k], shares) for k, key in enumerate(keys)}
        for values, without in zip(whole, without_block, strict=True)
    )
    return ProbabilityErrors(variants, cells, timeline, methods, ece, log_loss)


def difference(paired: Resampled, timeline: Timeline) -> Difference:
    estimate = estimate_mean(paired, timeline)
    return Difference(value=float(paired.values.mean()), ci95=estimate.ci95 if estimate else None)


def compare_calibrations(
    names: Sequence[str], by_label: Sequence[ProbabilityErrors]
) -> CalibrationComparison:
    """The recommendation looks at the variants of the baseline's label, or at the baseline if it has none."""
    configured = by_label[0].cells[0].calibration
    recommended, clear_winner, summary = _recommend(by_label[0], configured)
    errors_of = {variant: errors for errors in by_label for variant in errors.variants}
    return CalibrationComparison(
        configured=configured,
        recommended=recommended,
        clear_winner=clear_winner,
        summary=summary,
        variants=[_compare_for(variant, errors_of[variant]) for variant in names],
    )


def _compare_for(variant: str, errors: ProbabilityErrors) -> VariantCalibration:
    cells, timeline = errors.cells, errors.timeline
    configured = (variant, cells[0].calibration)
    methods = []
    for method in errors.methods:
        key = (variant, method)
        totals = np.sum([cell.bin_totals[cell.positions[key]] for cell in cells], axis=0)
        predicted, observed = reliability_curve(totals)
        methods.append(
            MethodScores(
                method=method,
                ece_hold=errors.ece[key].values.mean(),
                log_loss=errors.log_loss[key].values.mean(),
                brier=float(np.mean([cell.rows[cell.positions[key]]["brier"] for cell in cells])),
                ece_vs_configured=difference(errors.ece[key] - errors.ece[configured], timeline),
                log_loss_vs_configured=difference(
                    errors.log_loss[key] - errors.log_loss[configured], timeline
                ),
                predicted=predicted,
                observed=observed,
            )
        )
    gap = None
    if {"temperature_scaling", "isotonic"} <= set(errors.methods):
        gap = difference(
            errors.ece[variant, "temperature_scaling"] - errors.ece[variant, "isotonic"], timeline
        )
    return VariantCalibration(
        variant=variant,
        methods=methods,
        temperature_minus_isotonic=gap,
        temperature_vs_isotonic=_better_of_two(gap) if gap else None,
    )


def _better_of_two(temperature_minus_isotonic: Difference) -> Duel:
    if temperature_minus_isotonic.clearly_negative:
        return "temperature_scaling"
    return "isotonic" if temperature_minus_isotonic.clearly_positive else "no clear winner"


def _recommend(errors: ProbabilityErrors, configured: str) -> tuple[str, bool, str]:
    variants, timeline = errors.variants[1:] or errors.variants, errors.timeline
    if len(errors.methods) == 1:
        return configured, False, "Only one calibration was scored, so there is none to compare it with."

    def over_variants(score: dict[Key, Resampled]) -> dict[str, Resampled]:
        return {
            method: Resampled.average([score[variant, method] for variant in variants])
            for method in errors.methods
        }

    ece, log_loss = over_variants(errors.ece), over_variants(errors.log_loss)
    best = min(errors.methods, key=lambda method: (ece[method].values.mean(), method != configured))
    # A low ECE alone can be had by predicting the base rate, so a winner may not cost any log loss.
    rivals = [
        method
        for method in errors.methods
        if method != best
        and (
            not difference(ece[best] - ece[method], timeline).clearly_negative
            or log_loss[best].values.mean() > log_loss[method].values.mean()
        )
    ]
    recommended = configured if configured in rivals else best
    over = " over the variants" * (len(variants) > 1)
    lowest = f"{_named(best)} has the lowest ECE{over}, {ece[best].values.mean():.4f}"
    truest = min(errors.methods, key=lambda method: (log_loss[method].values.mean(), method != best))
    lowest += (
        ", and the lowest log loss" if truest == best else f" ({_named(truest)} has the lowest log loss)"
    )
    finding = (
        f"There is no clear winner: {lowest}, but it does not clearly beat {', '.join(map(_named, rivals))}."
        if rivals
        else f"There is a clear winner: {lowest}, and its ECE is clearly below every other method's."
    )
    advice = (
        f"Keep {_named(configured)}."
        if recommended == configured
        else f"It does beat {_named(configured)}, now in use: set calibration.method to {best} and run again."
    )
    return recommended, not rivals, f"{finding} {advice}"


def _named(method: str) -> str:
    """In a sentence, "none" would read as no method at all."""
    return "the uncalibrated score" if method == "none" else method
