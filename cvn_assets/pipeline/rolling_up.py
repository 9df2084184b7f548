"""The stages that go from all cells to the predictions, the results table, the decision and the report."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import pandas as pd

from cvn_assets.evaluation.outcome import MissingCell, Outcome, evaluate_study
from cvn_assets.evaluation.predictions_file import StudyTerms, join_predictions
from cvn_assets.evaluation.scores import RESULT_COLUMNS
from cvn_assets.files import spreadsheet_csv
from cvn_assets.pipeline import names
from cvn_assets.pipeline.modelling import PREDICTIONS_FILE, load_scores
from cvn_assets.pipeline.stage import Given
from cvn_assets.report.study import ReportContext, ReportedCell, render_report
from cvn_assets.settings.limits import GateLimits, Trading
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.home import DECISION, PREDICTIONS, REPORT, RESULTS, RESULTS_CSV

if TYPE_CHECKING:
    from cvn_assets.pipeline.cell_status import CellStatus

TABLE_COLUMNS = {**RESULT_COLUMNS, "fingerprint": str, "synthetic": int}
_FRAME_TYPES = {str: "str", int: "Int64", float: "float64"}


def gather_predictions(given: Given, trading: Trading, limits: GateLimits) -> Output:
    cells: Sequence[CellStatus] = given.origin
    grid = set(product({status.cell.crypto for status in cells}, {status.cell.fold for status in cells}))
    terms = StudyTerms(
        cost_bps=trading.cost_bps,
        limits=limits,
        holes=sorted(grid - {status.cell for status in cells}),
        missing=[status.cell for status in cells if not status.scores],
        suspected_columns=_suspected_columns(cells),
    )
    parts = (status.scores.read(PREDICTIONS_FILE) for status in cells if status.scores)
    return Output({PREDICTIONS: join_predictions(parts, terms)})


def gather_results(given: Given, synthetic: bool) -> Output:
    rows = [
        {**row, "fingerprint": status.scores.fingerprint, "synthetic": int(synthetic)}
        for status in given.origin
        if status.scores
        for row in load_scores(status.scores).rows
    ]
    types = {name: _FRAME_TYPES[kind] for name, kind in TABLE_COLUMNS.items()}
    frame = pd.DataFrame(rows, columns=list(TABLE_COLUMNS)).astype(types)
    return Output({RESULTS: frame.to_parquet(), RESULTS_CSV: spreadsheet_csv(frame).encode()})


def decide(given: Given, sections: Mapping[str, Any]) -> Output:
    """`sections` are those of the settings that bear on the decision."""
    cells: Sequence[CellStatus] = given.origin
    outcome = evaluate_study(
        (load_scores(status.scores) for status in cells if status.scores),
        [MissingCell(*status.cell, status.problem) for status in cells if status.problem],
        Settings.checked(sections),
        _suspected_columns(cells),
    )
    return Output({DECISION: outcome.model_dump_json(indent=1).encode()})


def write_report(given: Given, settings_toml: str) -> Output:
    context: ReportContext
    context, cells = given.origin
    reported = [
        ReportedCell(
            one.cell.crypto,
            one.cell.fold,
            one.verdict,
            one.problem,
            tuple(one.scores.facts["notes"]) if one.scores else (),
        )
        for one in cells
    ]
    page = render_report(load_outcome(given.inputs[names.DECISION]), reported, context, settings_toml)
    return Output({REPORT: page.encode()})


def _suspected_columns(cells: Sequence["CellStatus"]) -> list[str]:
    verdicts = (status.verdict for status in cells if status.verdict and status.scores)
    return sorted({column for verdict in verdicts for column in verdict.suspected_columns})


def load_outcome(stored: Artefact) -> Outcome:
    return Outcome.model_validate_json(stored.read())


def load_text(stored: Artefact) -> str:
    return stored.read().decode()
