"""A CUSUM test of whether a model still ranks BUY above NOT_BUY.

A *lift* is an AUC less 0.5. Each label has a lift of its own, and their mean is the lift of all.
"""

from collections.abc import Iterator, Sequence
from math import log, sqrt
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

SPAN_BARS = 35_040
"""A year of 15-minute bars. The limit on false failures is set for this many."""
LEAST_LABELS = 100
"""With fewer, a lack of evidence against a model says nothing."""
# Of false failures in a span, for a model that only just meets its standard. Nearly all are well above it.
_CHANCE_AT_THE_STANDARD = 0.1
_LEAST_LIMIT = 6.0
# A dead model can keep a trace of skill, so recovery takes more evidence, and more than half the standard.
_EXTRA_TO_RECOVER = 3.0
_SHARE_TO_RECOVER = 0.75
_SHARES_OF_TESTED_LIFT = (0.45, 0.8)
_STANDARD_ERRORS = 2.0
# Live labels are looked at after every bar, and a study only once.
_STANDARD_ERRORS_WITH_LIVE_LABELS = 3.0
# How far one fit's lift lies from the next, which a few folds cannot measure.
_LEAST_LUCK = 0.01
_LEAST_BATCHES = 20
# A dead model's luck can hide its loss for a while. The simulations count how often this is exceeded.
_TIMES_THE_USUAL_DELAY = 3


def ranks(reference: NDArray, scores: NDArray) -> NDArray[np.float64]:
    """The share of the sorted `reference` that lies below each score, ties counted as half."""
    return (reference.searchsorted(scores, "left") + reference.searchsorted(scores, "right")) / (
        2 * len(reference)
    )


def lifts(labels: NDArray, rank: NDArray, buy_rate: float) -> NDArray[np.float64]:
    """Both factors are centred, so a change in the BUY rate alone does not move their mean."""
    return (labels - buy_rate) * (rank - 0.5) / (buy_rate * (1 - buy_rate))


class Standard(BaseModel, frozen=True):
    """The least lift that is expected of a healthy model, which the test tells from none."""

    lift: float
    variance: float
    """Of one label's lift, with its share of the overlap between labels."""

    @property
    def limit(self) -> float:
        """The log likelihood ratio at which skill counts as lost, by Wald's approximate run length."""
        return max(log(SPAN_BARS * self._evidence_a_bar / _CHANCE_AT_THE_STANDARD), _LEAST_LIMIT)

    @property
    def usual_delay(self) -> int:
        """About how many bars a total loss of skill takes to show."""
        return int(float(f"{self.limit / self._evidence_a_bar:.2g}"))

    @property
    def bars_to_notice(self) -> int:
        """Within which a total loss of skill nearly always shows."""
        return _TIMES_THE_USUAL_DELAY * self.usual_delay

    @property
    def _evidence_a_bar(self) -> float:
        return self.lift**2 / (2 * self.variance)


