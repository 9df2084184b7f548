"""A model's input columns, and the matrix that they make of any table."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from cvn_assets.data.fold import Fold
from cvn_assets.errors import InputError, MissingFeatureError

_NAMES_SHOWN = 5


class Columns(BaseModel):
    """XGBoost sees only positions, so a name may hold any character."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    names: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    """The levels of each text feature that train holds. Any other level counts as missing."""

    @classmethod
    def of(cls, fold: Fold) -> Self:
        categories = {}
        for name, levels in fold.categories.items():
            codes = fold.train.features[:, fold.feature_names.index(name)]
            categories[name] = tuple(sorted(levels[int(code)] for code in np.unique(codes[codes >= 0])))
        return cls(names=fold.feature_names, categories=categories)

    def recoded(self, features: NDArray, categories: Mapping[str, Sequence[str]]) -> NDArray:
        """A split's features, with the fold's codes for text replaced by the model's."""
        if not self.categories:
            return features
        features = features.copy(order="F")
        for name in self.categories:
            codes = features[:, self.names.index(name)]
            known = codes >= 0
            codes[known] = self._codes(name, categories[name])[codes[known].astype(int)]
        return features

    def matrix(self, table: pd.DataFrame) -> NDArray[np.float32]:
        """The model's columns of `table`, found by name. Others are ignored."""
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"columns are matched by name, so pass a DataFrame, not {type(table).__name__}")
        given = [str(name) for name in table.columns.tolist()]
        if tuple(given) != self.names:
            table = table.iloc[:, self._positions(given)]
        if not self.categories and all(dtype.kind in "biuf" for dtype in set(table.dtypes.tolist())):
            with np.errstate(over="ignore"):
                return table.to_numpy(np.float32, na_value=np.nan)
        columns = [self._numbers(name, table.iloc[:, at]) for at, name in enumerate(self.names)]
        return np.array(columns, np.float32).T

    def _positions(self, given: list[str]) -> list[int]:
        position = {name: at for at, name in enumerate(given)}
        if missing := [name for name in self.names if name not in position]:
            shown = ", ".join(map(repr, missing[:_NAMES_SHOWN])) + (" …" if missing[_NAMES_SHOWN:] else "")
            close = get_close_matches(missing[0], set(given) - set(self.names), n=1, cutoff=0.8)
            raise MissingFeatureError(
                f"the table lacks {len(missing)} of the model's {len(self.names)} features: {shown}"
                + (f"; is {close[0]!r} the same as {missing[0]!r}?" if close else "")
            )
        if len(position) < len(given) and (twice := [name for name in self.names if given.count(name) > 1]):
            raise InputError(f"the table has more than one column named {twice[0]!r}; keep one")
        return [position[name] for name in self.names]

    def _numbers(self, name: str, column: pd.Series) -> NDArray:
        if name in self.categories:
            return self._codes(name, column.astype("str"))
        try:
            return column.astype("float64").to_numpy()
        except (TypeError, ValueError) as error:
            raise InputError(f"feature {name!r} held numbers in training, but not here: {error}") from None

    def _codes(self, name: str, texts: Sequence[str] | pd.Series) -> NDArray:
        codes = pd.Index(self.categories[name], dtype="str").get_indexer(pd.Index(texts, dtype="str"))
        return np.where(codes < 0, np.nan, codes)
