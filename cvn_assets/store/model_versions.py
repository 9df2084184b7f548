"""Each crypto's model versions, as a numbered log in which nothing is ever rewritten.

The last entry names the current version. An entry appears whole or not at all, and only after its model file,
so neither a reader nor a kill can meet half a change.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import AwareDatetime, BaseModel, ValidationError

from cvn_assets.errors import InputError, LockRefusedError
from cvn_assets.files import keep_copy
from cvn_assets.settings.limits import Trading
from cvn_assets.settings.training import Recipe
from cvn_assets.store.fingerprints import digest
from cvn_assets.store.home import Home, crypto_of, key_of
from cvn_assets.store.locks import locked

LOG_FORMAT = 1
_ENTRY = f"{'[0-9]' * 6}.json"
Action = Literal["refit", "rollback"]


class CheckOutcome(BaseModel):
    status: Literal["PASS", "FAIL", "SKIPPED"]
    message: str


class Refit(BaseModel):
    """How a model was made, and on what evidence."""

    made_from: str
    """The fingerprint of its rows, recipe and code."""
    variant: str
    recipe: Recipe
    trading: Trading = Trading()
    """The costs at which its `theta_trade` was chosen."""
    bar_seconds: int
    trained_from: AwareDatetime
    trained_until: AwareDatetime
    """The time of the last val row."""
    candles_until: AwareDatetime
    """The close of the newest candle that it has seen, through features or labels."""
    study: str | None = None
    evidence: dict[str, Any] | None = None
    """What that study said of the recipe."""
    checks: dict[str, CheckOutcome] = {}
    """What F1 to F6 found on its fold."""
    suspected_columns: list[str] = []
    """Those that may leak, in any of the rows that it learnt from."""
    trusted_columns: list[str] = []
    """Those that would be suspected, had the user not vouched for them."""
    synthetic: bool = False
    pooled_with: list[str] = []
    """The other cryptos whose rows it learnt from."""
    notes: list[str] = []
    health: dict[str, Any] | None = None
    """What its health is judged against."""


class ModelVersion(Refit):
    crypto: str
    number: int
    previous: int | None
    """The version that it replaced."""
    model_digest: str


class _Stamp(BaseModel):
    format: int = LOG_FORMAT


class Entry(_Stamp):
    action: Action
    at: AwareDatetime
    version: ModelVersion
    """The one that is current from then on."""


class LookAhead(BaseModel):
    """A refit's finding that the rows of a recipe see later bars."""

    recipe: Recipe
    candles_until: AwareDatetime
    """The close of the newest candle that the finding rests on."""


class RefitFault(_Stamp):
    """Why the last refit kept the old model."""

    state: Literal["blocked", "failed"]
    reason: str
    checks: dict[str, CheckOutcome]
    at: AwareDatetime
    look_ahead: LookAhead | None
    """In the current model's own rows. It outlasts later faults of other kinds."""


_Record = TypeVar("_Record", bound=_Stamp)


