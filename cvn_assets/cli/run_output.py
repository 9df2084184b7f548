"""What `cvn run` shows at its end: the closing table or one JSON object."""

import json
from collections import Counter
from itertools import chain

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cvn_assets.evaluation.results import HEADLINE, ModelScores, Outcome, VariantOutcome
from cvn_assets.metrics.trades import BPS_PER_UNIT
from cvn_assets.pipeline.calendar import data_notes
from cvn_assets.pipeline.cell_status import CellStatus
from cvn_assets.pipeline.deciding import load_outcome, study_fingerprint
from cvn_assets.pipeline.names import DECISION, PREDICTIONS, REPORT, RESULTS
from cvn_assets.pipeline.publishing import path_of
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.limits import METRICS, Metric
from cvn_assets.store.stored_settings import StoredSettings

_COLOURS = {"LOCK": "green", "KEEP_AVAILABLE": "yellow", "ABANDON": "red", "INCONCLUSIVE": "magenta"}
_MOST_PROBLEMS_SHOWN = 10


def print_json(study: Study, cells: list[CellStatus], computed: int) -> None:
    source, outcome = study.source, load_outcome(study.require(DECISION))
    answer = outcome.model_dump(mode="json", include={*HEADLINE, "time_unit", "baseline", "variants"})
    answer |= {
        "cells": _counts(cells, computed),
        "missing": [
            {**status.cell._asdict(), "reason": status.problem} for status in cells if status.problem
        ],
        "warnings": _warned_cells(cells),
        "data": source.description,
        "synthetic": source.is_synthetic,
        "notes": [*data_notes(study), *outcome.notes],
        "study": study_fingerprint(study),
        "predictions": str(path_of(study, PREDICTIONS)),
        "results": str(path_of(study, RESULTS)),
        "report": str(path_of(study, REPORT)),
    }
    print(json.dumps(answer, indent=1))


def print_text(study: Study, cells: list[CellStatus], computed: int) -> None:
    console, outcome = (
        Console(markup=False, highlight=False, emoji=False),
        load_outcome(study.require(DECISION)),
    )
    console.print(f"Data: {study.source.description}", soft_wrap=True)
    console.print(f"Settings: {StoredSettings.read(study.home).origin}", soft_wrap=True)
    console.print(
        "Cells: {cleared} of {total} cleared forensics, {computed} computed".format(
            **_counts(cells, computed)
        )
    )
    for note in data_notes(study):
        console.print(f"Note: {note}", style="yellow")
    if warned := _warned_cells(cells):
        listed = ", ".join(f"{code} in {count}" for code, count in warned.items())
        console.print(f"Cells with warnings, which the report explains: {listed}", style="yellow")
    problems = [status for status in cells if status.problem]
    for status in problems[:_MOST_PROBLEMS_SHOWN]:
        console.print(f"{status.cell} {status.problem}", style="red", soft_wrap=True)
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        console.print(
            f"The report lists {len(problems) - _MOST_PROBLEMS_SHOWN} more missing cells.", style="red"
        )
    if any(status.scores for status in cells):
        console.print("", _variant_table(outcome), "")
        if outcome.variants:
            console.print(_delta_table(outcome), _describe_deltas(outcome), "", sep="\n")
    console.print(f"Decision: {outcome.decision}", style=f"bold {_COLOURS[outcome.decision]}")
    console.print(outcome.summary, outcome.money, sep="\n\n", end="\n\n")
    for note in outcome.notes:
        console.print(f"Note: {note}", style="yellow")
    console.print(f"Report: {path_of(study, REPORT)}", soft_wrap=True)


def _counts(cells: list[CellStatus], computed: int) -> dict[str, int]:
    cleared = sum(status.is_cleared for status in cells)
    return {"total": len(cells), "cleared": cleared, "computed": computed}


def _warned_cells(cells: list[CellStatus]) -> dict[str, int]:
    findings = (status.verdict.findings for status in cells if status.verdict)
    codes = (sorted({one.code for one in found if one.severity == "WARN"}) for found in findings)
    return dict(Counter(chain.from_iterable(codes)).most_common())


def _table(*headers: str) -> Table:
    # A name or a figure that does not fit goes on to the next line, and is never cut.
    columns = (Column(header, overflow="fold") for header in headers)
    return Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)


def _variant_table(outcome: Outcome) -> Table:
    table, baseline = (
        _table("variant", "AUC", "F1", "log loss", "verdict", "net bps a trade"),
        outcome.baseline,
    )
    table.add_row("always BUY", "", _number(baseline.always_buy_f1, ".3f"), style="dim")
    table.add_row(*_scores(baseline), "baseline", _money(baseline))
    for variant in outcome.variants:
        # Beside the rest, scores on another label would invite a comparison that means nothing.
        scores = (variant.variant, *["n/a"] * 3) if variant.other_label else _scores(variant)
        table.add_row(*scores, Text(variant.verdict, _COLOURS[variant.verdict]), _money(variant))
    return table


def _delta_table(outcome: Outcome) -> Table:
    measures = map(outcome.measure, METRICS)
    table = _table("variant", *(f"Δ {one.name}\n{one.unit}".rstrip() for one in measures))
    for variant in outcome.variants:
        table.add_row(variant.variant, *(_delta(outcome, variant, metric) for metric in METRICS))
    return table


def _delta(outcome: Outcome, variant: VariantOutcome, metric: Metric) -> Text:
    delta, measure = variant.deltas[metric], outcome.measure(metric)
    if delta.value is None:
        return Text("n/a")
    if metric == "net_return" and variant.stands_aside_with(outcome.baseline):
        return Text("both aside")
    margin = f" ±{measure.number(delta.ci95[1] - delta.value, signed=False)}" if delta.ci95 else ""
    return Text(measure.number(delta.value) + margin, "bold" if metric == variant.judged_on else "")


def _describe_deltas(outcome: Outcome) -> str:
    tries = max(outcome.tries, len(outcome.variants))
    return (
        "Δ is the variant less the baseline, ± its 95% margin. A lower log loss is better. "
        f"Net return is in {outcome.measure('net_return').unit} on each crypto's stake, after costs. "
        f"The gate decides on {outcome.measure(outcome.metric).name}, "
        f"corrected for {tries} {'try' if tries == 1 else 'tries'}."
    )


def _money(model: ModelScores) -> Text:
    """The net return of a trade at `theta_trade`, green only where the profit is shown."""
    if (profit := model.profit) is None or profit.expectancy_net is None:
        return Text("aside" if profit else "n/a")
    return Text(
        f"{profit.expectancy_net * BPS_PER_UNIT:+.1f}", "green" if profit.status == "PROFITABLE" else ""
    )


def _scores(model: ModelScores) -> tuple[str, ...]:
    return (
        model.variant,
        _number(model.auc, ".3f"),
        _number(model.f1_buy, ".3f"),
        _number(model.log_loss, ".4f"),
    )


def _number(value: float | None, spec: str) -> str:
    return "n/a" if value is None else format(value, spec)
