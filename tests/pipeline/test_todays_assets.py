"""Today's model in Dagster: its assets, its sensor, its schedules and its alerts."""

import shutil
from datetime import timedelta
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from cvn_assets.definitions import build_definitions
from cvn_assets.defs.partitions import CRYPTOS
from cvn_assets.defs.today import looking, showing
from cvn_assets.defs.today.names import ASSETS
from cvn_assets.live.health.status import Health, Spell
from cvn_assets.live.refit import refit
from cvn_assets.pipeline.adopting import adopt, resume
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime import alert_delivery, following, old_runs, rounds, telling
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.following_models import follow_models
from cvn_assets.runtime.reconciling import latest_inputs_version, record_inputs
from cvn_assets.store.model_versions import ModelLog
from cvn_assets.store.opening import open_home
from tests.market import made_up_candles
from tests.pipeline.test_graph import Dagster
from tests.small_study import SmallStudy, free_port

SETTINGS = 'data.candles = "candles"\nwalk_forward.folds = 1\ntrees.n_estimators = 10\n'
GREEN, RED = "MATERIALIZED", "FAILED"
LAST_BAR = pd.Timestamp.now("UTC").floor("1h") - pd.Timedelta("1h")


def candles_of(crypto):
    candles = made_up_candles(["AAA", "BBB"].index(crypto), bars=2500)
    return candles.set_axis(pd.date_range(end=LAST_BAR, periods=len(candles), freq="1h", name="timestamp"))


class Today(Dagster):
    """A home as a running UI treats it, one tick at a time."""

    name = "target"

    def __init__(self, folder):
        super().__init__(SmallStudy(folder))
        self.folder, self.home = folder, open_home(folder / ".cvn")
        self.cursor, self.keys, self.messages = None, set(), []
        self.instance.add_dynamic_partitions("crypto", ["AAA", "BBB"])

    def write(self, crypto, candles):
        candles.to_parquet(self.folder / "candles" / f"{crypto}.parquet")

    def configure(self, more):
        (self.folder / "cvn.toml").write_text(SETTINGS + more)
        adopt(self.home, None, None, None)
        self.definitions = build_definitions(self.home.root)

    def follow(self):
        """The runs that the sensor starts before it comes to rest."""
        results = []
        for _ in range(4):
            tick = follow_models(self.instance, self.home, self.cursor)
            self.cursor = tick.cursor
            for key in {request.run_key for request in tick.run_requests or ()} - self.keys:
                self.keys.add(key)
                results.append(self.launch("refresh_signals").success)
        return results

    def colours(self, crypto):
        found = [self.instance.get_status_by_partition(dg.AssetKey(one), [crypto], CRYPTOS) for one in ASSETS]
        return [each[crypto] and each[crypto].value for each in found]

    def shown(self, asset, crypto):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[crypto])
        (record,) = self.instance.fetch_materializations(wanted, limit=9).records
        return {name: entry.value for name, entry in record.asset_materialization.metadata.items()}

    def checks(self, asset, crypto):
        """As the partition's page shows them."""
        specs = self.definitions.resolve_assets_def(asset).check_specs
        keys = [spec.key for spec in specs if spec.asset_key.path == [asset]]
        return {
            info.check_key.name: info.latest_execution_status.value
            for info in self.instance.event_log_storage.get_asset_check_partition_info(keys)
            if info.partition_key == crypto and info.is_current
        }

    def send(self, message):
        self.still_failing = message.still_failing
        self.messages.append([(one.kind, one.where, one.check) for one in message.notices])
        return True

    def alerts(self):
        self.messages = []
        send_alerts(self.instance, Study(self.home))
        return self.messages


@pytest.fixture(scope="module")
def refitted(tmp_path_factory):
    """Two cryptos with a model each, of candles that lack the last 100 bars."""
    folder = tmp_path_factory.mktemp("refitted")
    (folder / "candles").mkdir()
    (folder / "cvn.toml").write_text(SETTINGS)
    for crypto in ("AAA", "BBB"):
        candles_of(crypto)[:-100].to_parquet(folder / "candles" / f"{crypto}.parquet")
    adopt(home := open_home(folder / ".cvn"), folder / "cvn.toml", None, None)
    assert [outcome.state for outcome in refit(home)] == ["promoted"] * 2
    return folder


