"""What each bar did, as the fold's own features show it: how far it moved, and how busy it was."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.rows import Rows, standardised
from cvn_assets.forensics.timing import ALIGNED

MOVE_SIGMAS, ACTIVITY_SIGMAS = 3.5, 5.0
MOST_MOVERS, MOST_BUSY = 4, 6
MIN_LIKENESS = 0.75
LEVEL = 0.98
"""The persistence from which a column is taken for a level, such as a price."""


@dataclass(frozen=True, eq=False)
class Witnesses:
    """Of one split, with a row for each bar."""

    moves: NDArray
    activity: dict[int, NDArray]
    """Such as the bar's range or volume, by the column that shows it."""


def find_witnesses(splits: Sequence[Rows], lag: int, credit: NDArray) -> list[Witnesses]:
    """None off the market. Features first know a row's label `lag` rows later.

    `credit`, from 0 to 1, is how far each column may be relied on to show its own bar alone.
    """
    is_level = splits[0].persistence > LEVEL
    news = [_news(rows, is_level) for rows in splits]
    total = sum(map(len, splits))
    learnt = np.sum([_fresh_label(rows, lag) @ each for rows, each in zip(splits, news, strict=True)], axis=0)
    learnt *= credit / total
    movers = np.argsort(-np.abs(learnt), kind="stable")[:MOST_MOVERS]
    if not abs(learnt[movers[0]]) * np.sqrt(total) > MOVE_SIGMAS:
        return []
    # Where BUY needs a large move, volatility learns of the label too, but it has no direction.
    likeness = np.abs(news[0][:, movers[0]] @ news[0][:, movers])
    movers = movers[likeness >= MIN_LIKENESS * likeness[0]]
    weights = learnt[movers] ** 3
    by_rank = standardised(news[0][:, movers] @ weights)
    busy = _most_busy(news[0], by_rank, (credit > 0) & splits[0].has_crisp_news)
    # Where the features lag behind the labels, a column that does not lag has seen nothing of the future.
    back = min(ALIGNED - lag, 0)
    found = []
    for rows in splits:
        series = {at: np.roll(_value_residuals(rows, at, is_level[at]), back) for at in (*movers, *busy)}
        moves = standardised(np.column_stack([series[at] for at in movers]) @ weights)
        found.append(Witnesses(moves, {at: series[at] for at in busy}))
    return found


def _value_residuals(rows: Rows, column: int, is_level: bool) -> NDArray[np.float32]:
    """Winsorised AR(1) residuals of the values. Ranks flatten the few large bars that make a candle."""
    values = rows.values[:, column].astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    if not is_level:
        low, *_, high = rows.quantiles[column]
        values = np.clip(values, low - 2 * (high - low), high + 2 * (high - low))
    values -= np.nanmean(values)
    slope = 1 if is_level else np.nansum(values[1:] * values[:-1]) / np.nansum(values**2)
    residuals = np.nan_to_num(np.append(0, values[1:] - slope * values[:-1]))
    bound = 10 * np.abs(residuals).mean()
    return standardised(np.clip(residuals, -bound, bound))


def _news(rows: Rows, is_level: NDArray[np.bool_]) -> NDArray[np.float32]:
    """A price's rank moves most where the price has often been, so its own changes are taken instead."""
    levels = rows.values[:, is_level].astype(np.float64)
    changes = np.nan_to_num(np.diff(levels, axis=0, prepend=levels[:1]), posinf=0, neginf=0)
    changes = np.clip(changes / (np.abs(changes).mean(axis=0) + 1e-300), -5, 5)
    news = rows.news.copy(order="F")
    news[:, is_level] = (changes - changes.mean(axis=0)) / (changes.std(axis=0) + 1e-12)
    return news


def _fresh_label(rows: Rows, lag: int) -> NDArray[np.float32]:
    """What the trade that has just begun does not share with the next: mostly this bar's move."""
    return standardised(np.roll(rows.label, lag) - rows.label_persistence * np.roll(rows.label, lag - 1))


def _most_busy(news: NDArray, moves: NDArray, allowed: NDArray[np.bool_]) -> list[int]:
    size = standardised(np.abs(moves))
    # A lagged column answers a large move late, and a high or a low follows its direction more.
    prompt, *others = np.abs([size, np.roll(size, -1), np.roll(size, 1), moves] @ news) / len(news)
    activity = (
        prompt * (prompt > np.maximum(np.max(others, axis=0), ACTIVITY_SIGMAS / len(news) ** 0.5)) * allowed
    )
    busy: list[int] = []
    while len(busy) < MOST_BUSY and activity.max() > 0:
        busy.append(int(activity.argmax()))
        # Ten averages of the range would leave no room for the volume.
        likeness = np.abs(news[:, busy[-1]] @ news)
        activity *= np.maximum(1 - likeness / likeness[busy[-1]], 0)
    return busy