@dataclass(frozen=True)
class ModelLog:
    home: Home
    crypto: str

    def current(self) -> ModelVersion | None:
        return next(self.lineage(), None)

    def lineage(self) -> Iterator[ModelVersion]:
        """The current version, the one that it replaced, and so on. None of them was rolled back."""
        later = None
        for entry in self.entries():
            if later is None or entry.version.number == later.previous:
                yield (later := entry.version)

    def versions(self) -> list[ModelVersion]:
        """Every one, newest first."""
        return list(self._made())

    def rolled_back(self) -> list[ModelVersion]:
        """Those that were made after the current one."""
        current = self.current()
        return (
            list(takewhile(lambda version: version.number > current.number, self._made())) if current else []
        )

    def entries(self) -> Iterator[Entry]:
        """Newest first. A damaged one is an error, as skipping it could bring back a rejected model."""
        paths = sorted(self._entry_paths(), reverse=True)
        return (self._parse(Entry, path, self.home.mirror.read(path) or b"") for path in paths)

    def last_fault(self) -> RefitFault | None:
        """Of the last refit, wherever it was started. None once a later one has succeeded."""
        content = self.home.mirror.read(self._fault_path)
        return None if content is None else self._parse(RefitFault, self._fault_path, content)

    def keep_fault(self, fault: RefitFault) -> None:
        self.home.mirror.write(self._fault_path, fault.model_dump_json(indent=1).encode())

    def clear_fault(self) -> None:
        self.home.mirror.delete(self._fault_path)

    def promote(self, refit: Refit, model: bytes) -> ModelVersion:
        """Keep a new model, and make it the current one."""
        with locked(self.home, self._lock):
            current = self.current()
            newest = next(self._made(), current)
            version = ModelVersion(
                **dict(refit),
                crypto=self.crypto,
                number=newest.number + 1 if newest else 1,
                previous=current.number if current else None,
                model_digest=digest(model),
            )
            self.home.mirror.write(self.model_path(version), model)
            self._append("refit", version)
        return version

    def roll_back(self) -> tuple[ModelVersion, ModelVersion]:
        """Returns the version that was current, and the one that now is. A damaged one is passed over."""
        with locked(self.home, self._lock):
            lineage = self.lineage()
            if (undone := next(lineage, None)) is None:
                raise LockRefusedError(f"{self.crypto} has no model to roll back; `cvn refit` makes one")
            if (restored := next(filter(self.is_whole, lineage), None)) is None:
                lack = "no model" if undone.previous is None else "only missing or damaged models"
                raise LockRefusedError(
                    f"{self.crypto} has {lack} before version {undone.number}, its current one"
                )
            self._append("rollback", restored)
        return undone, restored

    def model_path(self, version: ModelVersion) -> Path:
        return self._folder / f"{key_of(version.model_digest)}.cvn"

    def read_model(self, version: ModelVersion) -> bytes:
        path = self.model_path(version)
        for place in dict.fromkeys([self.home.local, self.home]):
            if (content := place.mirror.read(path)) and digest(content) == version.model_digest:
                return content
        raise InputError(
            f"{self.home.mirror.place(path)} is missing or damaged; `cvn refit` makes a new model"
        )

    def is_whole(self, version: ModelVersion) -> bool:
        try:
            return bool(self.read_model(version))
        except InputError:
            return False

    def send(self) -> None:
        """Give the bucket the folder's own versions. Where the logs disagree, the bucket's holds."""
        local, mirror = replace(self, home=self.home.local), self.home.mirror
        with locked(self.home, self._lock):
            models, held = (place.mirror.sizes(self._folder, "*.cvn") for place in (local.home, self.home))
            for path in models.keys() - held.keys():
                mirror.write(path, path.read_bytes())
            shared = {path: mirror.peek(path) for path in sorted(local._entry_paths())}
            lacking = [path for path, content in shared.items() if content != path.read_bytes()]
            if any(shared[path] is not None for path in lacking):
                # Newest first, so that the logs still disagree after an interruption.
                for path in reversed(lacking):
                    keep_copy(path)
                    path.unlink()
            else:
                for path in lacking:
                    mirror.write(path, path.read_bytes(), must_be_new=True)
                # It speaks of the folder's newest version, which the bucket has only now.
                if lacking and (fault := local.home.mirror.read(self._fault_path)):
                    mirror.write(self._fault_path, fault)

    def _made(self) -> Iterator[ModelVersion]:
        return (entry.version for entry in self.entries() if entry.action == "refit")

    def _append(self, action: Action, version: ModelVersion) -> None:
        number = max((int(path.stem) for path in self._entry_paths()), default=0) + 1
        content = Entry(action=action, at=datetime.now(UTC), version=version).model_dump_json(indent=1)
        self.home.mirror.write(self._folder / f"{number:06}.json", content.encode(), must_be_new=True)

    def _parse(self, kind: type[_Record], path: Path, content: bytes) -> _Record:
        place = self.home.mirror.place(path)
        try:
            if _Stamp.model_validate_json(content).format > LOG_FORMAT:
                raise InputError(f"{place} was written by a newer release of cvn; upgrade to open it")
            return kind.model_validate_json(content)
        except ValidationError:
            raise InputError(f"{place} is damaged; restore it, or delete it to forget that change") from None

    def _entry_paths(self) -> list[Path]:
        return list(self.home.mirror.sizes(self._folder, _ENTRY))

    @property
    def _folder(self) -> Path:
        return _models_folder(self.home) / key_of(self.crypto)

    @property
    def _fault_path(self) -> Path:
        return self._folder / "last-fault.json"

    @property
    def _lock(self) -> str:
        return f"model-{key_of(self.crypto)}"


def sole_refit(home: Home) -> AbstractContextManager[None]:
    """Refits take turns, so that a slow one cannot promote a model of older candles after a later one."""
    return locked(home, "refit")


def cryptos_with_models(home: Home) -> list[str]:
    entries = home.mirror.sizes(_models_folder(home), f"*/{_ENTRY}")
    return sorted({crypto_of(path.parent.name) for path in entries})


def current_versions(home: Home, cryptos: Iterable[str]) -> Iterator[ModelVersion]:
    """Of those that have a model, and a log that can be read."""
    for crypto in cryptos:
        with suppress(InputError):
            yield from filter(None, [ModelLog(home, crypto).current()])


def _models_folder(home: Home) -> Path:
    return home.store.root / "models"
