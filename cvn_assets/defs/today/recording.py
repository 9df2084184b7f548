"""Putting the present state of today's model in Dagster, for any number of cryptos in one run."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from cvn_assets.defs import asset_index
from cvn_assets.defs.metadata.forensics import NEXT_STEP
from cvn_assets.defs.metadata.presentation import CAUSE
from cvn_assets.defs.partitions import CRYPTOS
from cvn_assets.defs.today.board import Board, Finding, Refusal, Seen, changing_board
from cvn_assets.defs.today.changes import due_cryptos, forget_left
from cvn_assets.defs.today.looking import Look
from cvn_assets.defs.today.names import ASSETS, HEALTH, MODEL, SIGNALS
from cvn_assets.defs.today.showing import (
    NO_MODEL,
    Present,
    Shown,
    show_model,
    show_present,
    unreadable,
    with_standing_failure,
)
from cvn_assets.errors import InputError
from cvn_assets.live.refit import RefitOutcome
from cvn_assets.live.signals import open_inputs
from cvn_assets.store.fingerprints import fingerprint
from cvn_assets.store.home import Home, key_of
from cvn_assets.store.model_versions import ModelLog

ON_THE_BOARD = "findings"
"""An entry of a run's failure, by which alerts know that the board tells all of it."""
_MOST_NAMED = 10
Event = dg.MaterializeResult | dg.AssetMaterialization | dg.AssetCheckEvaluation


