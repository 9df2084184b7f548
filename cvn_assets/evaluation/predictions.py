"""A user's table of predictions, checked and cut into cells."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.dataset.fold import LABEL_NOTE, ClassName
from cvn_assets.dataset.fold_classes import read_labels, unnamed_buy_class
from cvn_assets.dataset.fold_values import distinct_texts, plain_word, read_indexes, read_numbers
from cvn_assets.errors import InputError
from cvn_assets.evaluation.cell import name_order
from cvn_assets.evaluation.validation import (
    as_flags,
    check_probability,
    check_returns,
    check_same_trade,
    check_side,
    check_times,
)

REQUIRED_COLUMNS = ("crypto", "fold", "variant", "label", "probability", "signal")
EXIT_COLUMNS = ("timestamp", "label_end", "trade_return")
MAX_CELLS = 10_000
SOURCE = "predictions"
_STRAY_SHARE = 0.01
"""A further label on more rows than this is a class, and on fewer a fault."""
_UNSHARED_DATES = 0.05
"""The share of a cell's dates that only one of two labels may cover."""
_SAME_ROWS = "give every variant the same test rows, or name those with another label in other_label="
_OWN_EXITS = "The variants differ in {} on the same rows, so each is traded at its own returns and exits."

CellKey = tuple[str, int | str]
Columns = dict[str, NDArray]


@dataclass(frozen=True, eq=False)
class Predictions:
    cryptos: list[str]
    folds: list[int | str]
    variants: list[str]
    rows: dict[CellKey, dict[str, NDArray]]
    """Each cell's rows in the table, by variant, in time order."""
    columns: Columns
    notes: list[str]
    """What was assumed while reading."""

    @classmethod
    def read(cls, table: pd.DataFrame, buy_class: ClassName | None = None) -> Self:
        given, notes = _known_columns(table), list[str]()
        columns = _read_values(given, notes, buy_class)
        (crypto, cryptos), (fold, folds), (variant, variants) = (
            _read_names(given[name], name) for name in ("crypto", "fold", "variant")
        )
        if len(cryptos) * len(folds) > MAX_CELLS:
            raise InputError(
                f"{SOURCE}: {len(cryptos):,} cryptos × {len(folds):,} folds is over {MAX_CELLS:,} cells; "
                "check that 'fold' numbers the test periods"
            )
        group = (crypto * len(folds) + fold) * len(variants) + variant
        order = np.argsort(group, kind="stable")
        rows_of: dict[CellKey, dict[str, NDArray]] = {}
        for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
            cell = rows_of.setdefault((cryptos[crypto[rows[0]]], folds[fold[rows[0]]]), {})
            if "timestamp" in columns:
                keys = [columns[name][rows] for name in ("pooled_crypto", "timestamp") if name in columns]
                rows = rows[np.lexsort(keys)]
            cell[variants[variant[rows[0]]]] = rows
        return cls(cryptos, folds, variants, rows_of, columns, notes)

    def count_rows(self, variant: str) -> int:
        return sum(len(rows_of.get(variant, ())) for rows_of in self.rows.values())

    def cells(
        self, baseline: str, other_label: Collection[str], of_one_study: Collection[str]
    ) -> Iterator[tuple[CellKey, dict[str, Columns]]]:
        """The columns of each cell and label, by variant. Those variants have the same test rows.

        The variants `of_one_study` are known to share their test windows, however many rows each label drops.
        """
        usual = [name for name in self.variants if name not in other_label]
        apart = [name for name in self.variants if name in other_label]
        # Against a baseline of another label, the variants that share its label are its usual rivals.
        kin = [name for name in apart if baseline in apart and self._have_one_label(name, baseline)]
        labels = [usual, kin, *([name] for name in apart if name not in kin)]
        for (crypto, fold), rows_of in self.rows.items():
            where = f"{crypto} fold {fold}"
            for variants in labels:
                cell = {
                    variant: {name: values[rows_of[variant]] for name, values in self.columns.items()}
                    for variant in variants
                    if variant in rows_of
                }
                if cell:
                    self._check(cell, where)
                    if not all(name in of_one_study for name in (*cell, baseline)):
                        self._check_same_period(rows_of, next(iter(cell)), baseline, where)
                    yield (crypto, fold), cell

    def _check(self, cell: dict[str, Columns], where: str) -> None:
        _check_paired(cell, where)
        for variant, own in cell.items():
            check_side(own["probability"], own["label"], own["signal"], f"{where}, '{variant}'")
            check_same_trade(own["label"], own.get("trade_return"), f"{where}, '{variant}'")
        for column in _differing_exits(cell):
            if (note := _OWN_EXITS.format(column)) not in self.notes:
                self.notes.append(note)

    def _have_one_label(self, variant: str, other: str) -> bool:
        compared = [self.columns[name] for name in ("label", *EXIT_COLUMNS) if name in self.columns]
        return all(
            np.array_equal(values[rows_of[variant]], values[rows_of[other]], equal_nan=True)
            for rows_of in self.rows.values()
            if variant in rows_of and other in rows_of
            for values in compared
        )

    def _check_same_period(
        self, rows_of: dict[str, NDArray], variant: str, baseline: str, where: str
    ) -> None:
        """Labels of two lengths end on different rows, but money is only comparable over the same days."""
        if "timestamp" not in self.columns or baseline not in rows_of:
            return
        rows = [rows_of[name] for name in (variant, baseline)]
        first, second = times = [self.columns["timestamp"][some] for some in rows]
        # A long label stops early, and a sparse one may have no row near either end.
        slack = 2 * max(np.diff(own, prepend=own[:1]).max() for own in times)
        if "label_end" in self.columns:
            both = np.concatenate(rows)
            slack = slack + (self.columns["label_end"][both] - self.columns["timestamp"][both]).max()
        longest = max(own[-1] - own[0] for own in times)
        unshared = abs(first[0] - second[0]) + abs(first[-1] - second[-1])
        if unshared > slack + _UNSHARED_DATES * longest:
            raise InputError(
                f"{where}: '{variant}' and '{baseline}' cover different periods; test both on the same dates"
            )


