"""Saying a thing once, however many cells it is true of."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby

from cvn_assets.evaluation.cell import name_order

Place = tuple[str, int | str]
"""A crypto and a fold."""
_NUMBER = r"(?<![\w.])[-+]?\d+(?:[.,]\d+)*"


@dataclass(frozen=True)
class Remark:
    """Texts that differ only in their figures."""

    where: str
    cases: list[tuple[str, str]]
    """Each distinct text, after the cells that it is about."""


class Grid:
    """The study's cells, for naming any set of them in few words."""

    def __init__(self, places: Iterable[Place]) -> None:
        self.places = set(places)
        self.folds_of = _folds_by_crypto(self.places)

    def name(self, places: Collection[Place]) -> str:
        if len(places) > 1 and set(places) == self.places:
            return f"All {len(self.places)} cells"
        cryptos_in = defaultdict(list)
        for crypto, folds in _folds_by_crypto(places).items():
            cryptos_in[name_folds(folds)].append(crypto)
        return "; ".join(f"{self._name_cryptos(cryptos)} {folds}" for folds, cryptos in cryptos_in.items())

    def remarks(self, cases: Iterable[tuple[Place, str]]) -> list[Remark]:
        """Those about the most cells come first."""
        places_of = defaultdict(list)
        for place, text in dict.fromkeys(cases):
            places_of[text].append(place)
        groups = [
            ({place for text in texts for place in places_of[text]}, texts) for texts in self.alike(places_of)
        ]
        return [
            Remark(self.name(places), [(self.name(places_of[text]), text) for text in texts])
            for places, texts in sorted(groups, key=lambda group: -len(group[0]))
        ]

    def alike(self, texts: Iterable[str]) -> list[list[str]]:
        """Groups of texts that differ only in their figures and in the cryptos that they name."""
        names = "|".join(map(re.escape, sorted(self.folds_of, key=len, reverse=True)))
        varying = re.compile(rf"(?<!\w)(?:{names})(?!\w)|{_NUMBER}")
        groups = defaultdict(list)
        for text in texts:
            groups[varying.sub("#", text)].append(text)
        return list(groups.values())

    def _name_cryptos(self, cryptos: list[str]) -> str:
        return "every crypto in" if 1 < len(cryptos) == len(self.folds_of) else ", ".join(cryptos)


def name_folds(folds: Collection[int | str]) -> str:
    """Such as "folds 1–3, 5"."""
    parts = [str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in unbroken_runs(folds)]
    return f"fold{'s' * (len(folds) > 1)} {', '.join(parts)}"


def unbroken_runs(folds: Iterable[int | str]) -> list[list[int | str]]:
    """A named fold is a run by itself."""
    numbered = enumerate(sorted(folds, key=name_order))
    runs = groupby(numbered, lambda pair: pair[1] if isinstance(pair[1], str) else pair[1] - pair[0])
    return [[fold for _, fold in run] for _, run in runs]


def _folds_by_crypto(places: Iterable[Place]) -> dict[str, list[int | str]]:
    folds = defaultdict(list)
    for crypto, fold in sorted(set(places), key=lambda place: (place[0], name_order(place[1]))):
        folds[crypto].append(fold)
    return dict(folds)