@pytest.fixture
def today(refitted, tmp_path, monkeypatch):
    shutil.copytree(refitted, tmp_path, dirs_exist_ok=True)
    today = Today(tmp_path)
    for crypto in ("AAA", "BBB"):
        today.write(crypto, candles_of(crypto))
    monkeypatch.setattr(alert_delivery, "alert_targets", lambda: [today])
    return today


def test_the_ui_follows_a_refit_and_a_rollback_in_one_run_each(today):
    assert today.follow() == [True]
    assert today.colours("AAA") == today.colours("BBB") == [GREEN] * 3
    assert set(today.checks("signals", "AAA").values()) == {"SUCCEEDED"}
    assert list(today.checks("current_model", "AAA").values()) == ["SUCCEEDED"] * 7
    assert today.shown("signals", "AAA")["bar"] == f"{LAST_BAR:%F %R} UTC"
    first = today.shown("signals", "AAA")["probability"]

    refit(today.home, ["AAA"])
    assert today.follow() == [True]
    assert today.shown("current_model", "AAA")["version"] == 2
    assert today.shown("signals", "AAA")["probability"] != first

    job = today.definitions.resolve_job_def("roll_back_model")
    job.execute_in_process({"ops": {"roll_back": {"config": {"crypto": "aaa"}}}}, today.instance)
    assert today.follow() == [True]
    assert today.shown("current_model", "AAA")["version"] == 1
    assert today.shown("signals", "AAA")["probability"] == first
    assert today.alerts() == []


def test_candles_that_stop_are_noticed_by_the_clock_and_told_once(today, monkeypatch):
    today.follow()
    stale = [(crypto, "signals / candles_are_fresh") for crypto in ("AAA", "BBB")]
    for _ in range(2):
        with monkeypatch.context() as later:
            later.setattr(looking, "GRACE", timedelta(hours=-3))
            assert today.follow() == [False]
            assert today.colours("AAA") == [GREEN, GREEN, RED]
            assert today.checks("signals", "AAA")["candles_are_fresh"] == "FAILED"
            assert today.alerts() == [[("failed", *each) for each in stale]]
            assert not today.launch("refit_crypto", "AAA", ["signals"]).success
            assert today.alerts() == []

        assert today.follow() == [True]
        assert today.colours("AAA") == [GREEN] * 3
        assert today.alerts() == [[("cleared", *each) for each in stale]]


def test_a_gap_and_a_lost_file_are_told_until_the_crypto_is_left_out(today):
    today.write("AAA", candles_of("AAA").drop(LAST_BAR - pd.Timedelta("5h")))
    (today.folder / "candles" / "BBB.parquet").unlink()

    assert today.follow() == [False]

    assert "have a gap" in today.shown("signals", "AAA")["cause"]
    assert today.alerts() == [
        [("failed", crypto, "signals / candles_are_whole") for crypto in ("AAA", "BBB")]
    ]
    today.configure('data.exclude = ["BBB"]')
    assert today.follow() == [True]
    assert today.colours("AAA")[2] == RED
    assert today.alerts() == [[("left", "BBB", "signals / candles_are_whole")]]


def test_failing_health_is_red_and_outlasts_candles_that_cannot_be_read(today, monkeypatch):
    def judge(status):
        monkeypatch.setattr(showing, "health_of", lambda *_: Health((Spell(LAST_BAR, status, "why"),)))
        today.write("AAA", candles_of("AAA"))
        today.follow()

    judge("failing")
    assert (today.colours("AAA")[1], today.checks("health", "AAA")) == (RED, {"model_is_healthy": "FAILED"})
    assert len(today.alerts()) == 1
    (today.folder / "candles" / "AAA.parquet").write_bytes(b"PAR1")
    today.follow()
    assert (today.colours("AAA")[1], today.checks("health", "AAA")) == (RED, {"model_is_healthy": "FAILED"})
    assert today.alerts() == [[("failed", "AAA", "signals / candles_are_whole")]]

    judge("unknown")
    assert (today.colours("AAA")[1], today.checks("health", "AAA")) == (GREEN, {})
    assert ("cleared", "AAA", "health / model_is_healthy") in today.alerts()[0]


