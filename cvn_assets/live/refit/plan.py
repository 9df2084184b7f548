"""What one refit trains: its recipe, and the rows that each crypto's model learns from."""

from contextlib import suppress
from functools import cached_property

import pandas as pd

from cvn_assets.dataset.history import History
from cvn_assets.dataset.walk_forward import fix_calendar, range_of
from cvn_assets.errors import InputError
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.refit.rows import CryptoRows, PoolRows, window_ending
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
        if not self.recipe.pooled:
            return self._rows_until(crypto, History.of(self.inputs.candles(crypto)).end)
        # Cryptos move together, so with windows of their own, one would train on another's val period.
        if crypto not in self._shared:
            self.inputs.candles(crypto)
            self._shared[crypto] = self._rows_until(crypto, range_of(self._histories, WalkForward()).end)
        return self._shared[crypto]

    @cached_property
    def pool(self) -> PoolRows:
        """As in the study, it goes on without a crypto that has no rows or is blocked."""
        members = {}
        for crypto in self.inputs.cryptos:
            with suppress(InputError):
                if (rows := self.rows_of(crypto)).is_cleared:
                    members[crypto] = rows
        return PoolRows(self.inputs, self.recipe, members)

    def _rows_until(self, crypto: str, end: pd.Timestamp) -> CryptoRows:
        return CryptoRows(self.inputs, self.recipe, crypto, window_ending(self._calendar, end))

    @cached_property
    def _calendar(self) -> WalkForward:
        """After an edit that no study has run with yet, it is the one that the study would plan."""
        settings = self.inputs.settings
        if settings.walk_forward.first_test:
            return settings.walk_forward
        return fix_calendar(self._histories, settings.walk_forward, labels_of(settings)[0])

    @cached_property
    def _histories(self) -> dict[str, History]:
        """Of the cryptos whose candles can be read."""
        found = {}
        for crypto in self.inputs.cryptos:
            with suppress(InputError):
                found[crypto] = History.of(self.inputs.candles(crypto))
        return found
