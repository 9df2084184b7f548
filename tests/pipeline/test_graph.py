"""Runs as the UI launches them: single assets, jobs and sensor ticks."""

import json
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
import yaml

from cvn_assets.definitions import build_definitions
from cvn_assets.defs import asset_index
from cvn_assets.defs.partitions import CELLS
from cvn_assets.forensics.checks import CHECKS
from cvn_assets.models.losses.proof import prove_derivatives
from cvn_assets.pipeline import stage
from cvn_assets.pipeline.adopting import resume
from cvn_assets.pipeline.examining import examine
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.instance import instance_config, open_instance
from cvn_assets.runtime.reconciling import reconcile
from cvn_assets.store.opening import open_home
from tests.market import made_up_candles
from tests.runtime.test_report_routes import get
from tests.small_study import ROWS_PER_CELL, SmallStudy

VARIANTS = ["none", "mild_focus", "standard", "aggressive_focus", "class_balanced"]


class Dagster:
    def __init__(self, study):
        home = open_home(study.home)
        self.instance, self.definitions = open_instance(home), build_definitions(home.root)

    def launch(self, job, partition=None, assets=(), **limits):
        return self.definitions.resolve_job_def(job).execute_in_process(
            {"resources": {"limits": {"config": limits}}} if limits else None,
            self.instance,
            partition_key=partition,
            asset_selection=[dg.AssetKey(name) for name in assets] or None,
            raise_on_error=False,
        )

    def colour(self, asset, partition):
        statuses = self.instance.get_status_by_partition(dg.AssetKey(asset), [partition], CELLS)
        return statuses and statuses[partition] and statuses[partition].value

    def tick(self, sensor, cursor=None):
        # Left to the collector, the context would close late and put a dead instance in Dagster's globals.
        with dg.build_sensor_context(
            cursor=cursor, definitions=self.definitions, instance_ref=self.instance.get_ref()
        ) as context:
            return self.definitions.resolve_sensor_def(sensor).evaluate_tick(context)


def made(result):
    events = result.get_asset_materialization_events()
    return [event.asset_key.to_user_string() for event in events if event.partition]


def test_the_graph(tmp_path):
    specs = build_definitions(tmp_path).resolve_all_asset_specs()
    parents = {
        spec.key.to_user_string(): {dep.asset_key.to_user_string() for dep in spec.deps} for spec in specs
    }

    assert parents == {
        "candles": set(),
        "captured_fold": {"candles"},
        "F1_label_index_alignment": {"captured_fold"},
        "F2_label_distribution": {"F1_label_index_alignment"},
        "F3_nan_ratio": {"F2_label_distribution"},
        "F4_feature_label_correlation": {"F3_nan_ratio"},
        "F5_train_val_drift": {"F4_feature_label_correlation"},
        "F6_iter1_probe": {"F5_train_val_drift"},
        "forensic_verdict": {"F6_iter1_probe"},
        "focal_derivatives": set(),
        **{f"model_{name}": {"forensic_verdict", "focal_derivatives"} for name in VARIANTS},
        "calibration_comparison": {f"model_{name}" for name in VARIANTS},
        "study_inputs": set(),
        "predictions": {"calibration_comparison", "study_inputs"},
        "finetune_results": {"calibration_comparison", "study_inputs"},
        "gate_decision": {"finetune_results", "study_inputs"},
        "report": {"gate_decision", "study_inputs"},
        "current_model": {"candles", "gate_decision"},
        "health": {"current_model", "candles"},
        "signals": {"current_model", "health", "candles", "gate_decision"},
    }
    assert all(spec.description and spec.kinds and spec.group_name for spec in specs)
    unversioned = {spec.key.to_user_string() for spec in specs if not spec.code_version}
    assert unversioned == {"study_inputs", "current_model", "health", "signals"}


def test_the_checkout_and_a_home_configure_dagster_alike():
    assert yaml.safe_load((Path(__file__).parents[2] / "dagster.yaml").read_text()) == instance_config(2)