def test_a_round_goes_on_past_each_fault_and_tells_of_all_in_one_message(today, monkeypatch):
    def fail(*_):
        raise dg.Failure("the study broke")

    today.configure('schedule.exchange = "binance"')
    monkeypatch.setattr(rounds, "run_command", fail)
    flat = candles_of("BBB")
    flat.iloc[-700:, :4] = flat["close"].iloc[-701]
    today.write("BBB", flat)

    assert not today.launch("full_round").success

    assert [ModelLog(today.home, crypto).current().number for crypto in ("AAA", "BBB")] == [2, 1]
    assert today.colours("AAA") == [GREEN] * 3
    assert today.colours("BBB")[0] == RED
    assert today.shown("current_model", "BBB")["model"] == "Version 1 stays current."
    (message,) = today.alerts()
    assert {(where, check.partition(" / ")[0]) for _, where, check in message} >= {
        *(("AAA", "fetch"), ("BBB", "fetch")),
        *(("the schedule", "update of the study"), ("BBB", "current_model")),
    }
    assert today.follow() == []
    assert not today.launch("full_round").success
    assert today.alerts() == []

    today.write("BBB", candles_of("BBB"))
    today.follow()
    assert today.colours("BBB")[0] == RED
    assert today.launch("refit_crypto", "BBB").success
    assert today.colours("BBB") == [GREEN] * 3
    assert {kind for kind, _, _ in today.alerts()[0]} == {"cleared"}


def test_a_command_tells_once_of_a_blocked_refit_and_of_failing_health(today, monkeypatch):
    def command(outcomes):
        today.messages = []
        notes = telling.record_and_alert(today.instance, today.home, outcomes)
        return [
            {(kind, where, check.partition(" / ")[0]) for kind, where, check in one} for one in today.messages
        ], notes

    monkeypatch.setattr(showing, "health_of", lambda *_: Health((Spell(LAST_BAR, "failing", "why"),)))
    flat = candles_of("BBB")
    flat.iloc[-700:, :4] = flat["close"].iloc[-701]
    today.write("BBB", flat)
    outcomes = refit(today.home, ["BBB"])

    (message,), notes = command(outcomes)

    assert message >= {("failed", "AAA", "health"), ("failed", "BBB", "current_model")}
    assert notes[0].startswith("Note on AAA: The health of version 1 is failing: why.")
    assert (today.follow(), today.alerts()) == ([], [])
    assert command(outcomes) == ([], notes)

    today.write("BBB", candles_of("BBB"))
    assert ("cleared", "BBB", "current_model") in command(refit(today.home, ["BBB"]))[0][-1]
    assert "BBB (health / model_is_healthy)" in today.still_failing


def test_a_fault_in_telling_is_no_error(today, monkeypatch):
    def fail(_):
        raise OSError("the disk is full")

    monkeypatch.setattr(telling, "open_instance", fail)

    assert telling.tell_of_models(today.home) == []


def test_historic_candles_are_stale_only_under_a_schedule(today):
    today.write("AAA", candles_of("AAA")[:-50])

    assert (today.follow(), today.colours("AAA"), today.alerts()) == ([True], [GREEN] * 3, [])
    today.configure('schedule.signals_cron = "@hourly"')
    assert today.follow() == [False]
    assert today.alerts() == [[("failed", "AAA", "signals / candles_are_fresh")]]


def test_old_refreshes_are_deleted_unless_something_shown_rests_on_them(today, monkeypatch):
    shown, idle = (today.launch("refresh_signals").run_id for _ in range(2))
    log = Path(today.instance.event_log_storage.path_for_shard(idle))
    old_runs.delete_old_refreshes(today.instance)
    assert log.exists()

    monkeypatch.setitem(old_runs.KEPT_FOR, dg.DagsterRunStatus.SUCCESS, timedelta(seconds=-5))
    newest = today.launch("refresh_signals").run_id

    assert (set(today.instance.get_run_ids()), log.exists()) == ({shown, newest}, False)
    assert (today.colours("AAA"), today.follow()) == ([GREEN] * 3, [])


