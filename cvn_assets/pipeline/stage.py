"""What a stage is: a pure function, and the list of all that it may depend on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cvn_assets.pipeline.branches import Branch
from cvn_assets.pipeline.code_version import code_version
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Cell, Partition, Pool

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

Scope = Literal["study", "crypto", "pool", "cell"]


class Origin(NamedTuple):
    """What a stage takes from outside its own partition: a user's files, or the results of all cells."""

    key: object
    """Plain values that change whenever `value` does."""
    value: Any


@dataclass(frozen=True)
class Given:
    """The first argument of a stage's function. Its settings follow as keywords."""

    partition: Partition
    inputs: Mapping[str, Artefact]
    origin: Any

    @property
    def cell(self) -> Cell:
        assert isinstance(self.partition, Cell)
        return self.partition


@dataclass(frozen=True)
class Stage:
    name: str
    description: str
    scope: Scope
    function: Callable[..., Output]
    load: Callable[[Artefact], Any]
    """Makes the value that a downstream asset is given."""
    after: tuple[str, ...] = ()
    """The stages that must have passed. They are its parents in Dagster's graph."""
    reads: tuple[str, ...] = ()
    """The earlier stages whose files it is given."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    origin: Callable[["Study", Any], Origin | None] | None = None
    """It only looks. None means that something has to be made or observed first."""
    observe: Callable[["Study", Any], None] | None = None
    """Does the work that `origin` needs and may not do. It is called before the stage is made."""
    on_demand: bool = False
    """Cheap enough for a later stage to make it, where otherwise that stage would refuse to run."""
    templates: tuple[Path, ...] = ()
    branch: Branch = field(default_factory=Branch)
    """The rows that it captures or checks."""

    @property
    def kind(self) -> str:
        """Its name, whichever rows it is for."""
        return self.branch.kind_of(self.name)

    @property
    def code_version(self) -> str:
        return code_version(self.function, templates=self.templates)

    @cached_property
    def version(self) -> str:
        """Of its code and its settings."""
        return fingerprint(self.code_version, dict(self.settings))[:12]


def narrowed(partition: Partition, scope: Scope) -> Partition:
    """The partition of an earlier stage, of that scope, which this partition depends on."""
    if scope == "study":
        return None
    if isinstance(partition, Cell) and scope != "cell":
        return partition.crypto if scope == "crypto" else Pool(partition.fold)
    return partition
