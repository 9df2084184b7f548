"""What one refit trains: its recipe, and the rows that each crypto's model learns from."""

from contextlib import suppress
from functools import cached_property

import pandas as pd

from cvn_assets.dataset.history import History
from cvn_assets.dataset.walk_forward import fix_calendar, range_of
from cvn_assets.errors import InputError
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.refit.rows import CryptoRows, PoolRows, refuse_future_bars, window_ending
from cvn_assets.pipeline.calendar import labels_of
from cvn_assets.pipeline.choosing import recipe_in_force
from cvn_assets.settings.calendar import WalkForward


class RefitPlan:
    def __init__(self, inputs: LiveInputs) -> None:
        self.inputs = inputs
        self.choice = recipe_in_force(inputs.home, inputs.settings)
        self.recipe = self.choice.recipe
        self._shared: dict[str, CryptoRows] = {}

    def rows_of(self, crypto: str) -> CryptoRows:
        """Raises `InputError` if its candles cannot make them."""
        if crypto in self._shared:
            return self._shared[crypto]
        end = self.end_of(crypto)
        rows = CryptoRows(self.inputs, self.recipe, crypto, window_ending(self._calendar, end))
        if self.recipe.pooled:
            self._shared[crypto] = rows
        return rows

    def end_of(self, crypto: str) -> pd.Timestamp:
        """Of its val window."""
        own = self._history_of(crypto).end
        # Cryptos move together, so with windows of their own, one would train on another's val period.
        return range_of(self._histories, WalkForward()).end if self.recipe.pooled else own

    @cached_property
    def pool(self) -> PoolRows:
        """As in the study, it goes on without a crypto that has no rows or is blocked."""
        members = {}
        for crypto in self.inputs.cryptos:
            with suppress(InputError):
                if (rows := self.rows_of(crypto)).is_cleared:
                    members[crypto] = rows
        return PoolRows(self.inputs, self.recipe, members)

    @cached_property
    def _calendar(self) -> WalkForward:
        """After an edit that no study has run with yet, it is the one that the study would plan."""
        settings = self.inputs.settings
        if settings.walk_forward.first_test:
            return settings.walk_forward
        return fix_calendar(self._histories, settings.walk_forward, labels_of(settings)[0])

    @cached_property
    def _histories(self) -> dict[str, History]:
        """Of the cryptos whose candles can be used."""
        found = {}
        for crypto in self.inputs.cryptos:
            with suppress(InputError):
                found[crypto] = self._history_of(crypto)
        return found

    def _history_of(self, crypto: str) -> History:
        candles = self.inputs.candles(crypto)
        refuse_future_bars(self.inputs, [crypto])
        return History.of(candles)
