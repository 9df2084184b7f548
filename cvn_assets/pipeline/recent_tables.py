"""A cache of tables with a fixed budget, so that cells and variants that take turns share their work."""

from collections.abc import Callable

import pandas as pd

_BUDGET_BYTES = 128 * 2**20
# One capture's candles, features and context stay whatever their size.
_ALWAYS_KEPT = 4


class RecentTables:
    def __init__(self) -> None:
        self._held: dict[str, pd.DataFrame] = {}

    def get(self, key: str, make: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The caller must not change the table."""
        table = self._held.pop(key, None)
        self._held[key] = table = make() if table is None else table
        sizes = {name: each.size * 8 for name, each in self._held.copy().items()}
        for oldest in list(sizes)[:-_ALWAYS_KEPT]:
            if sum(sizes.values()) > _BUDGET_BYTES:
                del sizes[oldest]
                self._held.pop(oldest, None)
        return table


RECENT = RecentTables()
