"""What reaches a chat service. Each HTTP call ends in a stand-in that enforces the service's limit."""

import json
from types import SimpleNamespace

import dagster as dg
import pytest
import requests

from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.alert_text import Notice, digests
from cvn_assets.runtime.alerts import send_alerts
from cvn_assets.runtime.notices import alert_targets
from cvn_assets.store.opening import open_home

DISCORD = f"discord://{'1' * 18}/{'a' * 64}"
TELEGRAM = "tgram://123456789:abcdefg_hijklmnop/100"
TARGETS = {
    DISCORD: 2000,
    TELEGRAM: 4096,
    f"{TELEGRAM}?format=markdown&mdv=2": 4096,
    f"{TELEGRAM}?overflow=split": 4096,
}


@pytest.fixture
def chat(monkeypatch):
    service = SimpleNamespace(limit=2000, messages=[], tries=0, banned="\0")

    def answer(_session, request, **_):
        payload = json.loads(request.body)
        text = payload.get("content") or payload["text"]
        is_taken = len(text.encode("utf-16-le")) // 2 <= service.limit and service.banned not in text
        service.tries += 1
        service.messages += [text] * is_taken
        response = requests.Response()
        response.status_code, response._content = (200 if is_taken else 400), b"{}"
        return response

    monkeypatch.setattr(requests.Session, "send", answer)
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    monkeypatch.setenv("CVN_ALERT_URLS", DISCORD)
    return service


def notice(number, finding):
    link = f"http://127.0.0.1:3000/runs/{number:036}"
    return Notice(f"COIN{number} fold 1", "F4 / leak", True, finding, "Drop it.", link)


@pytest.mark.parametrize("url", TARGETS)
@pytest.mark.parametrize("cells", [1, 7, 160])
@pytest.mark.parametrize(
    "finding",
    ["'leak' has a correlation of 0.{} with the label. " * 6, "x{}" + "<&'_.-!>" * 900, "x{}" + "📈" * 3000],
    ids=["alike", "escaped", "wide"],
)
def test_any_failure_is_one_message_with_a_link(chat, monkeypatch, url, cells, finding):
    monkeypatch.setenv("CVN_ALERT_URLS", url)
    chat.limit = TARGETS[url]
    notices = [notice(number, finding.replace("{}", str(number))) for number in range(cells)]

    assert alert_targets()[0].send(notices, "candles in /data")

    (message,) = chat.messages
    for part in (f"{cells} failed", "COIN0", "Drop it", notices[0].link):
        assert part in message.replace("\\", "")


def test_findings_are_alike_when_only_their_figures_differ():
    findings = ["'return_4' scores 0.91.", "'return_4' scores 0.87.", "'return_24' scores 0.91."]

    text = next(digests([notice(*numbered) for numbered in enumerate(findings)], "candles"))

    assert [finding in text for finding in findings] == [True, False, True]
    assert "Likewise in COIN1 fold 1" in text


@pytest.fixture
def fail(tmp_path):
    """Record a failed run, then send what is due."""
    study = Study(open_home(tmp_path))
    with dg.DagsterInstance.ephemeral() as instance:

        def record(*reasons):
            for reason in reasons:
                run = instance.add_run(dg.DagsterRun(job_name="full_cell"))
                instance.report_run_failed(run, reason)
            send_alerts(instance, study)

        yield record


def test_a_refused_message_holds_up_no_other_and_is_sent_once_it_can_be(chat, fail):
    chat.banned = "unwelcome"
    fail("unwelcome", "its companion")
    fail("later")
    assert ["later" in message for message in chat.messages] == [True]

    chat.banned = "\0"
    fail()
    fail()

    _, retried = chat.messages
    assert ("unwelcome" in retried, "its companion" in retried, "later" in retried) == (True, True, False)


def test_a_backlog_costs_few_tries_and_delays_nothing_new(chat, fail):
    chat.banned = "unwelcome"
    for _ in range(6):
        fail("unwelcome")
    chat.tries = 0

    fail("later")

    assert (len(chat.messages), chat.tries) == (1, 4)
