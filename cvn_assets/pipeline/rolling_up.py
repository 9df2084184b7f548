"""The stages that gather all cells' predictions and results."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from cvn_assets.evaluation.predictions_file import NO_ROWS, StudyTerms, join_predictions
from cvn_assets.evaluation.scores import RESULT_COLUMNS
from cvn_assets.files import spreadsheet_csv
from cvn_assets.pipeline.cell_status import CellStatus, suspected_columns
from cvn_assets.pipeline.scoring import load_scores, read_predictions
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.limits import Gate, Trading
from cvn_assets.store.artefacts import Output
from cvn_assets.store.home import PREDICTIONS, RESULTS, RESULTS_CSV

TABLE_COLUMNS = {**RESULT_COLUMNS, "fingerprint": str, "synthetic": int}
_FRAME_TYPES = {str: "str", int: "Int64", float: "float64"}


def gather_predictions(given: Given, trading: Trading, gate: Gate, other_label: Sequence[str]) -> Output:
    cells: Sequence[CellStatus] = given.origin.cells
    grid = set(product({status.cell.crypto for status in cells}, {status.cell.fold for status in cells}))
    terms = StudyTerms(
        cost_bps=trading.cost_bps,
        limits=gate,
        baseline=gate.baseline,
        tries=given.origin.tries,
        wider=given.origin.wider,
        other_label=list(other_label),
        holes=sorted(grid - {status.cell for status in cells}),
        missing=[(*status.cell, status.problem or NO_ROWS) for status in cells if not status.scores],
        suspected_columns=suspected_columns(cells),
    )
    parts = (part for status in cells if status.scores for part in read_predictions(status.scores))
    return Output({PREDICTIONS: join_predictions(parts, terms)})


def gather_results(given: Given, synthetic: bool) -> Output:
    rows = [
        {**row, "fingerprint": status.scores.fingerprint, "synthetic": int(synthetic)}
        for status in given.origin
        if status.scores
        for scores in load_scores(status.scores)
        for row in scores.rows
    ]
    types = {name: _FRAME_TYPES[kind] for name, kind in TABLE_COLUMNS.items()}
    frame = pd.DataFrame(rows, columns=list(TABLE_COLUMNS)).astype(types)
    return Output({RESULTS: frame.to_parquet(), RESULTS_CSV: spreadsheet_csv(frame).encode()})
