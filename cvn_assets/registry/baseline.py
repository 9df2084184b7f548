"""The locked baseline: the loss that `cvn train` uses, why it was adopted, and what came before it."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import model_validator

from cvn_assets.errors import LockRefusedError, SettingsError
from cvn_assets.evaluation.results import HEADLINE, Outcome
from cvn_assets.events import log_event
from cvn_assets.files import write_atomically
from cvn_assets.registry import BASELINE_FILE
from cvn_assets.settings.base import Section
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import (
    BASELINE,
    BUILT_IN_VARIANTS,
    CalibrationMethod,
    Loss,
    Trees,
    Tuning,
)

FORMAT_VERSION = 1

_LOG_LOSS, _FOCAL = "binary:logistic", "focal"
_FUNCTION = "CVN_LOSS_FUNCTION"
_PARAMETERS = {"gamma": "CVN_FOCAL_GAMMA", "alpha": "CVN_FOCAL_ALPHA"}


class Adoption(Section):
    variant: str
    loss: Loss
    calibration: CalibrationMethod
    trees: Trees
    tuning: Tuning
    """Each cell tuned its own trees from `trees`, so what was judged is this search, not one result of it."""
    locked_at: datetime
    forced: bool
    synthetic: bool
    evidence: dict[str, Any]

    def __str__(self) -> str:
        tuned = f", tuning.trials {self.tuning.trials}" if self.tuning.trials else ""
        return f"{self.variant} ({self.loss.description}; calibration {self.calibration}{tuned})"


class _BaselineFile(Section):
    format: int
    current: Adoption | None
    history: list[Adoption]
    """Earlier adoptions, oldest first."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_format(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise ValueError(
                f"its format is {given['format']} and this release reads {FORMAT_VERSION}; upgrade cvn-assets"
            )
        return given


@dataclass(frozen=True)
class ChosenLoss:
    loss: Loss
    source: str
    locked: Adoption | None = None


def baseline_path(home: Path) -> Path:
    return home.expanduser() / BASELINE_FILE


def adoptions(home: Path) -> list[Adoption]:
    """The one in force, and all that a rollback could restore."""
    stored = _read(home)
    return [*stored.history, *filter(None, [stored.current])]


def resolve_loss(home: Path) -> ChosenLoss:
    """The `CVN_*` variables, over the home's locked baseline, over plain log loss."""
    if locked := _read(home).current:
        on_synthetic = ", on the synthetic market" if locked.synthetic else ""
        source = f"{baseline_path(home)} ({locked.variant}{on_synthetic})"
        chosen = ChosenLoss(locked.loss, source, locked)
    else:
        chosen = ChosenLoss(Loss(**BUILT_IN_VARIANTS[BASELINE]), "default")
    chosen = _overridden(chosen)
    log_event(
        "loss_resolved",
        loss=chosen.loss.function,
        gamma=chosen.loss.gamma,
        alpha=chosen.loss.alpha,
        source=chosen.source,
    )
    return chosen


def _overridden(chosen: ChosenLoss) -> ChosenLoss:
    given = {
        name: text for name in (_FUNCTION, *_PARAMETERS.values()) if (text := os.getenv(name, "").strip())
    }
    if not given:
        return chosen
    function = given.get(_FUNCTION, _FOCAL if chosen.loss.is_focal else _LOG_LOSS)
    if function not in (_LOG_LOSS, _FOCAL):
        raise SettingsError(f"{_FUNCTION} is {function!r}; use '{_LOG_LOSS}' or '{_FOCAL}'")
    loss = chosen.loss if chosen.loss.is_focal else Loss(**chosen.loss.model_dump(exclude=set(_PARAMETERS)))
    for key, name in _PARAMETERS.items():
        if name in given:
            loss = Loss.checked({**loss.model_dump(), key: given[name]}, name)

    if function == _LOG_LOSS:
        loss = Loss(**BUILT_IN_VARIANTS[BASELINE])
        if unused := [name for name in _PARAMETERS.values() if given.pop(name, None)]:
            advice = f"set {_FUNCTION}={_FOCAL} to use them"
            log_event("loss_variables_unused", level=logging.WARNING, names=",".join(unused), advice=advice)
        if not given:
            return chosen
    elif not loss.is_focal:
        raise SettingsError(
            f"{', '.join(given)}: focal loss at gamma 0 and alpha 0.5 is log loss; "
            f"set {_FUNCTION}={_LOG_LOSS}"
        )
    source = f"environment ({', '.join(given)})" + (f" over {chosen.source}" if chosen.locked else "")
    return replace(chosen, loss=loss, source=source)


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
    if name not in settings.variant_names:
        raise SettingsError(
            f"the study has no variant {name!r}; use one of {', '.join(settings.variant_names)}"
        )
    judged = None if name == BASELINE else outcome.variant(name)
    earned = judged is not None and judged.verdict == "LOCK"
    if not (earned or force):
        why = f"is {judged.verdict}, not LOCK ({'; '.join(judged.reasons)})" if judged else "is the baseline"
        raise LockRefusedError(f"nothing was locked: {name} {why}; --force adopts it anyway")
    adoption = Adoption(
        variant=name,
        loss=settings.variants[name].loss,
        calibration=settings.calibration.method,
        trees=settings.trees_of(name),
        tuning=settings.tuning,
        locked_at=datetime.now(UTC).replace(microsecond=0),
        forced=not earned,
        synthetic=synthetic,
        evidence={
            "fingerprint": fingerprint,
            "source": source,
            "cells": len(outcome.cells),
            **outcome.model_dump(mode="json", include={*HEADLINE, "baseline", "missing"}),
            "variant": judged.model_dump(mode="json") if judged else None,
        },
    )
    with _exclusively(home) as stored:
        if stored.current and stored.current.model_copy(update={"locked_at": adoption.locked_at}) == adoption:
            return stored.current
        _write(home, adoption, [*stored.history, stored.current] if stored.current else [])
    log_event("baseline_locked", variant=name, forced=adoption.forced, fingerprint=fingerprint)
    return adoption


def rollback_baseline(home: Path) -> tuple[Adoption, Adoption | None]:
    """Undo the last adoption. Returns it, and the one now in force: None for plain log loss."""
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
            f"{path} is damaged ({error}); restore it, or delete it to use log loss"
        ) from None
    return _BaselineFile.checked(given, str(path))


def _write(home: Path, current: Adoption | None, history: list[Adoption]) -> None:
    content = _BaselineFile(format=FORMAT_VERSION, current=current, history=history).model_dump_json(indent=2)
    write_atomically(baseline_path(home), f"{content}\n".encode())