def fold_name(given: object) -> int | str:
    """1, 1.0 and "1" are one fold."""
    text = str(given).removesuffix(".0")
    return int(text) if text.isdecimal() else str(given)


def _known_columns(table: pd.DataFrame) -> dict[str, pd.Series]:
    """Found in any letter case, and in the index too. An optional column with no values counts as absent."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{SOURCE} must be a DataFrame of pandas or Polars, not {type(table).__name__}")
    wanted, found = (
        (*REQUIRED_COLUMNS, *EXIT_COLUMNS, "trade", "pooled_crypto", "raw_margin"),
        dict[str, Any](),
    )
    for title, column in table.items():
        if (name := plain_word(title)) in found:
            raise InputError(f"{SOURCE}: more than one column is called '{name}'; keep one")
        if name in wanted:
            found[name] = column.array
        elif name == "split":
            _require_test_rows(column)
    for level, title in enumerate(table.index.names):
        if (name := plain_word(title)) in wanted:
            found.setdefault(name, table.index.get_level_values(level).array)
    if lacking := [name for name in REQUIRED_COLUMNS if name not in found]:
        raise InputError(f"{SOURCE}: add the missing columns: {', '.join(lacking)}")
    known = pd.DataFrame(found, copy=False)
    if known["variant"].hasnans:
        known = known.dropna(how="all")
    if known.empty:
        raise InputError(f"{SOURCE}: the table has no rows")
    return {name: known[name] for name in found if name in REQUIRED_COLUMNS or known[name].notna().any()}


def _require_test_rows(split: pd.Series) -> None:
    _, texts = distinct_texts(split, _where("split"))
    if seen := [text for text in texts if plain_word(text).startswith(("train", "val"))]:
        raise InputError(
            f"{SOURCE}: 'split' is {seen[0][:40]!r} in some rows, and a model is flattered by rows that "
            "shaped it; keep only the test rows"
        )


def _read_values(given: dict[str, pd.Series], notes: list[str], buy_class: ClassName | None) -> Columns:
    columns = read_indexes(
        {name: given[name] for name in ("timestamp", "label_end") if name in given}, SOURCE
    )
    columns |= _read_sides(given, notes, buy_class)
    for name in ("probability", "trade_return", "raw_margin"):
        if name in given:
            columns[name] = read_numbers(given[name], _where(name)).astype(np.float64, copy=False)
    if "pooled_crypto" in given:
        columns["pooled_crypto"] = pd.factorize(given["pooled_crypto"], use_na_sentinel=False)[0]
    check_probability(columns["probability"], SOURCE)
    check_times(columns.get("timestamp"), columns.get("label_end"), SOURCE)
    if "trade_return" in columns:
        check_returns(columns["trade_return"], SOURCE, needed=columns["signal"] | columns.get("trade", False))
    return columns


def _read_sides(given: dict[str, pd.Series], notes: list[str], buy_class: ClassName | None) -> Columns:
    """A signal is either 1 and 0, or the label's classes, as a classifier's `predict` gives them."""
    label = read_labels(given["label"], _where("label"), notes, buy_class)
    if (label > 1).mean() > _STRAY_SHARE:
        raise unnamed_buy_class(sorted(given["label"].dropna().unique(), key=str), _where("label"))
    sides = {"label": as_flags(label, SOURCE, "label")}
    for name in ("signal", "trade"):
        if name not in given:
            continue
        column, own = given[name], list[str]()
        if column.isin([0, 1]).all():
            values = read_labels(column, _where(name), own)
        elif column.isin(given["label"].unique()).all():
            # A model that never buys lacks the BUY class, so the label's rows say what each class means.
            values = column.isin(given["label"][sides["label"]].unique()).to_numpy().astype(np.float64)
        else:
            values = read_labels(column, _where(name), own, buy_class)
        sides[name] = as_flags(values, SOURCE, name)
        notes += [note.replace(LABEL_NOTE, f"The {name} ", 1) for note in own]
    return sides


def _read_names(column: pd.Series, name: str) -> tuple[NDArray, list[Any]]:
    """Each row's position among the column's sorted names, and those names."""
    codes, texts = distinct_texts(column, _where(name))
    if empty := np.count_nonzero(np.append(texts == "", True)[codes]):
        raise InputError(
            f"{SOURCE}: '{name}' is empty in {empty:,} of {len(codes):,} rows; fill or drop them"
        )
    spelt = [fold_name(text) if name == "fold" else text for text in texts]
    names = sorted(set(spelt), key=name_order)
    position = {one: index for index, one in enumerate(names)}
    return np.array([position[one] for one in spelt])[codes], names


def _where(column: str) -> str:
    return f"{SOURCE}, column {column!r}"


def _differing_exits(cell: dict[str, Columns]) -> Iterator[str]:
    returns = np.array([own["trade_return"] for own in cell.values() if "trade_return" in own])
    if len(returns) and (np.fmax.reduce(returns) > np.fmin.reduce(returns) + 1e-6).any():
        yield "trade_return"
    if len({own["label_end"].tobytes() for own in cell.values() if "label_end" in own}) > 1:
        yield "label_end"


def _repeats(own: Columns) -> NDArray[np.bool_]:
    keys = {name: own[name] for name in ("timestamp", "pooled_crypto") if name in own}
    return pd.DataFrame(keys).duplicated().to_numpy()


def _check_paired(cell: dict[str, Columns], where: str) -> None:
    for name, own in cell.items():
        if "timestamp" in own and (repeats := _repeats(own)).any():
            raise InputError(
                f"{where}: '{name}' has {repeats.sum()} duplicate rows, the first at timestamp "
                f"{own['timestamp'][repeats][0]}; keep one row per variant and timestamp"
            )
    (first, reference), *others = cell.items()
    for name, own in others:
        pair = f"{where}: '{first}' and '{name}'"
        if len(own["label"]) != len(reference["label"]):
            counts = f"{len(reference['label'])} and {len(own['label'])}"
            raise InputError(f"{pair} have {counts} rows; {_SAME_ROWS}")
        for column in ("timestamp", "label"):
            if column in own and (differing := np.count_nonzero(own[column] != reference[column])):
                raise InputError(f"{pair} differ in '{column}' on {differing} rows; {_SAME_ROWS}")
