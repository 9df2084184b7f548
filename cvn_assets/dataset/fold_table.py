"""Reading the captured-fold table as a `Fold`. Spelling is forgiven; faults are left for forensics."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.dataset.fold import INDEX_COLUMNS, ClassName, Fold, Split, as_records
from cvn_assets.dataset.fold_classes import read_classes, unnamed_buy_class
from cvn_assets.dataset.fold_cryptos import find_cryptos, read_cryptos
from cvn_assets.dataset.fold_file import distinct_feature_names, fold_frame, fold_to_bytes, write_fold
from cvn_assets.dataset.fold_layout import find_roles, find_time_column, why_not_a_feature, with_time_of_day
from cvn_assets.dataset.fold_rows import SplitAt, SplitRows, cut_rows, oldest_first, rows_by_column
from cvn_assets.dataset.fold_source import Column, TableSource, as_pandas, open_source
from cvn_assets.dataset.fold_values import read_feature, read_indexes, read_numbers
from cvn_assets.errors import InputError

__all__ = ["assemble_fold", "fold_frame", "fold_from_bytes", "fold_to_bytes", "read_fold", "write_fold"]


def read_fold(
    source: Path | str | pd.DataFrame | Fold,
    *,
    label: str | None = None,
    time: str | None = None,
    split: str | None = None,
    split_at: SplitAt | None = None,
    val_fraction: float | None = None,
    buy_class: ClassName | None = None,
) -> Fold:
    """Read a fold from a file or a frame.

    `label`, `time` and `split` name columns that the table calls something else. `split_at` (val's first
    time) or `val_fraction` cuts train and val afresh; rows marked `test` stay test. `buy_class` is the
    class of the label that is judged against the rest.
    """
    source = as_pandas(source)
    if isinstance(source, Fold):
        if all(option is None for option in (label, time, split, split_at, val_fraction, buy_class)):
            return _with_buy_class(source, "the label")
        source = fold_frame(source)
    if not isinstance(source, Path | str | pd.DataFrame):
        raise InputError(f"a fold is a path or a DataFrame of pandas or Polars, got {type(source).__name__}")
    if split_at is not None and val_fraction is not None:
        raise InputError("give either --split-at or --val-fraction, not both")
    with open_source(source) as table:
        named = {"label": label, "timestamp": time, "split": split}
        return _read(table, named, split_at, val_fraction, buy_class)


def fold_from_bytes(content: bytes) -> Fold:
    with open_source(content) as table:
        return _read(table, {}, None, None, None)


def _read(
    source: TableSource,
    named: dict[str, str | None],
    split_at: SplitAt | None,
    fraction: float | None,
    buy_class: ClassName | None,
) -> Fold:
    if not source.rows:
        raise InputError(f"{source.name} has no rows")
    notes = list(source.stamp.notes)
    roles = find_roles(source, named)
    if "timestamp" not in roles:
        known = {*source.stamp.features, *(column.name for column in roles.values())}
        if column := find_time_column(source, [c for c in source.columns if c.name not in known]):
            roles["timestamp"] = column
            notes.append(f"The rows' times are taken from {_title(column)}.")
    columns = {role: roles[role] for role in INDEX_COLUMNS if role in roles}
    if "timestamp" in columns and not source.stamp.features:
        columns["timestamp"] = with_time_of_day(source, columns["timestamp"])
    indexes = read_indexes({role: column.load() for role, column in columns.items()}, source.name)
    cutting = split_at is not None or fraction is not None
    if "split" in roles:
        rows = rows_by_column(roles["split"].load(), _where(source, roles["split"]))
    elif cutting:
        rows = {"train": np.arange(source.rows), "val": np.arange(0)}
    else:
        raise InputError(
            f"{source.name} has no split column; name it with --split COLUMN, "
            "or cut the table with --val-fraction 0.3 or --split-at DATE"
        )
    if cutting and len(pool := np.union1d(rows["train"], rows["val"])):
        found = None if "timestamp" in indexes else find_cryptos(source.columns, None)
        rows |= cut_rows(pool, indexes, found.codes if found else None, split_at, fraction, notes)
    if not len(rows["train"]):
        raise InputError(f"{source.name} has no train rows; mark them in the split column")
    if not len(rows["val"]):
        raise InputError(f"{source.name} has no val rows; take them from train with --val-fraction 0.3")
    rows = {name: positions for name, positions in rows.items() if len(positions)}
    if "timestamp" in indexes:
        rows = oldest_first(rows, indexes["timestamp"], notes)
    if buy_class is None and roles["label"].name == "label":
        buy_class = source.stamp.buy_class
    fold = assemble_fold(source, roles, indexes, rows, notes, buy_class)
    return _with_buy_class(fold, _where(source, roles["label"]))


def _with_buy_class(fold: Fold, where: str) -> Fold:
    if fold.classes and all(np.isnan(split.label).all() for split in fold.splits.values()):
        raise unnamed_buy_class(fold.classes, where)
    return fold


def assemble_fold(
    source: TableSource,
    roles: dict[str, Column],
    indexes: dict[str, NDArray],
    rows: SplitRows,
    notes: list[str],
    buy_class: ClassName | None = None,
) -> Fold:
    """Build the fold once each column's part and each row's split are known.

    Classes that do not say which is BUY are no error yet: the fold can be written, and `read_fold` asks.
    The cryptos come from the role `crypto`, or else from a column of the source, which may be an index.
    """
    judged = np.append(rows["train"], rows["val"])
    labels = read_classes(roles["label"].load(), _where(source, roles["label"]), notes, buy_class, judged)
    values: dict[str, NDArray] = {"label": labels.values, **indexes}
    if labels.codes is not None:
        values["original_class"] = labels.codes
    for role in ("trade_return", "weight"):
        if role in roles:
            numbers = read_numbers(roles[role].load(), _where(source, roles[role]))
            values[role] = numbers.astype(np.float64, copy=False)
    candidates = [column for column in source.columns if column not in roles.values()]
    pool = (
        read_cryptos(roles["crypto"])
        if "crypto" in roles
        else find_cryptos(candidates, indexes.get("timestamp"))
    )
    if pool:
        values["crypto"] = pool.codes
        candidates = [column for column in candidates if not (column is pool.column and column.is_index)]
    listed = ((c.name, c.load()) for c in candidates if c.name in source.stamp.float64_features)
    if precise := {name: cells.to_numpy() for name, cells in listed if cells.dtype == np.float64}:
        values["float64_features"] = as_records(precise)
    matrices, given, levels = _fill_matrices(source, candidates, rows, notes)
    names = distinct_feature_names(given)
    notes += [
        f"The feature {old!r} is shown as {new!r}."
        for old, new in zip(given, names, strict=True)
        if old != new
    ]
    splits = {
        name: Split(matrices[name], **{role: column[positions] for role, column in values.items()})
        for name, positions in rows.items()
    }
    return Fold(
        feature_names=names,
        train=splits["train"],
        val=splits["val"],
        test=splits.get("test"),
        categories={names[position]: found for position, found in levels.items()},
        trials=source.stamp.trials,
        notes=tuple(notes),
        cryptos=pool.names if pool else (),
        crypto_feature=dict(zip(given, names, strict=True)).get(pool.column.name)
        if pool and pool.column in candidates
        else None,
        classes=labels.classes,
        buy_class=labels.buy_class,
        feature_settings=source.stamp.feature_settings,
    )


def _fill_matrices(
    source: TableSource, candidates: list[Column], rows: SplitRows, notes: list[str]
) -> tuple[dict[str, NDArray[np.float32]], list[str], dict[int, tuple[str, ...]]]:
    matrices = {name: np.empty((len(at), len(candidates)), np.float32, "F") for name, at in rows.items()}
    selectors = {name: _as_slice(positions) for name, positions in rows.items()}
    written_features = set(source.stamp.features)
    names: list[str] = []
    levels = {}
    left_out = defaultdict(list)
    for column in candidates:
        cells = column.load()
        # A column that was saved as a feature is one, whatever it looks like.
        guessing = column.name not in written_features
        if guessing and (reason := why_not_a_feature(column, cells)):
            left_out[reason].append(_title(column))
            continue
        values, found = read_feature(cells, _where(source, column), source.stamp.categories.get(column.name))
        if found is not None:
            if guessing and len(found) > max(100, 0.9 * source.rows):
                left_out["a different text in nearly every row"].append(_title(column))
                continue
            levels[len(names)] = found
        # Past float32's range a value becomes infinite, as it does inside XGBoost.
        with np.errstate(over="ignore"):
            for name, selector in selectors.items():
                matrices[name][:, len(names)] = values[selector]
        names.append(column.name)
    if not names:
        raise InputError(f"{source.name} has no feature columns")
    notes += [
        f"Not used as a feature ({reason}): {', '.join(titles)}." for reason, titles in left_out.items()
    ]
    return {name: matrix[:, : len(names)] for name, matrix in matrices.items()}, names, levels


def _as_slice(positions: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    """Neighbouring rows as a slice, which copies several times faster."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(positions[0], positions[-1] + 1)
    return positions


def _title(column: Column) -> str:
    return repr(column.name) if column.name.strip() and not column.name.startswith("__") else "the index"


def _where(source: TableSource, column: Column) -> str:
    return f"{source.name}, column {column.name!r}"