class Recording:
    """A partition's earlier state is withdrawn, so its colour and checks speak of the present alone."""

    def __init__(
        self,
        context: dg.OpExecutionContext,
        home: Home,
        outputs: Collection[str] = (),
        checked: Collection[str] = (),
    ) -> None:
        """The run has planned to materialise the assets in `outputs`, and to check those in `checked`."""
        self._context, self._home, self._outputs, self._planned = context, home, outputs, {*outputs, *checked}
        self._instance, self._run_id = context.instance, context.run_id
        self._faults: list[Finding] = []

    def note(self, source: str, problems: dict[Any, str | None], passed: str) -> None:
        """How a part of a round went, by crypto or under None."""
        with changing_board(self._instance, self._home) as board:
            for crypto, problem in problems.items():
                found = Finding(
                    crypto=crypto,
                    source=source,
                    passed=not problem,
                    text=problem or passed,
                    run_id=self._run_id,
                )
                board.note(found)
                self._faults += [found] if problem else []

    def record(self, outcomes: Sequence[RefitOutcome] = (), only: str | None = None) -> Iterator[Event]:
        """Of `only` that crypto, or else of each that was refitted or has changed."""
        with changing_board(self._instance, self._home) as board:
            look, refitted = Look(self._home, datetime.now(UTC)), {one.crypto: one for one in outcomes}
            cryptos = [only] if only else sorted({*refitted, *due_cryptos(self._instance, look, board)})
            made_from = {crypto: look.inputs(crypto) for crypto in cryptos}
            for crypto, present in self._present(look, board, cryptos):
                if present.next_close:
                    # Under a schedule, a new file becomes the study's partition only in the next round.
                    self._instance.add_dynamic_partitions(str(CRYPTOS.name), [key_of(crypto)])
                    if not look.lateness(present.next_close).is_overdue:
                        board.once_fresh.add(crypto)
                model = self._model(board, crypto, refitted.get(crypto))
                health = with_standing_failure(present.health, board.failure(crypto, HEALTH))
                follows_new_event = False
                for asset, shown in {MODEL: model, HEALTH: health, SIGNALS: present.signal}.items():
                    self._note_results(board, asset, crypto, shown)
                    is_asked = asset in self._planned or (asset == MODEL and crypto in refitted)
                    # Dagster marks a sound asset as unsynced if one before it was recorded later.
                    is_unsynced = follows_new_event and not shown.failures
                    is_due = is_unsynced or not self._is_shown(asset, crypto, shown)
                    if is_asked or (is_due and shown is not NO_MODEL):
                        yield from self._events(asset, crypto, shown)
                        follows_new_event = True
                board.seen[crypto] = Seen(
                    inputs=made_from[crypto],
                    next_close=present.next_close,
                    lateness=look.lateness(present.next_close),
                    run_id=self._run_id,
                )
            forget_left(self._instance, look, board)
            self._set_overviews()

    def finish(self) -> None:
        """Dagster shows a partition as red only if the run that recorded its fault has failed."""
        asset_index.drop_unevaluated_checks(self._instance, ASSETS, self._run_id)
        if not self._faults:
            return
        sound = set(ASSETS) - {fault.source for fault in self._faults}
        asset_index.drop_plans(
            self._instance, [asset_index.Entry(one, "", self._run_id, None) for one in sound]
        )
        lines = [": ".join(filter(None, [one.crypto, one.source, one.text])) for one in self._faults]
        more = [f"And {len(lines) - _MOST_NAMED} more."] if lines[_MOST_NAMED:] else []
        raise dg.Failure(
            "\n".join(lines[:_MOST_NAMED] + more), {ON_THE_BOARD: len(lines)}, allow_retries=False
        )

    def _present(self, look: Look, board: Board, cryptos: list[str]) -> Iterator[tuple[str, Present]]:
        try:
            inputs, problem = open_inputs(self._home.root, None), ""
        except InputError as error:
            inputs, problem = None, str(error)
        for crypto in cryptos:
            if crypto not in look.cryptos:
                yield crypto, Present(NO_MODEL, NO_MODEL)
            else:
                log = ModelLog(self._home, crypto)
                is_fed = look.schedule.is_on or crypto in board.once_fresh
                yield crypto, show_present(inputs, look, log, is_fed) if inputs else unreadable(problem)

    def _model(self, board: Board, crypto: str, outcome: RefitOutcome | None) -> Shown:
        log = ModelLog(self._home, crypto)
        try:
            newest = max((version.number for version in log.versions()), default=0)
        except InputError:
            newest = 0  # What is shown names the damage.
        refusal = board.refusals.pop(crypto, None)
        if outcome and outcome.is_fault:
            refusal = Refusal(newest_version=newest, reason=outcome.reason or "", checks=outcome.checks)
        if refusal and refusal.newest_version == newest and not (outcome and outcome.state == "unchanged"):
            board.refusals[crypto] = refusal
        note = f"The last refit made no model, as {outcome.reason}." if outcome and outcome.reason else None
        return show_model(log, board.refusals.get(crypto), note)

    def _note_results(self, board: Board, asset: str, crypto: str, shown: Shown) -> None:
        for check, (passed, text, advice) in shown.results.items():
            where = {"crypto": crypto, "source": asset, "check": check, "run_id": self._run_id}
            board.note(Finding(**where, passed=passed is not False, text=text, next_step=advice))

    def _is_shown(self, asset: str, crypto: str, shown: Shown) -> bool:
        """A lasting fault is thus recorded once, and does not fail a run at every bar."""
        entries = asset_index.entries(self._instance, [asset], key_of(crypto))
        if not shown.failures:
            return {one.version for one in entries} == {_version(shown)}
        runs = [self._instance.get_run_by_id(one.run_id) for one in entries if one.run_id]
        return {one.version for one in entries if one.version} == {_version(shown)} and all(
            run and run.is_failure for run in runs
        )

    def _events(self, asset: str, crypto: str, shown: Shown) -> Iterator[Event]:
        key, version = key_of(crypto), _version(shown)
        earlier = asset_index.entries(self._instance, [asset], key)
        asset_index.withdraw(self._instance, [one for one in earlier if one.run_id != self._run_id])
        metadata = {name: value for name, value in shown.metadata.items() if value is not None}
        tags = {asset_index.DATA_VERSION_TAG: version}
        if failures := shown.failures:
            cause = " ".join(failure.text for failure in failures)
            advice = " ".join(dict.fromkeys(failure.next_step for failure in failures)).strip()
            metadata = {"failed_in": crypto, CAUSE: cause, **({NEXT_STEP: advice} if advice else {})}
            metadata |= {name: shown.metadata[name] for name in ("model", "trade") if name in shown.metadata}
            fault = dg.AssetMaterialization(asset, partition=key, metadata=metadata, tags=tags)
            asset_index.record_fault(self._context, fault)
            self._faults.append(
                Finding(crypto=crypto, source=asset, passed=False, text=cause, run_id=self._run_id)
            )
        elif asset in self._outputs:
            yield dg.MaterializeResult(
                asset_key=asset, metadata=metadata, data_version=dg.DataVersion(version)
            )
        else:
            yield dg.AssetMaterialization(asset, partition=key, metadata=metadata, tags=tags)
        target = asset_index.check_target(self._instance, asset, key)
        for check, (passed, text, _) in shown.results.items():
            if passed is not None:
                yield dg.AssetCheckEvaluation(
                    dg.AssetKey(asset), check, passed, None, target, description=text, partition=key
                )

    def _set_overviews(self) -> None:
        asset_index.bring_failed_checks_forward(self._instance, ASSETS)
        for asset in ASSETS:
            entries = asset_index.entries(self._instance, [asset])
            # Only a fault is recorded outside any run.
            red = [one.partition for one in entries if not one.run_id]
            asset_index.set_overview(self._instance, asset, [one.partition for one in entries], red)
        asset_index.forget_cached_colours(self._instance, ASSETS)


def _version(shown: Shown) -> str:
    """A fault is shown without the figures that move with each bar."""
    if not shown.failures:
        return fingerprint(repr(shown))
    passed = {check: result.passed for check, result in shown.results.items()}
    return fingerprint(shown.failures, passed, shown.metadata.get("model"))
