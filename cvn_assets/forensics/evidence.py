"""A fold, and the measurements that several checks share. Each is taken once, when first asked for."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from cvn_assets.data.fold import Fold
from cvn_assets.forensics.agreement import Agreement, measure_agreement
from cvn_assets.forensics.column_totals import ColumnTotals
from cvn_assets.forensics.rows import MIN_ROWS, MIN_ROWS_PER_CLASS, Rows
from cvn_assets.forensics.timing import Step, find_step

TOO_FEW_LABELS = f"needs {MIN_ROWS} rows and {MIN_ROWS_PER_CLASS} of each class"


class Evidence:
    """Mappings are keyed by "train" and "val". `tree_params` override those of F6's tree."""

    def __init__(self, fold: Fold, tree_params: Mapping[str, Any] | None = None) -> None:
        self.fold = fold
        self.tree_params = dict(tree_params or {})
        self.splits = {"train": fold.train, "val": fold.val}

    def names(self, columns: Iterable[Any]) -> list[str]:
        return [self.fold.feature_names[column] for column in columns]

    @cached_property
    def text_columns(self) -> list[int]:
        return [at for at, name in enumerate(self.fold.feature_names) if name in self.fold.categories]

    @cached_property
    def rows(self) -> dict[str, Rows]:
        return {name: Rows.of(split) for name, split in self.splits.items()}

    @cached_property
    def labelled(self) -> dict[str, Rows]:
        """The splits that have enough of each class."""
        return {name: rows for name, rows in self.rows.items() if rows.has_labels}

    @cached_property
    def totals(self) -> dict[str, ColumnTotals]:
        return {name: ColumnTotals.of(split) for name, split in self.splits.items()}

    @cached_property
    def own_steps(self) -> dict[str, Step | None]:
        return {name: find_step(rows) for name, rows in self.rows.items()}

    def step(self, split: str) -> Step | None:
        """The split's own step or, where it is too short to show one, the other's. None off the market."""
        return self.own_steps[split] or self.own_steps["train"] or self.own_steps["val"]

    @cached_property
    def agreement(self) -> Agreement | None:
        if len(self.labelled) < 2:
            return None
        return measure_agreement(self.rows, {name: self.step(name) for name in self.rows})