def test_the_public_names_import_no_dagster():
    code = "import sys; from cvn_assets import *; sys.exit('dagster' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_leak_stops_the_cell_and_a_model_launched_alone_refuses(finished):
    dagster = Dagster(finished)
    finished.spoil("AAA", 1)

    assert not dagster.launch("full_cell", "AAA|1", ["model_standard"]).success

    result = dagster.launch("full_cell", "AAA|1")

    assert made(result) == ["captured_fold", *(check.label for check in CHECKS[:3])]
    errors = [c for c in result.get_asset_check_evaluations() if not c.passed and c.severity.value == "ERROR"]
    assert (errors[0].partition, errors[0].metadata["columns"].value) == ("AAA|1", "leak")
    observed = [
        event.event_specific_data.asset_observation for event in result.get_asset_observation_events()
    ]
    (verdict,) = [each for each in observed if each.asset_key.path == ["forensic_verdict"]]
    assert verdict.metadata["headline"].value == "the label leaks through leak"

    alone = dagster.launch("full_cell", "AAA|1", ["model_standard"])

    assert "blocked by forensics" in alone.failure_data_for_node("model_standard").error.message
    assert not finished.work("AAA/1/fits/*")
    assert not finished.work("AAA/1/models/*")


def test_a_failed_proof_stops_a_model_launched_alone(finished, monkeypatch):
    failed = prove_derivatives().model_copy(update={"symbolic_ok": False})
    monkeypatch.setattr("cvn_assets.pipeline.modelling.prove_derivatives", lambda: failed)
    Study(open_home(finished.home)).require("focal_derivatives").path().unlink()

    result = Dagster(finished).launch("full_cell", "AAA|1", ["model_standard"])

    assert "failed their symbolic proof" in result.failure_data_for_node("model_standard").error.message


def test_a_probe_without_its_column_is_not_shown_as_passed(finished):
    result = Dagster(finished).launch("forensics_only", "AAA|1")

    shown = {check.check_name for check in result.get_asset_check_evaluations()}
    assert result.success
    assert "row_weights" in {probe.code for check in CHECKS for probe in check.probes} - shown


def shown(study):
    files = [*study.home.glob("*.*"), *(study.home / "cells").rglob("*.*")]
    return {path: path.read_bytes() for path in files if path.suffix != ".db"}


def test_a_strict_what_if_changes_nothing(finished):
    before = shown(finished)

    result = Dagster(finished).launch("forensics_on_stored_capture", "BBB|2", drift_sigma_threshold=0.01)

    assert not result.success
    assert made(result)[-1] == "F4_feature_label_correlation"
    assert shown(finished) == before
    answer = finished.run()
    assert answer["cells"] == {"total": 4, "cleared": 4, "computed": 0}
    assert "event=alert" not in answer["log"]


def test_a_loose_what_if_clears_no_blocked_cell(finished):
    table = pd.read_parquet(finished.fold_file("AAA", 1))
    table.assign(sparse=table.iloc[:, -1].where(table.index % 5 < 2)).to_parquet(finished.fold_file("AAA", 1))
    dagster = Dagster(finished)
    assert not dagster.launch("full_cell", "AAA|1").success

    result = dagster.launch("full_cell", "AAA|1", nan_ratio_threshold=0.9)

    assert (result.success, made(result)[-1]) == (True, "F6_iter1_probe")
    assert json.loads((finished.home / "cells/AAA/1/verdict.json").read_text())["first_divergence"] == "F3"
    assert not finished.work("AAA/1/models/*")


def test_the_last_capture_is_judged_even_when_its_file_has_changed(finished):
    finished.spoil("AAA", 1)

    assert Dagster(finished).launch("forensics_on_stored_capture", "AAA|1").success


@pytest.mark.parametrize("other_run", ["SUCCESS", "STARTED"])
def test_after_an_edit_the_last_results_stay_and_are_marked_out_of_date(finished, monkeypatch, other_run):
    monkeypatch.chdir(finished.folder)
    dagster, results, report = Dagster(finished), finished.results(), finished.home / "report.html"
    opened = dagster.launch("roll_up").asset_materializations_for_node("report")[0].metadata["open"].value
    finished.configure("trading.cost_bps = 1")
    resume(open_home(finished.home), None, None, None)
    run = dagster.instance.add_run(dg.DagsterRun("full_cell", status=dg.DagsterRunStatus[other_run]))

    tick = dagster.tick("refresh_report")

    assert (tick.run_requests, [event.passed for event in tick.asset_events]) == ([], [False])
    assert "<b>Out of date.</b> 4 of 4 cells are due" in report.read_text()
    assert get(open_home(finished.home), opened) == (200, report.read_text())
    (decision,) = dagster.launch("roll_up").asset_materializations_for_node("gate_decision")
    assert [name for name in decision.metadata if "report" in name] == ["report_of_the_last_finished_study"]
    pd.testing.assert_frame_equal(finished.results(), results)

    dagster.instance.delete_run(run.run_id)
    finished.configure()
    resume(open_home(finished.home), None, None, None)
    assert dagster.tick("refresh_report", tick.cursor).run_requests
    assert dagster.launch("roll_up").success
    assert "Out of date" not in report.read_text()


