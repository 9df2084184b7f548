"""What the runs of today's model last saw. The sensor and the alerts read it, and never the runs' logs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple, Self

import dagster as dg
from pydantic import BaseModel, Field, ValidationError

from cvn_assets.events import log_event
from cvn_assets.store.home import Home
from cvn_assets.store.locks import locked
from cvn_assets.store.model_versions import CheckOutcome

_KEY = "cvn/today/format-1"


class Finding(BaseModel):
    """The last word on something that has failed at some time."""

    crypto: str | None
    source: str
    """An asset, or a part of a round."""
    check: str | None = None
    passed: bool
    text: str
    next_step: str = ""
    run_id: str

    @property
    def subject(self) -> tuple[str | None, str, str | None]:
        return self.crypto, self.source, self.check


class Refusal(BaseModel):
    """A refit that made no model. It stands until one does, which a rollback does not."""

    newest_version: int
    reason: str
    checks: dict[str, CheckOutcome]


class Lateness(NamedTuple):
    has_long_expired: bool = False
    """The signal."""
    is_overdue: bool = False
    """The next bar."""


class Seen(BaseModel):
    """What a crypto's assets were last made from."""

    inputs: str
    next_close: datetime | None
    """When the first bar that its candles lacked was to finish."""
    lateness: Lateness
    run_id: str


class Board(BaseModel):
    seen: dict[str, Seen] = Field(default_factory=dict)
    once_fresh: set[str] = Field(default_factory=set)
    """The cryptos whose candles have been seen up to date. The others' may be historic on purpose."""
    refusals: dict[str, Refusal] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)

    @classmethod
    def load(cls, instance: dg.DagsterInstance) -> Self:
        try:
            stored = instance.daemon_cursor_storage.get_cursor_values({_KEY})
            return cls.model_validate_json(stored.get(_KEY, "{}"))
        except ValidationError:
            log_event("model_record_damaged", level=logging.WARNING, effect="the models are checked again")
            return cls()

    def failure(self, crypto: str, source: str) -> Finding | None:
        own = (one for one in self.findings if (one.crypto, one.source) == (crypto, source))
        return next((one for one in own if not one.passed), None)

    def note(self, finding: Finding) -> None:
        others = [one for one in self.findings if one.subject != finding.subject]
        if not finding.passed or len(others) < len(self.findings):
            self.findings = [*others, finding]


@contextmanager
def changing_board(instance: dg.DagsterInstance, home: Home) -> Iterator[Board]:
    """Runs take turns, so that what one saw earlier never replaces what another saw later."""
    with locked(home, "today"):
        board = Board.load(instance)
        yield board
        instance.daemon_cursor_storage.set_cursor_values({_KEY: board.model_dump_json()})
