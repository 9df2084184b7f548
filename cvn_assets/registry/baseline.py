"""The locked baseline: the recipe that `cvn train` uses, why it was adopted, and what came before it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import model_validator

from cvn_assets.errors import LockRefusedError, SettingsError
from cvn_assets.evaluation.results import Outcome
from cvn_assets.events import log_event
from cvn_assets.files import write_atomically
from cvn_assets.registry import BASELINE_FILE
from cvn_assets.registry.adoption import Adoption, evidence_of, has_own_rows, parts_of
from cvn_assets.settings.base import Section
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe

FORMAT_VERSION = 2


class _BaselineFile(Section):
    format: int
    current: Adoption | None
    history: list[Adoption]
    """Earlier adoptions, oldest first."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_format(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("format", FORMAT_VERSION) not in range(
            1, FORMAT_VERSION + 1
        ):
            raise ValueError(
                f"its format is {given['format']} and this release reads {FORMAT_VERSION}; upgrade cvn-assets"
            )
        return given


def baseline_path(home: Path) -> Path:
    return home.expanduser() / BASELINE_FILE


def adoption_in_force(home: Path) -> Adoption | None:
    return _read(home).current


def adoptions(home: Path) -> list[Adoption]:
    """The one in force, and all that a rollback could restore."""
    stored = _read(home)
    return [*stored.history, *filter(None, [stored.current])]


def named_recipe(settings: Settings, variant: str) -> Recipe:
    if variant not in settings.variant_names:
        raise SettingsError(
            f"the study has no variant {variant!r}; use one of {', '.join(settings.variant_names)}"
        )
    return settings.recipe_of(variant)


def lock_baseline(
    home: Path,
    outcome: Outcome,
    settings: Settings,
    *,
    fingerprint: str,
    source: str,
    synthetic: bool,
    force: bool = False,
    variant: str | None = None,
) -> Adoption:
    """Adopt `variant`, by default the best one. Adopting again what is already locked changes nothing."""
    name = variant or (outcome.best or outcome.baseline).variant
    recipe = named_recipe(settings, name)
    judged = None if name == settings.gate.baseline else outcome.variant(name)
    earned = judged is not None and judged.verdict == "LOCK"
    if not (earned or force):
        why = f"is {judged.verdict}, not LOCK ({'; '.join(judged.reasons)})" if judged else "is the baseline"
        raise LockRefusedError(f"nothing was locked: {name} {why}; --force adopts it anyway")
    evidence = evidence_of(outcome.model_dump(mode="json"), name)
    adoption = Adoption(
        variant=name,
        **parts_of(recipe),
        has_own_rows=has_own_rows(recipe, settings),
        locked_at=datetime.now(UTC).replace(microsecond=0),
        forced=not earned,
        synthetic=synthetic,
        evidence={"fingerprint": fingerprint, "source": source, **evidence},
    )
    with _exclusively(home) as stored:
        if stored.current and stored.current.model_copy(update={"locked_at": adoption.locked_at}) == adoption:
            return stored.current
        _write(home, adoption, [*stored.history, stored.current] if stored.current else [])
    log_event("baseline_locked", variant=name, forced=adoption.forced, fingerprint=fingerprint)
    return adoption


def rollback_baseline(home: Path) -> tuple[Adoption, Adoption | None]:
    """Undo the last adoption. Returns it, and the one now in force: None for the study's baseline."""
    nothing = LockRefusedError(f"nothing to roll back: no baseline is locked in {home}")
    if not baseline_path(home).exists():
        raise nothing
    with _exclusively(home) as stored:
        if stored.current is None:
            raise nothing
        restored = stored.history[-1] if stored.history else None
        _write(home, restored, stored.history[:-1])
    log_event("baseline_rolled_back", undone=stored.current.variant, restored=restored and restored.variant)
    return stored.current, restored


@contextmanager
def _exclusively(home: Path) -> Iterator[_BaselineFile]:
    from filelock import FileLock

    with FileLock(baseline_path(home).with_name(f".{BASELINE_FILE}.lock")):
        yield _read(home)


def _read(home: Path) -> _BaselineFile:
    path = baseline_path(home)
    try:
        given = json.loads(path.read_bytes())
    except FileNotFoundError:
        return _BaselineFile(format=FORMAT_VERSION, current=None, history=[])
    except ValueError as error:
        raise SettingsError(
            f"{path} is damaged ({error}); restore it, or delete it to use the study's baseline"
        ) from None
    return _BaselineFile.checked(given, str(path))


def _write(home: Path, current: Adoption | None, history: list[Adoption]) -> None:
    content = _BaselineFile(format=FORMAT_VERSION, current=current, history=history).model_dump_json(indent=2)
    write_atomically(baseline_path(home), f"{content}\n".encode())
