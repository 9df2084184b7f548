"""Between the captured-fold table and a `Fold`."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.data.fold import OPTIONAL_COLUMNS, SPLITS, Fold, Split


def read_fold(source: Path | str | pd.DataFrame) -> Fold:
    table = source if isinstance(source, pd.DataFrame) else pd.read_parquet(source)
    names = [name for name in table.columns if name not in ("split", "label", *OPTIONAL_COLUMNS)]
    splits = {
        str(name): Split(
            features=np.asfortranarray(rows[names].to_numpy(np.float32)),
            label=rows["label"].to_numpy(np.float64),
            **{column: _values(rows[column]) for column in OPTIONAL_COLUMNS if column in rows},
        )
        for name, rows in table.groupby("split", observed=True)
    }
    return Fold(tuple(names), splits["train"], splits["val"], splits.get("test"))


def fold_frame(fold: Fold) -> pd.DataFrame:
    parts = []
    for name in SPLITS:
        if (split := getattr(fold, name)) is not None:
            columns = {c: getattr(split, c) for c in OPTIONAL_COLUMNS if getattr(split, c) is not None}
            head = pd.DataFrame({"split": name, "label": split.label, **columns})
            parts.append(pd.concat([head, pd.DataFrame(split.features, columns=fold.feature_names)], axis=1))
    return pd.concat(parts, ignore_index=True)


def write_fold(fold: Fold, path: Path) -> None:
    fold_frame(fold).to_parquet(path, compression=None, use_dictionary=False)


def _values(column: pd.Series) -> NDArray:
    return column.to_numpy("datetime64[ns]") if column.dtype.kind == "M" else column.to_numpy()
