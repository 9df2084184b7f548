"""A study's predictions as parquet: every variant's test rows, in the columns that `compare` takes."""

import io
import json
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from cvn_assets.dataset.fold_file import PANDAS_ATTRS
from cvn_assets.errors import InputError
from cvn_assets.evaluation.scores import Forecast
from cvn_assets.evaluation.tries import WiderSearch
from cvn_assets.settings.limits import GateLimits, Trading
from cvn_assets.settings.training import BASELINE

NO_ROWS = "it has no rows"
_TERMS_KEY = "cvn_study"
_NAME = pa.dictionary(pa.int32(), pa.string())
_SCHEMA = pa.schema(
    {
        "crypto": _NAME,
        "fold": pa.int64(),
        "variant": _NAME,
        "label": pa.int8(),
        "probability": pa.float64(),
        "signal": pa.int8(),
        "trade": pa.int8(),
    }
)


class StudyTerms(BaseModel):
    """What the study knew besides the rows. It travels in `DataFrame.attrs`, so `compare` judges alike."""

    format: int = 1
    cost_bps: float = Trading().cost_bps
    limits: GateLimits = GateLimits()
    missing: list[tuple[str, int, str] | tuple[str, int]] = []
    """Its cells that were blocked or failed, and so have no rows. Earlier releases did not add why."""
    holes: list[tuple[str, int]] = []
    """Pairs of its cryptos and folds that are no cell of it."""
    suspected_columns: list[str] = []
    baseline: str = BASELINE
    tries: int | None = None
    wider: WiderSearch = WiderSearch()
    rows: dict[str, int] = {}
    """How many each variant has, which tells what has been added to the table or cut from it."""
    other_label: list[str] = []
    """The variants whose label is not the baseline's."""

    @property
    def why_missing(self) -> dict[tuple[str, int | str], str]:
        return {(one[0], one[1]): one[2] if len(one) > 2 else NO_ROWS for one in self.missing}

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        """The defaults, for a table that no study wrote."""
        if _TERMS_KEY not in table.attrs:
            return cls()
        try:
            return cls.model_validate_json(table.attrs[_TERMS_KEY])
        except ValidationError:
            raise InputError(f"predictions: attrs['{_TERMS_KEY}'] is damaged or of a newer release") from None


def cell_predictions(crypto: str, fold: int, is_buy: NDArray, forecasts: Sequence[Forecast]) -> bytes:
    """One cell's rows. A column that its fold lacks is left out."""
    parts = []
    for forecast in forecasts:
        exits, rows = forecast.exits, len(is_buy)
        names = (
            pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [name])
            for name in (crypto, forecast.variant)
        )
        columns = dict(zip(("crypto", "variant"), names, strict=True)) | {
            "fold": np.full(rows, fold),
            "label": is_buy.astype(np.int8),
            "probability": forecast.probability,
            "signal": forecast.signal.astype(np.int8),
            "trade": forecast.trade.astype(np.int8),
        }
        optional = {
            "raw_margin": forecast.margins,
            "timestamp": exits.timestamp,
            "label_end": exits.label_end,
            "trade_return": exits.trade_return,
            "pooled_crypto": exits.crypto,
        }
        part = pa.table(columns, _SCHEMA)
        for name, values in optional.items():
            if values is not None:
                part = part.append_column(
                    name, pa.array(values, pa.timestamp("ns", "UTC") if values.dtype.kind == "M" else None)
                )
        parts.append(part)
    return _to_parquet(pa.concat_tables(parts))


def join_predictions(cells: Iterable[bytes], terms: StudyTerms) -> bytes:
    tables = [pq.read_table(io.BytesIO(content)) for content in cells]
    # Times and row numbers cannot share a column, and the gate matches neither across such cells.
    if len({pa.types.is_timestamp(t["timestamp"].type) for t in tables if "timestamp" in t.column_names}) > 1:
        tables = [_with_numbers_for_times(table) for table in tables]
    joined = pa.concat_tables([_SCHEMA.empty_table(), *tables], promote_options="permissive")
    counts = joined["variant"].value_counts().to_pylist()
    terms = terms.model_copy(update={"rows": {one["values"]: one["counts"] for one in counts}})
    attrs = json.dumps({_TERMS_KEY: terms.model_dump_json()})
    return _to_parquet(joined.replace_schema_metadata({PANDAS_ATTRS: attrs}))


def _with_numbers_for_times(table: pa.Table) -> pa.Table:
    return table.cast(
        pa.schema(
            field.with_type(pa.int64()) if pa.types.is_timestamp(field.type) else field
            for field in table.schema
        )
    )


def _to_parquet(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    pq.write_table(table, sink, compression="zstd")
    return sink.getvalue()
