"""Puts what is due into messages, and sends each target those that it has not had."""

import random
import uuid
from dataclasses import replace

import dagster as dg

from cvn_assets.runtime.alert_ledger import Incident, Ledger
from cvn_assets.runtime.alert_text import Message
from cvn_assets.runtime.notices import LogTarget, alert_targets

# A target that is down can take seconds to fail, so only so many tries are spent on it at a time.
_MOST_FAILURES = 3


def deliver(instance: dg.DagsterInstance, ledger: Ledger, data: str, ui: str) -> str:
    """Returns what happened, in words."""
    messages, targets, sent = _messages(ledger.incidents), alert_targets(), 0
    failing = [_place(one) for one in ledger.incidents if one.is_open and one.is_in_store]
    ledger.save(instance)
    for target in targets:
        failures = 0
        for incidents in messages:
            due = [incident for incident in incidents if incident.is_due_to(target.name)]
            if not due or failures == _MOST_FAILURES:
                continue
            notices = [
                replace(notice, link=ui + notice.link, overview=ui + notice.overview)
                for notice in (incident.notice for incident in due)
            ]
            if target.send(Message(notices, data, failing if due[0].clearing else ())):
                sent += 1
                for incident in due:
                    incident.record_delivery(target.name)
                ledger.save(instance)
            else:
                failures += 1
    waiting = [one for one in ledger.incidents if any(one.is_due_to(target.name) for target in targets)]
    # A command that was started without the targets cannot settle what the UI's daemon owes them.
    if not isinstance(targets[0], LogTarget):
        for incident in ledger.incidents:
            incident.is_waiting = incident in waiting
    ledger.save(instance)
    return f"Messages sent: {sent}. Findings that wait for a target that is down: {len(waiting)}."


def _place(incident: Incident) -> str:
    """A cell clears as a whole, but today's model clears check by check."""
    failure = incident.failure
    return f"{failure.where} ({failure.check})" if incident.is_on_board else failure.where


def _messages(incidents: list[Incident]) -> list[list[Incident]]:
    """What is new comes first and never joins an older message. Those take turns, so none blocks another."""
    failures, clearings = uuid.uuid4().hex[:8], uuid.uuid4().hex[:8]
    by_message: dict[str, list[Incident]] = {}
    for incident in incidents:
        incident.message = incident.message or (clearings if incident.clearing else failures)
        by_message.setdefault(incident.message, []).append(incident)
    new = [by_message.pop(name) for name in (failures, clearings) if name in by_message]
    return new + random.sample(list(by_message.values()), len(by_message))
