"""Another crypto's candles cannot look ahead, unless their times are wrong. This tells that from a lead."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.market.timeframe import timeframe_name

_FURTHEST_ZONE = pd.Timedelta(hours=26)
_SIGMAS = 6
_STRONGEST_LEAD = 0.7
"""The correlation of two large coins on the same bar. No coin foretells another so well: a choice."""


def check_clock(candles: pd.DataFrame, crypto: str, other: pd.DataFrame, name: str, notes: list[str]) -> None:
    """A leader moves a follower's later price. With a wrong clock, it seems to move the trading too."""
    step = bar_step(pd.DatetimeIndex(candles.index))
    lags = range(max(_FURTHEST_ZONE // step, 1) + 1)
    own, theirs = _changes(candles), _changes(other)
    shared = own.index.intersection(theirs.index)
    if len(shared) <= 2 * len(lags):
        return
    own_moves, own_trading = _standardised(own.loc[shared])
    their_moves, their_trading = _standardised(theirs.loc[shared])

    def correlation(later: NDArray, earlier: NDArray, lag: int) -> float:
        return float(later[lag:] @ earlier[: len(earlier) - lag] / len(earlier))

    noise = _SIGMAS / len(shared) ** 0.5
    moves = [correlation(own_moves, their_moves, lag) for lag in lags]
    if moves[lag := int(np.argmax(moves))] < moves[0] + noise:
        return
    late, prompt = (correlation(own_trading, their_trading, each) for each in (lag, 0))
    found = f"moves with the candles of {name} from {timeframe_name(lag * step)} earlier"
    if moves[lag] > _STRONGEST_LEAD or late > max(prompt, 0) + noise:
        raise InputError(
            f"{crypto} {found} (correlation {moves[lag]:.2f}, and {moves[0]:.2f} at once), so their"
            " clocks differ and the features would look ahead; stamp every bar with its opening time, in UTC"
        )
    notes.append(
        f"The price {found} more than with those of the same time. Check that their times are right."
    )


def _changes(candles: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"move": candles["close"] / candles["open"], "trading": candles["volume"].pct_change()}
    )


def _standardised(changes: pd.DataFrame) -> NDArray:
    """Ranks, as one crash would otherwise decide the correlation."""
    ranks = changes.rank()
    return ((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy().T