def test_a_users_own_assets_load_ours_through_the_io_manager(finished):
    loaded = {}

    @dg.asset
    def mine(predictions: pd.DataFrame, gate_decision, calibration_comparison) -> dg.MaterializeResult:
        loaded.update(rows=predictions, decision=gate_decision.decision, cells=list(calibration_comparison))
        return dg.MaterializeResult()

    dagster = Dagster(finished)
    definitions = dg.Definitions.merge(dagster.definitions, dg.Definitions(assets=[mine]))
    job = definitions.resolve_implicit_global_asset_job_def()

    assert job.execute_in_process(instance=dagster.instance, asset_selection=[mine.key]).success

    pd.testing.assert_frame_equal(
        loaded["rows"], pd.read_parquet(finished.home / "cells/predictions.parquet")
    )
    assert loaded["decision"] == finished.run()["decision"]
    assert sorted(loaded["cells"]) == ["AAA|1", "AAA|2", "BBB|1", "BBB|2"]

    def is_refused():
        result = job.execute_in_process(
            instance=dagster.instance, asset_selection=[mine.key], raise_on_error=False
        )
        return not result.success

    finished.configure("trading.cost_bps = 60")
    assert is_refused()
    finished.configure()
    finished.spoil("AAA", 1)
    assert dagster.launch("roll_up").success
    assert is_refused()


@pytest.mark.parametrize("job", ["full_cell", "forensics_only"])
def test_a_partition_with_no_file_is_skipped(finished, job):
    finished.fold_file("BBB", 2).unlink()

    result = Dagster(finished).launch(job, "BBB|2")

    # A backfill counts an asset that is not materialised as failed.
    (last,) = result.asset_materializations_for_node(CHECKS[-1].label)
    assert result.success and "has no file" in last.metadata["note"].value


def test_candles_that_turn_bad_fail_their_check_and_mark_the_results(tmp_path):
    study, path = SmallStudy(tmp_path), tmp_path / "candles" / "BTC.csv"
    path.parent.mkdir()
    made_up_candles(bars=4000).to_csv(path)
    (tmp_path / "cvn.toml").write_text("walk_forward.folds = 1")
    study.run("--candles", "candles")
    dagster = Dagster(study)
    made_up_candles(bars=4000).assign(high=0.001).to_csv(path)

    assert [run.partition_key for run in dagster.tick("data_files").run_requests] == ["BTC"]
    (check,) = dagster.launch("read_candles", "BTC").get_asset_check_evaluations()
    assert (check.check_name, check.passed) == ("valid_bars", False)
    assert not asset_index.runs_with_unevaluated_checks(dagster.instance, ["candles"])
    assert not dagster.tick("changed_cells").run_requests
    assert not dagster.tick("refresh_report").run_requests
    assert len(study.results()) == ROWS_PER_CELL
    assert "BTC.csv" in (study.home / "report.html").read_text()


def test_new_files_become_partitions_and_the_report_refreshes_once(finished):
    dagster = Dagster(finished)
    dagster.tick("data_files")
    assert dagster.launch("roll_up").success
    assert not dagster.tick("refresh_report").run_requests
    finished.fold_file("BBB", 1).rename(finished.fold_file("CCC", 7))
    finished.fold_file("BBB", 2).unlink()

    dagster.tick("data_files")

    assert dagster.instance.get_dynamic_partitions("crypto") == ["AAA", "CCC"]
    assert dagster.launch("full_cell", "CCC|7").success
    tick = dagster.tick("refresh_report")
    (request,) = tick.run_requests
    again = dagster.tick("refresh_report", tick.cursor).run_requests
    # Dagster starts one run for a key, however often it is asked.
    assert request.run_key
    assert {each.run_key for each in again} <= {request.run_key}
    assert dagster.launch("roll_up").success
    assert finished.results()["crypto"].value_counts().to_dict() == {
        "AAA": 2 * ROWS_PER_CELL,
        "CCC": ROWS_PER_CELL,
    }


