"""`finetune_results`, `gate_decision` and `report`: the whole study, unpartitioned."""

import dagster as dg

from cvn_assets.evaluation.results import HEADLINE
from cvn_assets.pipeline.rollup import Rollup
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.assets.models import COMPARISON
from cvn_assets.runtime.assets.reporting import materialised, plain_failures, table
from cvn_assets.store.fingerprints import code_version

_MEAN_SCORES = ["auc", "f1_buy", "always_buy_f1", "ece_hold"]
_SHOWN_OF_PROFIT = {"status", "reason", "cells_without_trades", "n_trades", "expectancy_net"}
_SHOWN_OF_VARIANT = {"variant", "verdict", "delta_f1", "p_bh", "cohens_d"}


@dg.asset(
    deps=[COMPARISON], group_name="decision", kinds={"sql", "parquet"}, code_version=code_version("report")
)
def finetune_results(study: dg.ResourceParam[Study]) -> dg.MaterializeResult:
    """One row per crypto × fold × variant × calibration, of the cells that are cleared and current."""
    with plain_failures():
        rollup = Rollup(study)
        made, rows = rollup.store_results()
    chosen = rows[rows["calibration"] == study.settings.calibration.method]
    means = chosen.groupby("variant", sort=False, as_index=False)[_MEAN_SCORES].mean()
    metadata = {
        "dagster/row_count": len(rows),
        "cells_missing": sum(not state.scores for state in rollup.states),
    }
    return materialised(study, made, {**metadata, "means": table(means.to_dict("records"))})


@dg.asset(
    deps=[finetune_results], group_name="decision", kinds={"numpy"}, code_version=code_version("report")
)
def gate_decision(study: dg.ResourceParam[Study]) -> dg.MaterializeResult:
    """One verdict per variant against the baseline, and the study's go / no-go."""
    with plain_failures():
        made, outcome = Rollup(study).decide()
    variants = [
        {**variant.model_dump(include=_SHOWN_OF_VARIANT), "reasons": "; ".join(variant.reasons)}
        for variant in outcome.variants
    ]
    metadata = outcome.model_dump(include=HEADLINE)
    profits = [
        {"variant": model.variant, **model.profit.model_dump(include=_SHOWN_OF_PROFIT)}
        for model in outcome.models
        if model.profit
    ]
    return materialised(study, made, {**metadata, "variants": table(variants), "profits": table(profits)})


@dg.asset(deps=[gate_decision], group_name="decision", kinds={"html"}, code_version=code_version("report"))
def report(study: dg.ResourceParam[Study]) -> dg.MaterializeResult:
    """One self-contained HTML page: the decision, then its evidence."""
    with plain_failures():
        made = Rollup(study).write_report()
    return materialised(study, made, {"kilobytes": made.artefact.path.stat().st_size // 1000})
