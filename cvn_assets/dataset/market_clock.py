"""Another crypto's candles cannot look ahead, unless their times are wrong. This tells that from a lead."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.market.quality import bar_step
from cvn_assets.settings.durations import duration_name

_FURTHEST_ZONE = pd.Timedelta(hours=26)
_SIGMAS = 6
_STRETCH_BARS = 500
_STRONGEST_LEAD = 0.7
"""The correlation of two large coins on the same bar. No coin foretells another so well: a choice."""


def check_clock(candles: pd.DataFrame, crypto: str, other: pd.DataFrame, name: str, notes: list[str]) -> None:
    """A leader moves a follower's later price. With a wrong clock, it seems to move the trading too."""
    step = bar_step(pd.DatetimeIndex(candles.index))
    reach = max(_FURTHEST_ZONE // step, 1)
    own, theirs = _changes(candles), _changes(other)
    shared = own.index.intersection(theirs.index)
    if len(shared) <= 2 * (reach + 1):
        return
    # Ranks, as one crash would otherwise decide the correlation.
    own_ranks, their_ranks = (each.loc[shared].rank().to_numpy() for each in (own, theirs))
    found: dict[int, str] = {}
    for rows in _stretches(len(shared), max(_STRETCH_BARS, 4 * reach)):
        times = shared[rows]
        moves, trading = (
            _correlations(later, earlier, reach)
            for later, earlier in zip(own_ranks[rows].T, their_ranks[rows].T, strict=True)
        )
        noise = _SIGMAS / len(times) ** 0.5
        for sign, word in ((1, "earlier"), (-1, "later")):
            lag = sign * int(np.argmax(moves[sign * np.arange(reach + 1)]))
            if moves[lag] < moves[0] + noise:
                continue
            fit = f"moves with the candles of {name} from {duration_name(abs(lag) * step)} {word}"
            if lag > 0 and (moves[lag] > _STRONGEST_LEAD or trading[lag] > max(trading[0], 0) + noise):
                raise InputError(
                    f"{crypto} {fit} between {times[0]:%F} and {times[-1]:%F} (correlation"
                    f" {moves[lag]:.2f}, and {moves[0]:.2f} at once), so their clocks differ and the"
                    " features would look ahead; stamp every bar with its opening time, in UTC"
                )
            found.setdefault(sign, fit)
    # Without dates or figures, so that more candles leave a note as it is.
    notes += [
        f"The price {fit} more than with those of the same time, in all or part of the history."
        " Check that their times are right."
        for fit in found.values()
    ]


def _stretches(bars: int, length: int) -> Iterator[slice]:
    """The whole history, then overlapping parts: stitched downloads may be wrong for some months only."""
    yield slice(None)
    if bars > length:
        for start in (*range(0, bars - length, length // 2), bars - length):
            yield slice(start, start + length)


def _changes(candles: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"move": candles["close"] / candles["open"], "trading": candles["volume"].pct_change()}
    )


def _correlations(later: NDArray, earlier: NDArray, reach: int) -> NDArray:
    """Indexed by the lag, which may be negative."""
    products = np.correlate(np.pad(_standardised(later), reach), _standardised(earlier), "valid")
    return np.roll(products / len(earlier), -reach)


def _standardised(ranks: NDArray) -> NDArray:
    is_known = ~np.isnan(ranks)
    centred = np.where(is_known, ranks - np.nansum(ranks) / max(is_known.sum(), 1), 0)
    return centred / (centred.std() or 1)
