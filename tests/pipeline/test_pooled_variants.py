"""Variants with rows of their own, and pooled ones, as the UI runs them."""

import dagster as dg
import pandas as pd
import pytest

from cvn_assets import load_model
from cvn_assets.definitions import build_definitions
from cvn_assets.defs.partitions import CELLS, sync_partitions
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.cell_status import cell_statuses, fits_due
from cvn_assets.pipeline.names import COMPARISON
from cvn_assets.pipeline.pooling import load_rows
from cvn_assets.pipeline.stages import stages_of
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import Cell, Pool
from cvn_assets.store.opening import open_home
from tests.pipeline.test_graph import Dagster, made

POOLED = """
[variants]
mild_focus.enabled = false
standard.enabled = false
aggressive_focus.enabled = false
class_balanced.enabled = false
pooled.pooled = true
"""


@pytest.fixture
def pooled(fresh):
    fresh.configure(POOLED)
    return fresh


def study_of(small):
    return adopt(open_home(small.home), small.folder / "cvn.toml", None, None)


def test_variants_that_share_rows_share_their_capture_and_checks():
    wide = {"label": {"take_profit_atr": 2}}
    variants = {
        "recent": {"weights": {"half_life": "9d"}},
        "wide": wide,
        "deep": {**wide, "trees": {"max_depth": 6}},
        "both": {**wide, "pooled": True},
    }

    stages = stages_of(Settings(variants=variants))

    assert {name: stages[f"model_{name}"].after[0] for name in variants} == {
        "recent": "forensic_verdict",
        "wide": "forensic_verdict_wide",
        "deep": "forensic_verdict_wide",
        "both": "pooled_forensic_verdict_wide",
    }
    assert stages["pooled_captured_fold_wide"].after == ("forensic_verdict_wide",)


def test_one_cells_run_trains_the_folds_pooled_model_which_is_then_shown(pooled):
    study = study_of(pooled)
    assert fits_due(study) == 4 + 2
    dagster = Dagster(pooled)
    sync_partitions(dagster.instance, study.source)

    assert dagster.launch("full_cell", "AAA|1").success

    study = study.refreshed()
    assert fits_due(study) == 3 + 1
    assert load_rows(study.require("pooled_captured_fold", Pool(1))).cryptos == ("AAA", "BBB")
    (request,) = dagster.tick("pooled_work").run_requests
    assert made(dagster.launch("pooled_fold", request.partition_key))[-1] == "model_pooled"
    cell = pooled.home / "cells/AAA/1"
    rows = pd.read_parquet(pooled.fold_file("AAA", 1)).query("split == 'test'")
    scored = pd.read_parquet(cell / "predictions.parquet").query("variant == 'pooled'")
    assert load_model(cell / "models/pooled.cvn").predict_proba(rows) == pytest.approx(scored["probability"])

    graph = build_definitions(pooled.home).resolve_asset_graph()
    pool = graph.get(dg.AssetKey("pooled_captured_fold"))
    mapping = graph.get_partition_mapping(pool.key, dg.AssetKey("forensic_verdict"))
    with dg.partition_loading_context(dynamic_partitions_store=dagster.instance):
        first = pool.partitions_def.subset_with_partition_keys(["1"])
        parents = mapping.get_upstream_mapped_partitions_result_for_partitions(
            first, pool.partitions_def, CELLS
        )
        assert set(parents.partitions_subset.get_partition_keys()) == {"AAA|1", "BBB|1"}


def test_a_blocked_cell_is_left_out_of_its_pool_and_is_not_scored(pooled):
    pooled.spoil("BBB", 1)
    study = study_of(pooled)

    for stage in ("forensic_verdict", "model_none", COMPARISON):
        study.make(stage, Cell("AAA", 1))

    assert study.require("pooled_captured_fold", Pool(1)).facts == {"cryptos": ["AAA"]}
    statuses = {status.cell: status for status in cell_statuses(study.refreshed())}
    assert statuses["AAA", 1].scores
    assert statuses["BBB", 1].problem.startswith("blocked by forensics")


def test_a_pool_that_cannot_be_made_is_the_reason_of_each_of_its_cells(pooled):
    table = pd.read_parquet(path := pooled.fold_file("BBB", 2))
    table.drop(columns="body").to_parquet(path)

    answer = pooled.run(exits=1)

    assert [(cell["crypto"], cell["fold"]) for cell in answer["missing"]] == [("AAA", 2), ("BBB", 2)]
    assert answer["missing"][0]["reason"].startswith("in the pooled rows, BBB and AAA cannot be pooled")
    assert "fits=6" in answer["log"]
