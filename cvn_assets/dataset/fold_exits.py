"""The trades that a split's rows offer, with one position for each crypto among them."""

import numpy as np

from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.metrics.trades import Exits

_CRYPTO_COLUMNS = ("crypto", "symbol", "pair", "coin", "ticker", "asset")


def exits_of(fold: Fold, split: Split) -> Exits:
    names = [name.strip().casefold() for name in fold.feature_names]
    column = next((names.index(name) for name in _CRYPTO_COLUMNS if name in names), None)
    alone = Exits(split.timestamp, split.label_end, split.trade_return)
    # Under such a name, only text can be taken on trust: a number may be a real feature of one crypto.
    if column is None or not (fold.feature_names[column] in fold.categories or alone.why_no_trades):
        return alone
    _, codes = np.unique(split.features[:, column], return_inverse=True)
    return Exits(split.timestamp, split.label_end, split.trade_return, codes)
