"""Writing a `Fold` as the captured-fold table, and the stamp that carries what columns cannot."""

import io
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import TypeAdapter

from cvn_assets.dataset.fold import LABEL_NOTE, OPTIONAL_COLUMNS, RESERVED_COLUMNS, Fold, Trial
from cvn_assets.errors import InputError
from cvn_assets.files import replacing
from cvn_assets.settings.dataset import Features

FORMAT_VERSION = 2
"""Version 2 may hold CatBoost trials. A fold with none is written as version 1, for older readers."""
STAMP_KEY = "cvn_fold"
# pandas loads this key into `DataFrame.attrs` and saves it again, so a stamp survives a user's edits.
PANDAS_ATTRS = b"PANDAS_ATTRS"


@dataclass(frozen=True)
class Stamp:
    features: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()
    float64_features: tuple[str, ...] = ()
    crypto_column: str | None = None
    """The column that names each row's crypto, where no feature does."""
    buy_class: str | None = None
    feature_settings: Features | None = None

    def as_text(self) -> str:
        version = 2 if any(trial.library == "catboost" for trial in self.trials) else 1
        content = {"version": version, **asdict(self)}
        if settings := content.pop("feature_settings"):
            content["feature_settings"] = settings.model_dump()
        return json.dumps(content)

    @classmethod
    def of(cls, attrs: Mapping[Any, Any], source: str) -> "Stamp":
        """The stamp among a table's attributes. A table from another writer has an empty one."""
        if STAMP_KEY not in attrs:
            return cls()
        try:
            content = json.loads(attrs[STAMP_KEY])
            if (version := content.pop("version")) <= FORMAT_VERSION:
                return _STAMP_SHAPE.validate_python(content)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError(
                f"{source}: the stored trials and categories are damaged; save it again"
            ) from None
        raise InputError(
            f"{source} has fold format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade cvn-assets"
        )


_STAMP_SHAPE = TypeAdapter(Stamp)


def distinct_feature_names(wanted: Iterable[str]) -> tuple[str, ...]:
    """The names as given, with a suffix on any that repeats or that the table reserves."""
    taken = set(RESERVED_COLUMNS)
    names = []
    for given in wanted:
        name, copy = given, 1
        while name in taken:
            name = f"{given} (feature)" if copy == 1 else f"{given} (feature {copy})"
            copy += 1
        taken.add(name)
        names.append(name)
    return tuple(names)


def write_fold(fold: Fold, path: Path | str) -> None:
    with replacing(Path(path)) as scratch:
        write_parquet(fold, scratch)


def fold_to_bytes(fold: Fold) -> bytes:
    sink = io.BytesIO()
    write_parquet(fold, sink)
    return sink.getvalue()


def fold_frame(fold: Fold) -> pd.DataFrame:
    table, stamp = _arrow_table(fold)
    # Arrow's own buffers are read-only, and callers edit this frame.
    frame = table.to_pandas().copy()
    frame.attrs = {STAMP_KEY: stamp}
    return frame


def write_parquet(fold: Fold, sink: Path | io.BytesIO) -> None:
    _write_stamped(*_arrow_table(fold), sink)


def replace_trials(written: Path, sink: Path, trials: tuple[Trial, ...]) -> None:
    """Copy a file of `write_parquet`, with these trials in its stamp."""
    with pq.ParquetFile(written) as file:
        table = file.read()
    stamp = Stamp.of(json.loads(table.schema.metadata[PANDAS_ATTRS]), written.name)
    _write_stamped(table, replace(stamp, trials=trials).as_text(), sink)


def _write_stamped(table: pa.Table, stamp: str, sink: Path | io.BytesIO) -> None:
    # Features are noisy floats: compression, dictionaries and statistics cost time and save little.
    # `fold_output` knows an unedited fold by this layout.
    pq.write_table(
        table.replace_schema_metadata({PANDAS_ATTRS: json.dumps({STAMP_KEY: stamp})}),
        sink,
        compression="none",
        use_dictionary=["split"],
        write_statistics=False,
    )


def _arrow_table(fold: Fold) -> tuple[pa.Table, str]:
    splits = fold.splits
    columns = {"split": [pa.repeat(name, len(split)) for name, split in splits.items()]}
    for name in ("label", *OPTIONAL_COLUMNS):
        parts = [getattr(split, name) for split in splits.values()]
        if all(part is not None for part in parts):
            columns[name] = [_plain_array(part) for part in parts]
    notes = fold.notes
    if fold.classes:
        columns["label"] = [_class_array(split.original_class, fold.classes) for split in splits.values()]
        # They are made anew when the file is read, perhaps for another BUY class.
        notes = tuple(note for note in notes if not note.startswith(LABEL_NOTE))
    names = distinct_feature_names(fold.feature_names)
    crypto_column = None
    if fold.cryptos and fold.crypto_feature not in fold.feature_names:
        crypto_column = next(name for n in count() if (name := "crypto" + "_" * n) not in names)
        columns[crypto_column] = [_level_array(split.crypto, fold.cryptos) for split in splits.values()]
    float64_columns = [split.float64_columns for split in splits.values()]
    categories, precise = {}, []
    for position, (name, given) in enumerate(zip(names, fold.feature_names, strict=True)):
        parts = [split.features[:, position] for split in splits.values()]
        if given in fold.categories:
            categories[name] = fold.categories[given]
            columns[name] = [_level_array(part, categories[name]) for part in parts]
        elif all(given in each for each in float64_columns):
            precise.append(name)
            columns[name] = [pa.array(each[given]) for each in float64_columns]
        else:
            columns[name] = [pa.array(part) for part in parts]
    arrays = [pa.chunked_array(parts) for parts in columns.values()]
    schema = pa.schema(
        pa.field(name, array.type, nullable=array.null_count > 0)
        for name, array in zip(columns, arrays, strict=True)
    )
    stamp = Stamp(
        names,
        categories,
        fold.trials,
        notes,
        tuple(precise),
        crypto_column,
        fold.buy_class,
        fold.feature_settings,
    )
    return pa.table(arrays, schema=schema), stamp.as_text()


def _plain_array(values: NDArray) -> pa.Array:
    if values.dtype.kind == "M":
        return pa.array(values.astype("datetime64[ns]", copy=False), pa.timestamp("ns", "UTC"))
    return pa.array(values)


def _class_array(codes: Any, classes: tuple[str, ...]) -> pa.Array:
    cells = _level_array(np.where(codes < 0, np.nan, codes), classes)
    are_numbers = pd.to_numeric(pd.Series(classes), errors="coerce").notna().all()
    return cells.cast(pa.string()).cast(pa.float64()) if are_numbers else cells


def _level_array(codes: Any, levels: tuple[str, ...]) -> pa.Array:
    positions = pa.array(np.nan_to_num(codes).astype(np.int32), mask=np.isnan(codes))
    return pa.DictionaryArray.from_arrays(positions, pa.array(levels, pa.string()))