def test_a_home_without_models_gets_no_run_and_no_red(today):
    shutil.rmtree(today.home.store.root / "models")
    today.write("AAA", candles_of("AAA")[:-500])

    assert today.follow() == []
    assert today.launch("refit_crypto", "AAA", ["signals", "health"]).success
    assert "no model yet" in today.shown("signals", "AAA")["note"]
    assert today.alerts() == []


def test_a_schedule_is_on_once_set_never_overlaps_and_changes_no_study(today):
    def versions():
        record_inputs(today.instance, study := Study(today.home))
        return latest_inputs_version(today.instance), [stage.version for stage in study.stages.values()]

    def is_started(name):
        with dg.build_schedule_context(today.instance) as context:
            return bool(today.definitions.resolve_schedule_def(name).evaluate_tick(context).run_requests)

    today.configure("")
    before = versions()
    assert not today.definitions.schedules

    today.configure('schedule.cron = "@weekly"\nschedule.signals_cron = "1 * * * *"')

    assert versions() == before
    assert {(one.cron_schedule, one.default_status.value) for one in today.definitions.schedules} == {
        ("0 0 * * 0", "RUNNING"),
        ("1 * * * *", "RUNNING"),
    }
    today.instance.add_run(dg.DagsterRun("fetch_and_refresh", status=dg.DagsterRunStatus.STARTED))
    assert (is_started("model_schedule"), is_started("signals_schedule")) == (True, False)
    today.instance.add_run(dg.DagsterRun("full_round", status=dg.DagsterRunStatus.STARTED))
    assert not is_started("model_schedule")


def test_under_a_schedule_a_new_bar_starts_no_run_of_the_study(today):
    today.configure('schedule.cron = "@weekly"')
    cursor, stored = today.tick("data_files").cursor, today.home.store.last_change
    today.write("AAA", candles_of("AAA")[:-1])

    tick = today.tick("data_files", cursor)

    assert (tick.run_requests, today.home.store.last_change) == ([], stored)
    today.configure("")
    assert today.tick("data_files", cursor).run_requests


def test_an_edit_of_the_schedule_leaves_new_bars_waiting(today):
    def started():
        return [today.tick(name, cursor).run_requests for name, cursor in cursors.items()]

    today.configure('schedule.cron = "@weekly"')
    cursors = {name: today.tick(name).cursor for name in ("data_files", "changed_cells")}
    today.write("AAA", candles_of("AAA")[:-1])
    (today.folder / "cvn.toml").write_text(SETTINGS + 'schedule.cron = "@daily"  # A comment.')

    assert started() == [[], []]
    assert resume(today.home, None, None, None).settings.schedule.cron == "0 0 * * *"
    assert started() == [[], []]
    today.configure('schedule.cron = "@daily"\ntrees.seed = 5')
    assert started()[0]


def test_a_cell_is_registered_before_its_run_is_asked_for(today, monkeypatch):
    today.configure("")
    monkeypatch.setattr(following, "_cells_to_watch", lambda _, study: study.source.cells)

    tick = following.check_changed_cells(today.instance, Study(today.home))

    folds = {request.partition_key.keys_by_dimension["fold"] for request in tick.run_requests}
    assert folds == set(today.instance.get_dynamic_partitions("fold")) != set()


def signals_job():
    """Like a launch from the asset graph, it takes the executor of the definitions."""
    own = dg.Definitions(jobs=[dg.define_asset_job("own", "signals")])
    return dg.Definitions.merge(build_definitions(), own).resolve_job_def("own")


def test_with_workers_the_assets_still_run_where_the_files_are(today, monkeypatch):
    for module in ("broker", "executor"):
        monkeypatch.setattr(
            f"cvn_assets.runtime.{module}.broker_url", lambda: f"redis://127.0.0.1:{free_port()}"
        )
    today.configure('execution.executor = "celery"')
    job = dg.build_reconstructable_job(__name__, signals_job.__name__)

    result = dg.execute_job(job, today.instance, tags={"dagster/partition": "AAA"})

    assert (result.success, today.colours("AAA")) == (True, [GREEN] * 3)


def test_fold_files_have_no_model_of_today(fresh):
    adopt(open_home(fresh.home), fresh.folder / "cvn.toml", None, None)

    keys = build_definitions(fresh.home).resolve_all_asset_keys()

    assert {key.to_user_string() for key in keys}.isdisjoint(ASSETS)
