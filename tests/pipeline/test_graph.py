"""Runs as the UI launches them: single assets, jobs and sensor ticks."""

import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest
import yaml

from cvn_assets.forensics.checks import CHECKS
from cvn_assets.pipeline.derivatives import prove
from cvn_assets.runtime.graph import build_definitions
from cvn_assets.runtime.instance import instance_config, open_instance
from cvn_assets.store.home import Home
from tests.market import made_up_candles
from tests.small_study import ROWS_PER_CELL, SmallStudy

VARIANTS = ["none", "mild_focus", "standard", "aggressive_focus", "class_balanced"]


class Dagster:
    def __init__(self, study):
        home = Home.open(study.home)
        self.instance, self.definitions = open_instance(home), build_definitions(home)

    def launch(self, job, partition=None, assets=(), **limits):
        return self.definitions.resolve_job_def(job).execute_in_process(
            {"resources": {"limits": {"config": limits}}} if limits else None,
            self.instance,
            partition_key=partition,
            asset_selection=[dg.AssetKey(name) for name in assets] or None,
            raise_on_error=False,
        )

    def tick(self, sensor, cursor=None):
        context = dg.build_sensor_context(
            cursor=cursor, definitions=self.definitions, instance_ref=self.instance.get_ref()
        )
        return self.definitions.resolve_sensor_def(sensor).evaluate_tick(context)


def made(result):
    events = result.get_asset_materialization_events()
    return [event.asset_key.to_user_string() for event in events if event.partition]


def test_the_graph(tmp_path):
    specs = build_definitions(Home.open(tmp_path)).resolve_all_asset_specs()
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
        "finetune_results": {"calibration_comparison"},
        "gate_decision": {"finetune_results"},
        "report": {"gate_decision"},
    }
    assert all(spec.description and spec.kinds and spec.code_version and spec.group_name for spec in specs)


def test_the_checkout_and_a_home_configure_dagster_alike():
    assert yaml.safe_load((Path(__file__).parents[2] / "dagster.yaml").read_text()) == instance_config(2)


def test_the_public_names_import_no_dagster():
    code = "import sys; from cvn_assets import *; sys.exit('dagster' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_leak_stops_the_cell_and_a_model_launched_alone_refuses(finished):
    dagster, fits = Dagster(finished), finished.work()
    finished.spoil("AAA", 1)

    assert not dagster.launch("full_cell", "AAA|1", ["model_standard"]).success

    result = dagster.launch("full_cell", "AAA|1")

    assert made(result) == ["captured_fold", *(check.label for check in CHECKS[:4])]
    errors = [c for c in result.get_asset_check_evaluations() if not c.passed and c.severity.value == "ERROR"]
    assert (errors[0].partition, errors[0].metadata["columns"].value) == ("AAA|1", "leak")

    alone = dagster.launch("full_cell", "AAA|1", ["model_standard"])

    assert "blocked by forensics" in alone.failure_data_for_node("model_standard").error.message
    assert finished.work() == fits


def test_a_failed_proof_stops_a_model_launched_alone(finished):
    stored, proof = prove(Home.open(finished.home))
    stored.artefact.write(proof.model_copy(update={"symbolic_ok": False}).model_dump_json().encode())

    result = Dagster(finished).launch("full_cell", "AAA|1", ["model_standard"])

    assert "failed their symbolic proof" in result.failure_data_for_node("model_standard").error.message


def test_a_probe_without_its_column_is_not_shown_as_passed(finished):
    result = Dagster(finished).launch("forensics_only", "AAA|1")

    shown = {check.check_name for check in result.get_asset_check_evaluations()}
    assert result.success
    assert "row_weights" in {probe.code for check in CHECKS for probe in check.probes} - shown


def test_the_launchpad_changes_limits_for_one_run(finished):
    result = Dagster(finished).launch("forensics_on_stored_capture", "BBB|2", drift_sigma_threshold=0.01)

    assert not result.success
    assert made(result)[-1] == "F5_train_val_drift"
    assert finished.run()["cells"]["cleared"] == 4


@pytest.mark.parametrize("job", ["full_cell", "forensics_only"])
def test_a_partition_with_no_file_is_skipped(finished, job):
    finished.fold_file("BBB", 2).unlink()

    result = Dagster(finished).launch(job, "BBB|2")

    assert (result.success, made(result)) == (True, [])


def test_candles_that_turn_bad_fail_their_check_and_leave_the_results(tmp_path):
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
    assert dagster.tick("refresh_report").run_requests
    assert dagster.launch("roll_up").success
    assert study.results().empty
    assert "BTC.csv" in (study.home / "report.html").read_text()


def test_new_files_become_partitions_and_the_report_refreshes_once(finished):
    dagster = Dagster(finished)
    assert dagster.launch("roll_up").success
    assert not dagster.tick("refresh_report").run_requests
    finished.fold_file("BBB", 1).rename(finished.fold_file("CCC", 7))
    finished.fold_file("BBB", 2).unlink()

    dagster.tick("data_files")

    assert dagster.instance.get_dynamic_partitions("crypto") == ["AAA", "CCC"]
    assert dagster.launch("full_cell", "CCC|7").success
    tick = dagster.tick("refresh_report")
    assert len(tick.run_requests) == 1
    assert not dagster.tick("refresh_report", tick.cursor).run_requests
    assert dagster.launch("roll_up").success
    assert finished.results()["crypto"].value_counts().to_dict() == {
        "AAA": 2 * ROWS_PER_CELL,
        "CCC": ROWS_PER_CELL,
    }
