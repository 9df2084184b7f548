"""A study: settings over a home. It says where each stage stands, and makes the stages that are due."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

from cvn_assets.errors import CvnError, InputError, NotClearedError, StaleError, StorageError
from cvn_assets.pipeline.calendar import known_coverage
from cvn_assets.pipeline.names import FOLD, VERDICT
from cvn_assets.pipeline.placement import refuse_overlap
from cvn_assets.pipeline.sources import Source, source_of
from cvn_assets.pipeline.stage import Given, Origin, Scope, Stage, narrowed
from cvn_assets.pipeline.stages import stages_of
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefacts import Artefact, Failure
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Cell, Home, Partition, Pool
from cvn_assets.store.stored_settings import StoredSettings

_NOT_EVALUATED = "not evaluated with the present data and settings"


@dataclass(frozen=True)
class Status:
    """Where one stage stands for one partition. One that waits for an earlier stage has that one's status."""

    state: Literal["done", "blocked", "failed", "due"]
    stage: str
    """The stage that the state is about: this one, or the earlier one that holds it up."""
    reason: str | None = None
    artefact: Artefact | None = None
    failure: Failure | None = None


class Made(NamedTuple):
    artefact: Artefact
    reused: bool


class Study:
    """Each instance looks at the files and the store once. Use `refreshed` to see others' work."""

    def __init__(self, home: Home, settings: Settings | None = None) -> None:
        self.home = home
        self.settings = settings or StoredSettings.read(home).settings
        self.stages = stages_of(self.settings)
        self.observed: dict[str, object] = {}
        """What origins have worked out for this study, to be shared by its cells."""
        self._statuses: dict[tuple[str, Partition], Status] = {}

    @cached_property
    def source(self) -> Source:
        refuse_overlap(self.home, self.settings)
        return source_of(self.settings, partial(known_coverage, self))

    def refreshed(self) -> "Study":
        """The same settings over a new look at the files and the store."""
        return Study(self.home, self.settings)

    def stages_in(self, scope: Scope) -> list[Stage]:
        return [stage for stage in self.stages.values() if stage.scope == scope]

    def stages_named(self, names: Iterable[str]) -> list[Stage]:
        return [self.stages[name] for name in names if name in self.stages]

    def partitions(self, scope: Scope) -> Sequence[Partition]:
        if scope == "pool":
            return sorted({Pool(cell.fold) for cell in self.source.cells})
        return [None] if scope == "study" else self.source.cryptos if scope == "crypto" else self.source.cells

    def has(self, partition: Partition) -> bool:
        return bool(self.cells_of(partition)) if isinstance(partition, Pool) else self.source.has(partition)

    def cells_of(self, pool: Pool) -> list[Cell]:
        return [cell for cell in self.source.cells if cell.fold == pool.fold]

    @property
    def captures(self) -> list[Stage]:
        """The stages that make a cell's rows: one for each distinct set of features and label."""
        return [stage for stage in self.stages_in("cell") if stage.kind == FOLD]

    @property
    def roll_up(self) -> list[Stage]:
        """The stages of the whole study that follow the cells."""
        return [stage for stage in self.stages_in("study") if stage.after]

    def following(self, name: str) -> set[str]:
        """The stages that wait for this one, directly or through others."""
        later = {name}
        for stage in self.stages.values():
            if later.intersection(stage.after):
                later.add(stage.name)
        return later - {name}

    @cached_property
    def after_forensics(self) -> set[str]:
        """The stages that wait for a cell's verdict."""
        verdicts = [stage.name for stage in self.stages_in("cell") if stage.kind == VERDICT]
        return set().union(*map(self.following, verdicts))

    def status(self, name: str, partition: Partition = None) -> Status:
        """Computes and writes nothing."""
        if (name, partition) not in self._statuses:
            self._statuses[name, partition] = self._look(self._stage(name), partition)
        return self._statuses[name, partition]

    def find(self, name: str, partition: Partition = None) -> Artefact | None:
        """The stage's own artefact for today's data, settings and code, even if it blocks what follows."""
        status = self.status(name, partition)
        return status.artefact if status.stage == name else None

    def require(self, name: str, partition: Partition = None) -> Artefact:
        if artefact := self.find(name, partition):
            return artefact
        of = f" of {partition}" if partition else ""
        raise StaleError(f"there is no current {name}{of}: {self.status(name, partition).reason}")

    def make(self, name: str, partition: Partition = None) -> Made:
        """Run the stage, unless its artefact is stored already.

        A blocking check stops only its own run, so this is where every run is held to the earlier stages.
        """
        stage = self._stage(name)
        if stage.observe:
            stage.observe(self, partition)
        for earlier, part in self._parents(stage, partition):
            if earlier.on_demand and not self.find(earlier.name, part):
                self.make(earlier.name, part)
            if (status := self.status(earlier.name, part)).state != "done":
                raise NotClearedError(_refusal(stage, partition, status))
        made_from, given = self._fingerprint(stage, partition)
        if made_from is None:
            raise StaleError(f"the inputs of {name} changed while it was starting; run it again")
        found = self.find(name, partition) if stage.origin is None else self.home.store.find(made_from)
        self._statuses = {key: status for key, status in self._statuses.items() if status.state == "done"}
        artefact = found or self._compute(stage, made_from, given)
        self.assume(name, partition, artefact)
        return Made(artefact, reused=found is not None)

    def attempt(self, name: str, partition: Partition) -> None:
        """Make the stage if it can be made. A fault on the way is in the store, and so in its status."""
        try:
            self.make(name, partition)
        except StorageError:
            raise
        except CvnError:
            if self.status(name, partition).state == "due":
                raise

    def assume(self, name: str, partition: Partition, artefact: Artefact) -> None:
        """Take this for the stage's artefact, for as long as this instance lives."""
        self._statuses[name, partition] = _status_of(name, artefact)

    def _compute(self, stage: Stage, made_from: str, given: Given) -> Artefact:
        self.source.require_read(given.partition)
        try:
            return self.home.store.put(made_from, stage.function(given, **stage.settings))
        except StorageError:
            raise  # An outage says nothing of the cell.
        except Exception as error:
            message = str(error) if isinstance(error, CvnError) else f"{type(error).__name__}: {error}"
            # Kept for the report. The disk may be full, and the first error is the one to show.
            with suppress(OSError):
                self.home.store.put_failure(
                    made_from, Failure(message=message, is_bad_input=isinstance(error, InputError))
                )
            raise

    def _look(self, stage: Stage, partition: Partition) -> Status:
        for earlier, part in self._parents(stage, partition):
            if (status := self.status(earlier.name, part)).state != "done":
                return status
        try:
            made_from, _ = self._fingerprint(stage, partition)
        except (InputError, OSError) as error:
            return Status("due", stage.name, f"cannot be made: {error}")
        if made_from and (artefact := self.home.store.find(made_from)):
            return _status_of(stage.name, artefact)
        if made_from and (failure := self.home.store.find_failure(made_from)):
            return Status("failed", stage.name, f"failed: {stage.name}: {failure.message}", failure=failure)
        return Status("due", stage.name, _NOT_EVALUATED)

    def _fingerprint(self, stage: Stage, partition: Partition) -> tuple[str | None, Given]:
        """Of the stage's code, settings, inputs and origin. None while the origin is unknown."""
        origin = stage.origin(self, partition) if stage.origin else Origin(None, None)
        inputs = {
            name: self.require(name, narrowed(partition, self.stages[name].scope)) for name in stage.reads
        }
        given = Given(partition, inputs, origin and origin.value)
        digests = [artefact.digest for artefact in inputs.values()]
        return origin and fingerprint(stage.kind, stage.version, partition, digests, origin.key), given

    def _parents(self, stage: Stage, partition: Partition) -> Iterator[tuple[Stage, Partition]]:
        """A stage that gathers cells does not wait for them: it goes on without those that are missing."""
        for earlier in map(self.stages.__getitem__, stage.after):
            if stage.scope == "cell" or earlier.scope != "cell":
                yield earlier, narrowed(partition, earlier.scope)

    def _stage(self, name: str) -> Stage:
        if name not in self.stages:
            raise StaleError(f"{name} is no longer part of the study; reload the definitions")
        return self.stages[name]


def _status_of(name: str, artefact: Artefact) -> Status:
    return Status("blocked" if artefact.blocks else "done", name, artefact.blocks, artefact)


def _refusal(stage: Stage, partition: Partition, status: Status) -> str:
    subject = f"{stage.name} of {partition}" if partition else stage.name
    if status.reason == _NOT_EVALUATED:
        return f"{subject} needs {status.stage} for the present data and settings; materialise that first"
    return f"{subject} cannot run, as {status.stage} stopped it: {status.reason}"
