"""Branches of the graph: each distinct set of rows is captured and checked once, for all who share it."""

from typing import NamedTuple

from cvn_assets.settings.study import Settings


class Branch(NamedTuple):
    variant: str | None = None
    """The first variant that learns from these rows, unless they are the study's first set."""
    pooled: bool = False

    def name(self, kind: str) -> str:
        """Of its stage of that kind."""
        return "".join((self._prefix, kind, self._suffix))

    def kind_of(self, name: str) -> str:
        return name.removeprefix(self._prefix).removesuffix(self._suffix)

    @property
    def unpooled(self) -> "Branch":
        return Branch(self.variant)

    @property
    def folder(self) -> str:
        """Where its files are shown, within their partition's folder."""
        return f"rows/{self.variant}/" if self.variant else ""

    def __str__(self) -> str:
        return f"the {'pooled ' * self.pooled}rows" + (f" of {self.variant}" if self.variant else "")

    @property
    def _prefix(self) -> str:
        return "pooled_" * self.pooled

    @property
    def _suffix(self) -> str:
        return f"_{self.variant}" if self.variant else ""


def branches_of(settings: Settings) -> dict[str, Branch]:
    """The rows that each variant trains on."""
    named_after: dict[str, str | None] = {}
    branches = {}
    for variant in settings.variant_names:
        recipe = settings.recipe_of(variant)
        first = named_after.setdefault(recipe.rows.model_dump_json(), variant if named_after else None)
        branches[variant] = Branch(first, recipe.pooled)
    return branches
