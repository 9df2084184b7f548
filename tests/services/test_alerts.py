import signal

import dagster as dg
import pandas as pd
import pytest

from cvn_assets.runtime.instance import open_instance
from cvn_assets.store.opening import open_home
from tests.small_study import SmallStudy, wait_for


def alert_ticks(instance):
    sensors = [state for state in instance.all_instigator_state() if state.instigator_name == "alerts"]
    ticks = [
        tick for one in sensors for tick in instance.get_ticks(one.instigator_origin_id, one.selector_id)
    ]
    return sum(tick.end_timestamp is not None for tick in ticks)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_failure_is_told_once_across_an_outage_and_a_restart(
    finished, webhook, serve, database, request, monkeypatch
):
    monkeypatch.setenv("CVN_ALERT_URLS", webhook.url)
    if database == "postgres":
        postgres = request.getfixturevalue("postgres")
        monkeypatch.setenv("CVN_DATABASE_URL", postgres.pooled(postgres.new_database()))
    finished.spoil("AAA", 1)
    finished.spoil("BBB", 2, column="<script>")
    webhook.is_down = True
    log = finished.run(exits=1)["log"]
    assert len(webhook.refused) == 1
    SmallStudy(finished.folder, {"CVN_ALERT_URLS": ""}).run(exits=1)

    daemon = serve(finished, "serve", "daemon")
    wait_for(lambda: len(webhook.refused) > 1)
    webhook.is_down = False
    wait_for(lambda: webhook.messages)
    daemon.send_signal(signal.SIGTERM)
    daemon.wait(60)
    with open_instance(open_home(finished.home)) as instance:
        ticks = alert_ticks(instance)
        serve(finished, "serve", "daemon")
        wait_for(lambda: alert_ticks(instance) > ticks)
        failed = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))

    (message,) = webhook.messages
    for part in ("AAA fold 1", "BBB fold 2", "F4_feature_label_correlation", "leak", "<script>"):
        assert part in message
    assert all(f"http://127.0.0.1:3000/runs/{run.run_id}" in message for run in failed)
    assert "s3cret" not in log + (finished.folder / "servers.log").read_text()


def test_warnings_are_told_only_when_asked_for(finished, webhook):
    finished.env = {"CVN_ALERT_URLS": webhook.url}
    path = finished.fold_file("AAA", 1)
    pd.read_parquet(path).assign(always_one=1.0).to_parquet(path)

    finished.run()
    assert not webhook.messages

    finished.configure("alerts.warnings = true")
    finished.run()
    (message,) = webhook.messages
    assert "always_one" in message
