"""When a running UI fetches, updates the study and refits. None of it bears on a study's results."""

from datetime import datetime

from pydantic import Field, field_validator

from cvn_assets.settings.base import Section
from cvn_assets.settings.cron import Cron


class Schedule(Section):
    cron: str | None = None
    signals_cron: str | None = None
    exchange: str | None = Field(default=None, min_length=1)

    @field_validator("cron", "signals_cron")
    @classmethod
    def _readable(cls, expression: str | None) -> str | None:
        return None if expression is None else Cron(expression).text

    @property
    def is_on(self) -> bool:
        return bool(self.cron or self.signals_cron)

    def last_delivery(self, by: datetime) -> datetime:
        """When candles were last due to arrive. Unless the schedule says otherwise, that is at any time."""
        crons = [self.signals_cron, self.exchange and self.cron]
        return max((Cron(each).last_due(by) for each in crons if each), default=by)
