"""`predictions`, `finetune_results`, `gate_decision` and `report`: the whole study, unpartitioned."""

import dagster as dg
import pyarrow.parquet as pq

from cvn_assets.defs.metadata.presentation import DeclaredCheck, Described, Presentation, table
from cvn_assets.evaluation.results import HEADLINE
from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.names import DECISION, PREDICTIONS, REPORT, RESULTS
from cvn_assets.pipeline.rolling_up import load_outcome
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefacts import Artefact

UP_TO_DATE = DeclaredCheck("up_to_date", "The decision holds for the present data, settings and code.", False)
_MEAN_SCORES = ["auc", "f1_buy", "always_buy_f1", "ece_hold"]
_SHOWN_OF_VARIANT = {"variant", "verdict", "delta_f1", "p_bh", "cohens_d"}
_SHOWN_OF_PROFIT = {"status", "reason", "cells_without_trades", "n_trades", "expectancy_net"}


def _describe_predictions(_study: Study, _whole: None, stored: Artefact) -> Described:
    return {"dagster/row_count": pq.read_metadata(stored.path()).num_rows}, []


def _describe_results(study: Study, _whole: None, stored: Artefact) -> Described:
    rows = load_table(stored)
    chosen = rows[rows["calibration"] == study.settings.calibration.method]
    means = chosen.groupby("variant", sort=False, as_index=False)[_MEAN_SCORES].mean()
    missing = sum(not status.scores for status in cell_statuses(study))
    return {
        "dagster/row_count": len(rows),
        "cells_missing": missing,
        "means": table(means.to_dict("records")),
    }, []


def _describe_decision(study: Study, _whole: None, stored: Artefact) -> Described:
    outcome = load_outcome(stored)
    variants = [
        {**variant.model_dump(include=_SHOWN_OF_VARIANT), "reasons": "; ".join(variant.reasons)}
        for variant in outcome.variants
    ]
    profits = [
        {"variant": model.variant, **model.profit.model_dump(include=_SHOWN_OF_PROFIT)}
        for model in outcome.models
        if model.profit
    ]
    due = sum(status.is_due for status in cell_statuses(study))
    current = dg.AssetCheckResult(
        check_name=UP_TO_DATE.name,
        passed=not due,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"Cells that are still due: {due}. Backfill full_cell to finish the study."
        if due
        else None,
    )
    return {**outcome.model_dump(include=HEADLINE), "variants": table(variants), "profits": table(profits)}, [
        current
    ]


def _describe_report(_study: Study, _whole: None, stored: Artefact) -> Described:
    return {"kilobytes": stored.path().stat().st_size // 1000}, []


PRESENTATIONS = {
    PREDICTIONS: Presentation("decision", ("parquet",), _describe_predictions),
    RESULTS: Presentation("decision", ("sql", "parquet"), _describe_results),
    DECISION: Presentation("decision", ("numpy",), _describe_decision, (UP_TO_DATE,)),
    REPORT: Presentation("decision", ("html",), _describe_report),
}
