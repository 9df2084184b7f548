"""`predictions`, `finetune_results`, `gate_decision` and `report`: the whole study, unpartitioned."""

import dagster as dg
import pyarrow.parquet as pq

from cvn_assets.defs.jobs import UPDATE_ADVICE
from cvn_assets.defs.metadata.presentation import DeclaredCheck, Described, Presentation, table, warning
from cvn_assets.evaluation.results import HEADLINE, Outcome
from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.deciding import load_outcome
from cvn_assets.pipeline.names import DECISION, PREDICTIONS, REPORT, RESULTS
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.history import latest_study

UP_TO_DATE = DeclaredCheck("up_to_date", "The decision holds for the present data, settings and code.", False)
_CONCLUSIVE = DeclaredCheck("conclusive", "The study is complete, and large enough to decide.", False)
_GO = DeclaredCheck("variant_worth_adopting", "The decision is LOCK: a variant beats the baseline.", False)
LATEST_REPORT_URL = "/report"
"""It is relative, so it holds on whichever port and host the UI is served."""
_MEAN_SCORES = ["auc", "f1_buy", "always_buy_f1", "ece_hold"]
_SHOWN_OF_VARIANT = {"variant", "verdict", "judged_on", "delta_f1", "p_bh", "cohens_d"}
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
    missing = [{"cell": f"{one.crypto} fold {one.fold}", "why": one.reason} for one in outcome.missing]
    profits = [
        {"variant": model.variant, **model.profit.model_dump(include=_SHOWN_OF_PROFIT)}
        for model in outcome.models
        if model.profit
    ]
    due = sum(status.is_due for status in cell_statuses(study))
    # An unfinished study does not take the place of a finished one's report.
    link = "report_of_the_last_finished_study" if due and latest_study(study.home) else "report"
    metadata = {
        "decision": outcome.decision,
        "summary": outcome.summary,
        "money": outcome.money,
        link: dg.MetadataValue.url(LATEST_REPORT_URL),
        **outcome.model_dump(include=HEADLINE),
        "missing_cells": table(missing),
        "variants": table([variant.model_dump(include=_SHOWN_OF_VARIANT) for variant in outcome.variants]),
        "deltas": table(_deltas(outcome)),
        "reasons": table(
            [{"variant": one.variant, "reason": why} for one in outcome.variants for why in one.reasons]
        ),
        "profits": table(profits),
    }
    answer = f"{outcome.decision}. {outcome.summary}"
    return metadata, [
        warning(
            UP_TO_DATE.name, not due, f"Cells that are still due: {due}. {UPDATE_ADVICE}" if due else None
        ),
        warning(_CONCLUSIVE.name, outcome.decision != "INCONCLUSIVE", answer),
        warning(_GO.name, outcome.decision == "LOCK", answer),
    ]


def _deltas(outcome: Outcome) -> list[dict[str, object]]:
    return [
        {
            "variant": variant.variant,
            "metric": metric,
            "change": None if delta.value is None else outcome.measure(metric).amount(delta.value),
            "ci95": outcome.measure(metric).span(delta.ci95) if delta.ci95 else delta.reason,
        }
        for variant in outcome.variants
        for metric, delta in variant.deltas.items()
    ]


def _describe_report(study: Study, _whole: None, stored: Artefact) -> Described:
    return {
        "open": dg.MetadataValue.url(f"{LATEST_REPORT_URL}/{stored.path().name}"),
        "decision": load_outcome(study.require(DECISION)).decision,
        "kilobytes": stored.path().stat().st_size // 1000,
    }, []


PRESENTATIONS = {
    PREDICTIONS: Presentation("decision", ("parquet",), _describe_predictions),
    RESULTS: Presentation("decision", ("sql", "parquet"), _describe_results),
    DECISION: Presentation("decision", ("numpy",), _describe_decision, (UP_TO_DATE, _CONCLUSIVE, _GO)),
    REPORT: Presentation("decision", ("html",), _describe_report),
}
