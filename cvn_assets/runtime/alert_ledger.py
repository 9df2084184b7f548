"""What alerts remember: each failure, and who has been told of it. It is one value in Dagster's database."""

import logging
import time
from typing import Self

import dagster as dg
from pydantic import BaseModel, Field, ValidationError

from cvn_assets.events import log_event
from cvn_assets.runtime.alert_text import Notice

KEEP_SECONDS = 14 * 24 * 3600
_KEY = "cvn/alerts/format-1"


class Incident(BaseModel):
    """One check or step that failed, or warned, for one partition."""

    failure: Notice
    partition: str | None
    job: str
    run_number: int
    steps: list[str]
    """Those that have to pass. For a run that failed outside any step, all that it planned."""
    data: str
    """A fingerprint of the data that it failed on, or nothing if that could not be read."""
    error: str
    """A fingerprint of a step's error. A check has none: its name says what is wrong."""
    is_of_study: bool
    """Its steps were stages of the study, and its partition one of the study's."""
    is_in_store: bool
    """The store has shown it not to pass, and so can show when it does."""
    is_on_board: bool = False
    """It is of today's model, whose board says when it ends."""
    clearing: Notice | None = None
    message: str = ""
    """Shared by the incidents that are told together."""
    since: float = Field(default_factory=time.time)
    is_waiting: bool = True
    told: set[str] = Field(default_factory=set)
    """The targets that have had its present notice."""
    alarmed: set[str] = Field(default_factory=set)
    """The targets whose last word of it was a failure."""

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.partition or self.job, self.failure.check, self.failure.kind

    @property
    def notice(self) -> Notice:
        return self.clearing or self.failure

    @property
    def is_open(self) -> bool:
        return self.failure.kind == "failed" and not self.clearing

    def is_due_to(self, target: str) -> bool:
        if time.time() - self.since > KEEP_SECONDS:
            return False
        return target in self.alarmed if self.clearing else self.is_waiting and target not in self.told

    def record_delivery(self, target: str) -> None:
        self.told.add(target)
        self.alarmed = self.alarmed - {target} if self.clearing else self.alarmed | {target}

    def turn(self, clearing: Notice | None) -> None:
        """Clear it, or with None let it fail again."""
        self.clearing, self.message, self.since = clearing, "", time.time()
        self.is_waiting, self.told = True, set() if clearing else set(self.alarmed)


class Ledger(BaseModel):
    read_runs: set[str] = Field(default_factory=set)
    incidents: list[Incident] = Field(default_factory=list)

    @classmethod
    def load(cls, instance: dg.DagsterInstance) -> Self:
        try:
            return cls.model_validate_json(
                instance.daemon_cursor_storage.get_cursor_values({_KEY}).get(_KEY, "{}")
            )
        except ValidationError:
            log_event("alert_record_damaged", level=logging.WARNING, effect="some alerts may be repeated")
            return cls()

    def save(self, instance: dg.DagsterInstance) -> None:
        if self != self.load(instance):
            instance.daemon_cursor_storage.set_cursor_values({_KEY: self.model_dump_json()})

    def add(self, new: Incident) -> None:
        """It takes the place of any for the same partition and check, and is news only if it differs."""
        for old in self.incidents:
            if old.subject == new.subject:
                new.alarmed = old.alarmed
                if not old.clearing:
                    new.data, new.is_of_study = new.data or old.data, new.is_of_study or old.is_of_study
                    new.told = old.told if (old.data, old.error) == (new.data, new.error) else set()
                    new.message = old.message if old.is_waiting else ""
                self.incidents.remove(old)
                break
        for other in self.incidents:
            if new.is_open and other.clearing and other.failure.where == new.failure.where:
                # A clearing that is still undelivered would arrive as untrue.
                new.alarmed, other.alarmed = new.alarmed | other.alarmed, set()
        self.incidents.append(new)

    def forget_old(self) -> None:
        self.incidents = [
            incident
            for incident in self.incidents
            if (incident.is_open and incident.is_in_store) or time.time() - incident.since <= KEEP_SECONDS
        ]
