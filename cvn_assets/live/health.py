"""Whether a crypto's current model still does what its study led one to expect."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import pandas as pd

from cvn_assets.dataset.fold import Fold
from cvn_assets.models.model import Model
from cvn_assets.settings.training import Recipe
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelVersion

if TYPE_CHECKING:
    from cvn_assets.live.inputs import LiveInputs

Status = Literal["ok", "failing", "unknown"]


class Spell(NamedTuple):
    """A status, which holds from a bar's close until the next spell."""

    since: pd.Timestamp
    status: Status
    reason: str


@dataclass(frozen=True)
class Health:
    spells: tuple[Spell, ...]
    figures: dict[str, int | float | str | None] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        return self.spells[-1].status

    @property
    def reason(self) -> str:
        return self.spells[-1].reason

    def status_at(self, times: pd.DatetimeIndex) -> list[Status]:
        """As it stood at the close of the bars that open at these times."""
        return [spell.status for spell in self._spells_at(times)]

    def reason_at(self, times: pd.DatetimeIndex) -> list[str]:
        return [spell.reason for spell in self._spells_at(times)]

    def _spells_at(self, times: pd.DatetimeIndex) -> list[Spell]:
        starts = pd.DatetimeIndex([spell.since for spell in self.spells[1:]], tz="UTC")
        return [self.spells[number] for number in starts.searchsorted(times, "right")]


def expectation(
    home: Home,
    inputs: "LiveInputs",
    crypto: str,
    recipe: Recipe,
    model: Model,
    fold: Fold,
    previous: ModelVersion | None,
) -> dict[str, Any]:
    """What a new model's health will be judged against."""
    return {"format": 0}


def health_of(version: ModelVersion, model: Model, candles: pd.DataFrame, features: pd.DataFrame) -> Health:
    """From bars that are already cut at the clock."""
    return Health(
        (Spell(pd.Timestamp(version.candles_until), "unknown", "nothing is expected of this model"),)
    )
