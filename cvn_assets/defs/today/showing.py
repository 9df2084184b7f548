"""What the UI shows of a crypto's model, health and signal, and the results of their checks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import pandas as pd

from cvn_assets.defs.metadata.presentation import table
from cvn_assets.defs.today.board import Finding, Refusal
from cvn_assets.defs.today.looking import Look
from cvn_assets.defs.today.names import FRESH, HEALTHY, REFITTED, SCORED, WHOLE
from cvn_assets.errors import CvnError, InputError, StorageError
from cvn_assets.live.candle_check import newest_gap
from cvn_assets.live.health import health_of, later_record
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.judgement import Studies
from cvn_assets.live.signals import find_signals
from cvn_assets.market.quality import bar_step
from cvn_assets.models.model import Model
from cvn_assets.pipeline.relocating import at_present_paths
from cvn_assets.store.model_versions import CheckOutcome, ModelLog, ModelVersion

_MOST_VERSIONS = 15
_MEND_CANDLES = "Bring the crypto's candles up to date and whole, or if it is delisted, use data.exclude."
_MEND_HEALTH = (
    "Its signals say not to trade until it recovers. Look for a fault in the data, or study other features"
    " or another label: a model with the same ones inherits the evidence of lost skill."
)
_MEND_REFIT = "Mend the cause, and run `cvn refit` or materialise current_model."


class Result(NamedTuple):
    passed: bool | None
    """None shows as no result, yet ends an earlier failure."""
    text: str
    next_step: str = ""


@dataclass(frozen=True)
class Shown:
    metadata: dict[str, Any]
    results: dict[str, Result] = field(default_factory=dict)
    """By check. One that is left out could not be made, so its last failure stands."""

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results.values() if result.passed is False]


class Present(NamedTuple):
    health: Shown
    signal: Shown
    next_close: datetime | None = None


NO_MODEL = Shown({"note": "This crypto has no model yet, so there is nothing to show. A refit makes one."})


def show_model(log: ModelLog, refusal: Refusal | None, note: str | None) -> Shown:
    """`note` is why a refit has just left things as they were, through no fault."""
    try:
        version, versions = log.current(), log.versions()
    except InputError as error:
        return Shown({}, {REFITTED: Result(False, str(error))})
    noted = {"note": note} if note else {}
    if refusal:
        stays = f"Version {version.number} stays current." if version else "The crypto has no model."
        results = dict(_forensic_results(refusal.checks))
        if not Shown({}, results).failures:
            results[REFITTED] = Result(False, f"The refit failed: {refusal.reason}", _MEND_REFIT)
        return Shown({"model": stays}, results)
    if version is None:
        return Shown(noted or NO_MODEL.metadata)
    made = Result(True, f"Version {version.number} is current.")
    metadata = {**_describe(version), **noted, "path": str(log.model_path(version))}
    rows = [_describe(one) | {"current": one.number == version.number} for one in versions[:_MOST_VERSIONS]]
    columns = ("version", "current", "variant", "trained_until")
    metadata["versions"] = table([{name: row[name] for name in columns} for row in rows])
    return Shown(metadata, {**dict(_forensic_results(version.checks)), REFITTED: made})


def show_present(inputs: LiveInputs, look: Look, log: ModelLog, is_fed: bool) -> Present:
    """Of a crypto that has a model. Its candles can be stale only if it `is_fed` with new ones."""
    crypto = log.crypto
    try:
        candles = inputs.candles(crypto)
    except StorageError:
        raise
    except (CvnError, OSError) as error:
        return unreadable(str(error))
    opens = pd.DatetimeIndex(candles.index)
    next_close = (opens[-1] + 2 * bar_step(opens)).to_pydatetime()
    (signal,) = find_signals(inputs, [crypto], None)
    try:
        version = log.current()
    except InputError:
        version = None  # The signal's reason names the damage.

    end = _spelt(opens[-1] + bar_step(opens))
    gap = newest_gap(candles, version.recipe.features if version else None)
    results = {WHOLE: Result(not gap, _sentence(gap or "the features read no gap"), _MEND_CANDLES)}
    # The synthetic market ends where it ends.
    if not inputs.source.is_synthetic:
        is_overdue = next_close <= look.delivery
        state = "are stale: they" if is_overdue else "are not overdue: they"
        results[FRESH] = Result(not is_overdue, f"The candles {state} end at {end}.", _MEND_CANDLES)
        if is_overdue and not is_fed:
            results[FRESH] = Result(None, f"The candles are historic: they end at {end}.")
    metadata: dict[str, Any] = {"trade": signal.trade, "reason": signal.reason, "bar": _spelt(opens[-1])}
    if version is None or signal.probability is None:
        if not gap:
            results[SCORED] = Result(False, _sentence(f"the last bar has no probability: {signal.reason}"))
        return Present(_unjudged("the last bar cannot be scored"), Shown(metadata, results), next_close)

    results[SCORED] = Result(True, f"The bar that closed at {end} has a probability.")
    metadata |= {
        "valid_until": _spelt(next_close),
        "probability": signal.probability,
        "theta_trade": signal.theta_trade,
        "take_profit": signal.take_profit,
        "stop_loss": signal.stop_loss,
        "hold_until": signal.hold_until and _spelt(signal.hold_until),
        "trained_until": signal.trained_until and _spelt(signal.trained_until),
        "health": signal.health,
    }
    return Present(_show_health(inputs, log, version, end), Shown(metadata, results), next_close)


def unreadable(why: str) -> Present:
    whole = Result(False, _sentence(f"the candles cannot be read: {why}"))
    return Present(_unjudged("the candles cannot be read"), Shown({"trade": False}, {WHOLE: whole}))


def with_standing_failure(health: Shown, failure: Finding | None) -> Shown:
    """A failing model does not recover because it can no longer be judged."""
    if health.results or not failure:
        return health
    return Shown(health.metadata, {HEALTHY: Result(False, failure.text, failure.next_step)})


def _show_health(inputs: LiveInputs, log: ModelLog, version: ModelVersion, end: str) -> Shown:
    features = inputs.features(log.crypto, at_present_paths(version.recipe, inputs.home, inputs.settings))
    model = Model.from_bytes(log.read_model(version))
    record = later_record(inputs, version, Studies(inputs.home).latest())
    health = health_of(version, model, inputs.candles(log.crypto), features, record)
    passed = {"ok": True, "failing": False, "unknown": None}[health.status]
    text = _sentence(f"the health of version {version.number} is {health.status}: {health.reason}")
    metadata = {"status": health.status, "reason": health.reason, "version": version.number, "as_of": end}
    return Shown(metadata | health.figures, {HEALTHY: Result(passed, text, _MEND_HEALTH)})


def _unjudged(why: str) -> Shown:
    return Shown({"status": "unknown", "reason": why})


def _forensic_results(checks: dict[str, CheckOutcome]) -> Iterator[tuple[str, Result]]:
    for label, check in checks.items():
        if check.status != "SKIPPED":
            advice = f"The refit made no model. {_MEND_REFIT}"
            yield label, Result(check.status == "PASS", check.message, advice)


def _describe(version: ModelVersion) -> dict[str, Any]:
    remarks = {
        "suspected_columns": ", ".join(version.suspected_columns),
        "pooled_with": ", ".join(version.pooled_with),
        "notes": " ".join(version.notes),
    }
    return {
        "version": version.number,
        "variant": version.variant,
        "trained_from": _spelt(version.trained_from),
        "trained_until": _spelt(version.trained_until),
        "study": version.study or "No study had judged its recipe.",
        **{name: text for name, text in remarks.items() if text},
    }


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def _spelt(time: datetime) -> str:
    return f"{time:%F %R} UTC"