class TrackRecord(BaseModel, frozen=True):
    """What a recipe achieved on a crypto's test folds."""

    labels: int
    lift: float
    variance: float
    luck: float
    """The standard deviation of the lift from fold to fold, beyond what the labels' noise explains."""

    @classmethod
    def of(cls, folds: Sequence[tuple[NDArray, NDArray]], horizon: int) -> Self | None:
        """From each fold's labels and scores, in time order. None if no fold has both classes."""
        parts = [
            lifts(labels, ranks(np.sort(scores), scores), labels.mean())
            for labels, scores in folds
            if 0 < labels.sum() < len(labels)
        ]
        if not parts:
            return None
        joined = np.concatenate(parts)
        variance = _long_run_variance(joined, horizon)
        spread = np.var([part.mean() for part in parts], ddof=1) if parts[1:] else 0
        noise = np.mean([variance / len(part) for part in parts])
        luck = sqrt(max(spread - noise, _LEAST_LUCK**2))
        return cls(labels=len(joined), lift=joined.mean(), variance=variance, luck=luck)

    def standard(self) -> Standard | None:
        """None where there is too little skill for its loss to show within a span."""
        if self.lift * sqrt(self.labels) <= _STANDARD_ERRORS * sqrt(self.variance):
            return None
        doubt = _STANDARD_ERRORS * sqrt(self.variance / self.labels + self.luck**2)
        least, most = (share * self.lift for share in _SHARES_OF_TESTED_LIFT)
        standard = Standard(lift=min(max(self.lift - doubt, least), most), variance=self.variance)
        return standard if standard.usual_delay <= SPAN_BARS else None

    def standard_shown_by(self, live: NDArray) -> tuple[int, Standard | None]:
        """After how many live lifts those and the test folds together show skill, and the standard then."""
        labels = self.labels + np.arange(1, len(live) + 1)
        lift = (self.labels * self.lift + live.cumsum()) / labels
        is_clear = lift * np.sqrt(labels) > _STANDARD_ERRORS_WITH_LIVE_LABELS * sqrt(self.variance)
        for at in np.flatnonzero(is_clear & (labels % LEAST_LABELS == 0)).tolist():
            if standard := self.model_copy(
                update={"labels": int(labels[at]), "lift": float(lift[at])}
            ).standard():
                return at + 1, standard
        return len(live), None


class Watch(BaseModel, frozen=True):
    """Where the test stands. It passes to the next version with the same label and features."""

    standard: Standard | None = None
    labels: int = 0
    is_lost: bool = False
    is_presumed: bool = False
    """Whether skill counts as lost only because some labels could not be scored."""
    evidence: float = 0.0
    """For a change of `is_lost`, on the scale of a log likelihood ratio."""

    @property
    def limit(self) -> float:
        assert self.standard
        return self.standard.limit + _EXTRA_TO_RECOVER * self.is_lost

    def held_to(self, standard: Standard | None) -> Self:
        """A standard never falls, or a study that takes in a dead period would excuse it."""
        highest = max(filter(None, (self.standard, standard)), key=lambda one: one.lift, default=None)
        # Labels that passed without a standard were never weighed, so they vouch for nothing.
        return self.model_copy(update={"standard": highest, "labels": self.labels if self.standard else 0})

    def follow(self, live: NDArray, record: TrackRecord | None) -> Iterator[tuple[int, Self]]:
        """The watch after each label that may change its status, and after the last, by their positions."""
        watch, done = self, 0
        while done < len(live):
            too_few = LEAST_LABELS - watch.labels
            if watch.standard:
                taken, change = watch._next_change(live[done : done + too_few if too_few > 0 else None])
            else:
                taken, standard = record.standard_shown_by(live) if record else (len(live), None)
                change = {"standard": standard}
            watch, done = watch.model_copy(update={**change, "labels": watch.labels + taken}), done + taken
            yield done - 1, watch

    def _next_change(self, live: NDArray) -> tuple[int, dict[str, object]]:
        assert self.standard
        lift, variance = self.standard.lift, self.standard.variance
        excess = live - _SHARE_TO_RECOVER * lift if self.is_lost else lift / 2 - live
        total = self.evidence + np.cumsum(excess * lift / variance)
        evidence = total - np.minimum(np.minimum.accumulate(total), 0)
        if len(crossed := np.flatnonzero(evidence >= self.limit)):
            return int(crossed[0]) + 1, {"is_lost": not self.is_lost, "is_presumed": False, "evidence": 0.0}
        return len(live), {"evidence": float(evidence[-1])}


def _long_run_variance(values: NDArray, horizon: int) -> float:
    """By overlapping batch means. Labels overlap and regimes last, so the batch that shows most decides."""
    sums = np.append(0, np.cumsum(values - values.mean()))
    lengths = [1, min(4 * horizon, max(len(values) // 4, 1))]
    while 4 * lengths[-1] <= len(values) // _LEAST_BATCHES:
        lengths.append(4 * lengths[-1])
    return max(float(np.mean((sums[n:] - sums[:-n]) ** 2)) / (n * (1 - n / len(values))) for n in lengths)