def test_after_an_upgrade_the_cells_are_checked_again(finished, monkeypatch):
    dagster, sensors = Dagster(finished), ("data_files", "changed_cells", "refresh_report")
    cursors = {sensor: dagster.tick(sensor).cursor for sensor in sensors}
    before = stage.code_version
    monkeypatch.setattr(
        stage, "code_version", lambda of, templates: "new" if of is examine else before(of, templates)
    )

    ticks = {sensor: dagster.tick(sensor, cursor) for sensor, cursor in cursors.items()}

    assert dagster.colour("model_none", "AAA|1") is None
    assert len(ticks["changed_cells"].run_requests) == 4
    assert "Out of date" in (finished.home / "report.html").read_text()


def test_cells_are_shown_again_each_time_that_their_folder_comes_back(finished):
    dagster, folder, keys = Dagster(finished), finished.folder / "folds", set()
    for _ in range(2):
        folder.rename(folder.with_name("away"))
        dagster.tick("data_files")
        folder.with_name("away").rename(folder)
        dagster.tick("data_files")
        keys |= {request.run_key for request in dagster.tick("changed_cells").run_requests}

    assert len(keys) == 2 * 4


def test_a_restored_file_is_green_again_after_the_command_line_has_run(finished):
    path, dagster = finished.fold_file("AAA", 1), Dagster(finished)
    whole, assets = path.read_bytes(), ("captured_fold", "F1_label_index_alignment", "model_none")
    path.write_bytes(whole[:1000])
    finished.run(exits=1)
    assert [dagster.colour(asset, "AAA|1") for asset in assets] == ["FAILED", None, None]
    path.write_bytes(whole)

    assert finished.run()["cells"]["computed"] == 0

    assert [dagster.colour(asset, "AAA|1") for asset in assets] == ["MATERIALIZED"] * 3


def test_a_check_that_is_run_again_alone_judges_the_file_as_it_is_now(finished):
    path, dagster = finished.fold_file("AAA", 1), Dagster(finished)
    mended = pd.read_parquet(path).drop(columns="body")
    finished.spoil("AAA", 1)
    assert not dagster.launch("full_cell", "AAA|1").success
    mended.to_parquet(path)

    assert dagster.launch("full_cell", "AAA|1", [check.label for check in CHECKS[3:]]).success


def test_a_decision_on_part_of_the_cells_names_the_rest_and_asks_for_no_more_folds(fresh, monkeypatch):
    monkeypatch.chdir(fresh.folder)
    resume(open_home(fresh.home), None, None, None)
    dagster = Dagster(fresh)
    dagster.tick("data_files")
    assert dagster.launch("full_cell", "AAA|1").success

    (decision,) = dagster.launch("roll_up").asset_materializations_for_node("gate_decision")

    missing = [row.data["cell"] for row in decision.metadata["missing_cells"].records]
    assert missing == ["AAA fold 2", "BBB fold 1", "BBB fold 2"]
    assert "add folds" not in decision.metadata["summary"].value


def test_a_fault_keeps_its_cause_if_the_ui_is_reconciled_before_its_run_ends(fresh, monkeypatch):
    fresh.spoil("AAA", 1)
    study = resume(open_home(fresh.home), fresh.folder / "cvn.toml", None, None)
    dagster, record_fault = Dagster(fresh), asset_index.record_fault
    reconcile(dagster.instance, study)

    def record_then_reconcile(context, fault):
        record_fault(context, fault)
        reconcile(dagster.instance, study)

    monkeypatch.setattr(asset_index, "record_fault", record_then_reconcile)
    dagster.launch("forensics_only", "AAA|1")
    reconcile(dagster.instance, study)

    shown = dagster.instance.fetch_materializations(dg.AssetKey("F4_feature_label_correlation"), limit=1)
    assert [one.asset_materialization.metadata["failed_in"].value for one in shown.records] == ["AAA fold 1"]
