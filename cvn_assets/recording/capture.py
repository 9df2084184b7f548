"""`capture`: record what LightGBM or XGBoost is really given, without changing the training."""

import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from cvn_assets.dataset.fold import Fold, Trial
from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.recording.capture_fit import Outcome, RecordedFit
from cvn_assets.recording.capture_precision import with_float64_features
from cvn_assets.recording.fold_output import fold_path, write_fold_output


class CaptureWarning(UserWarning):
    """A `capture` block recorded less than all of its fits."""


@dataclass(eq=False)
class Recording:
    """What a `capture` block has seen so far."""

    path: Path
    fold: Fold | None = None
    trials: list[Trial] = field(default_factory=list)
    fits_on_other_data: int = 0
    unreadable: list[str] = field(default_factory=list)
    thread: int = field(default_factory=threading.get_ident)

    def add(self, fit: RecordedFit) -> bool:
        """Keep the first fold that has val rows, and the trials that ran on it. False for other data."""
        if self.fold is None or (len(fit.fold.val) and not len(self.fold.val)):
            self.fits_on_other_data += len(self.trials)
            self.fold, self.trials = fit.fold, []
        elif not _same(self.fold, fit.fold, "label", "features"):
            self.fits_on_other_data += 1
            return False
        if fit.trial.library == "lightgbm" and all(trial.library != "lightgbm" for trial in self.trials):
            self.fold = with_float64_features(self.fold, fit.parts)
        lacking = () if _same(self.fold, fit.fold, "weight") else ("row weights of its own",)
        self.trials.append(replace(fit.trial, unrecorded=(*fit.trial.unrecorded, *lacking)))
        return True

    def shortfalls(self) -> list[str]:
        found = [f"A fit could not be recorded: {reason}." for reason in dict.fromkeys(self.unreadable)]
        if self.fits_on_other_data:
            total = self.fits_on_other_data + len(self.trials)
            found.append(
                f"{self.fits_on_other_data} of {total} fits in the block used other rows, columns or "
                "labels, and are left out. Give each fold a capture block of its own."
            )
        if self.fold is not None and not len(self.fold.val):
            found.append("No fit had a validation set, so cut one with `cvn diagnose --val-fraction 0.3`.")
        return found


_lock = threading.RLock()
_recordings: list[Recording] = []
_hooks = ExitStack()


@contextmanager
def capture(path: Path | str) -> Iterator[Recording]:
    """Save the rows and parameters of the LightGBM or XGBoost training inside the block as a fold.

    The file is written when the block ends, even by an exception. Many fits on the same rows give one fold
    and one trial each. Whatever could not be recorded is reported as a `CaptureWarning`.

    Args:
        path: The parquet file to write. A file there is replaced only if it is an earlier fold that nobody
            has edited.

    Raises:
        InputError: Another file is at `path`. This is raised before the block runs.

    Example:
        >>> with capture("fold.parquet"):
        ...     model.fit(X_train, y_train, eval_set=[(X_val, y_val)])
    """
    recording = Recording(fold_path(path))
    recording.path.parent.mkdir(parents=True, exist_ok=True)
    _start(recording)
    try:
        yield recording
    finally:
        _stop(recording)
        problems = _save(recording)
    # Not while an exception is on its way out: where warnings are errors, this would take its place.
    if problems:
        warnings.warn(" ".join(problems), CaptureWarning, stacklevel=3)


def _start(recording: Recording) -> None:
    from cvn_assets.recording.capture_lightgbm import watching_lightgbm
    from cvn_assets.recording.capture_xgboost import watching_xgboost

    with _lock:
        if not _recordings:
            with ExitStack() as installing:
                installing.enter_context(watching_lightgbm(_watch))
                installing.enter_context(watching_xgboost(_watch))
                _hooks.push(installing.pop_all())
        _recordings.append(recording)


def _stop(recording: Recording) -> None:
    with _lock:
        _recordings.remove(recording)
        if not _recordings:
            _hooks.close()


def _watch(describe: Callable[[], RecordedFit], train: Callable[[], Any], outcome: Outcome) -> Any:
    with _lock:
        # A thread with a block of its own reports to that alone. Optuna's threads have none.
        listeners = [r for r in _recordings if r.thread == threading.get_ident()] or list(_recordings)
        try:
            fit = describe()
        # Whatever goes wrong in reading, the user's training must go ahead.
        except Exception as error:
            for recording in listeners:
                recording.unreadable.append(str(error) or type(error).__name__)
            places = []
        else:
            places = [(r.trials, len(r.trials) - 1) for r in listeners if r.add(fit)]
            del fit
    model = train()
    for trials, position in places:
        if trials[position].patience:
            trials[position] = outcome(trials[position], model)
    return model


def _same(fold: Fold, other: Fold, *columns: str) -> bool:
    def equal(left: Any, right: Any) -> bool:
        if left is None or right is None:
            return left is right
        # Comparing bits takes one pass, NaN or not, and a search does it for every trial.
        bits = f"u{left.itemsize}"
        return np.array_equal(left.view(bits), right.view(bits)) or np.array_equal(
            left, right, equal_nan=True
        )

    return all(
        equal(getattr(fold.splits[split], column), getattr(other.splits[split], column))
        for split in ("train", "val")
        for column in columns
    )


def _save(recording: Recording) -> list[str]:
    """Write the fold, and return what the user should know."""
    problems = recording.shortfalls()
    if recording.fold is None:
        log_event("capture_empty", path=recording.path)
        unseen = (
            "No LightGBM or XGBoost training was seen in the block. Fits in other processes are out of "
            "its sight: set n_jobs=1 on the search, or use save_fold."
        )
        outcome = "is left from before" if recording.path.exists() else "was not written"
        return [*(problems or [unseen]), f"{recording.path.name} {outcome}."]
    fold = replace(recording.fold, trials=tuple(recording.trials), notes=(*recording.fold.notes, *problems))
    try:
        path = _write(fold, recording.path)
    except OSError as error:
        log_event("capture_not_saved", path=recording.path, error=error)
        return [*problems, f"{recording.path} could not be written: {error}."]
    if path != recording.path:
        problems.append(
            f"Another file was put at {recording.path} while the block ran. It is left alone, and the fold "
            f"is in {path.name} beside it."
        )
    log_event(
        "capture_saved",
        path=path,
        train_rows=len(fold.train),
        val_rows=len(fold.val),
        features=len(fold.feature_names),
        trials=len(fold.trials),
    )
    return problems


def _write(fold: Fold, path: Path) -> Path:
    """If the name was taken during training, neither that file nor the hours of training are lost."""
    try:
        write_fold_output(fold, path)
    except InputError:
        path = path.with_stem(f"{path.stem}-{uuid.uuid4().hex[:8]}")
        write_fold_output(fold, path)
    return path
