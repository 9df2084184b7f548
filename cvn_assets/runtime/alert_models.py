"""The alerts of today's model. They follow the board, so a fault is told once however often it is checked."""

from collections.abc import Collection
from dataclasses import replace
from urllib.parse import quote

from cvn_assets.defs.today.board import Board, Finding
from cvn_assets.runtime.alert_ledger import Incident, Ledger
from cvn_assets.runtime.alert_text import Notice, storable
from cvn_assets.store.home import key_of

_JOB = "today's model"


def review_models(board: Board, ledger: Ledger, under_way: Collection[str]) -> None:
    """What a run in `under_way` has found waits for the rest of its group."""
    standing = {one.subject: one for one in ledger.incidents if one.is_on_board and one.is_open}
    found = [(finding, _incident(finding)) for finding in board.findings]
    for finding, incident in found:
        if not finding.passed and finding.run_id not in under_way and incident.subject not in standing:
            ledger.add(incident)
    for finding, incident in found:
        old = standing.pop(incident.subject, None)
        if old and finding.passed and finding.run_id not in under_way:
            old.turn(replace(incident.failure, kind="cleared", next_step=""))
    for old in standing.values():
        finding_gone = "It is no longer watched, and was not shown to pass."
        old.turn(replace(old.failure, kind="left", finding=finding_gone, next_step=""))


def _incident(finding: Finding) -> Incident:
    key = finding.crypto and key_of(finding.crypto)
    link = overview = f"/runs/{finding.run_id}"
    if finding.check:
        overview = f"/assets/{finding.source}?view=partitions"
        link = f"{overview}&partition={quote(key or '')}"
    notice = Notice(
        storable(finding.crypto or "the schedule", 100),
        " / ".join(filter(None, [finding.source, finding.check])),
        "failed",
        storable(finding.text),
        finding.next_step,
        link,
        overview,
    )
    return Incident(
        failure=notice,
        partition=key,
        job=_JOB,
        run_number=0,
        steps=[],
        data="",
        error="",
        is_of_study=False,
        is_in_store=True,
        is_on_board=True,
    )
