import json
import re

from playwright.sync_api import expect

from tests.small_study import ROWS_PER_CELL, free_port, is_listening, wait_for

expect.set_options(timeout=120_000)


def test_a_backfill_from_the_ui_shows_the_spoilt_cell_alerts_and_refreshes_the_report(
    fresh, webhook, serve, page
):
    fresh.spoil("BBB", 1)
    fresh.env, port = {"CVN_ALERT_URLS": webhook.url}, free_port()
    serve(fresh, "ui", "--port", port)
    wait_for(lambda: is_listening(port))
    ui = f"http://127.0.0.1:{port}"

    page.goto(f"{ui}/locations/cvn_assets.definitions/jobs/full_cell")
    page.get_by_role("button", name="Materialize all").click()
    for dimension in range(2):
        page.get_by_role("dialog").get_by_role("button", name="All", exact=True).nth(dimension).click()
    page.get_by_role("button", name=re.compile("^Launch")).click()
    expect(page.get_by_text("Created backfill")).to_be_visible()

    wait_for(lambda: webhook.messages and (fresh.home / "report.html").exists(), seconds=300)
    page.goto(f"{ui}/runs")
    expect(page.get_by_text("Failure", exact=True)).to_have_count(1)
    expect(page.get_by_text("refresh_report", exact=True)).to_have_count(1)
    page.goto(f"{ui}/assets/F4_feature_label_correlation?view=checks&checkDetail=label_copy")
    page.get_by_role("tab", name="Partitions").nth(1).click()
    expect(page.get_by_text("Failed (1)", exact=True)).to_be_visible()
    expect(page.get_by_text("Passed (3)", exact=True)).to_be_visible()

    (message,) = webhook.messages
    assert "BBB fold 1, F4_feature_label_correlation / label_copy" in message
    assert len(fresh.results()) == 3 * ROWS_PER_CELL
    assert json.loads((fresh.home / "gate_decision.json").read_text())["decision"] == "INCONCLUSIVE"
    page.goto((fresh.home / "report.html").as_uri())
    expect(page.get_by_text("INCONCLUSIVE").first).to_be_visible()
