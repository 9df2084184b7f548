"""Making each crypto's current model from its newest labelled bars. After any fault, the old one stays."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from cvn_assets.dataset.history import History
from cvn_assets.errors import CvnError, InputError, LookAheadError, NotClearedError, StorageError
from cvn_assets.events import log_event
from cvn_assets.forensics.checks import CHECKS
from cvn_assets.forensics.probe import listing
from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.live.health import expectation
from cvn_assets.live.inputs import LiveInputs, crypto_named
from cvn_assets.live.judgement import FinishedStudy, Judgement, Studies, judge
from cvn_assets.live.refit.plan import RefitPlan
from cvn_assets.live.refit.rows import CryptoRows, NoFoldError, PoolRows, RefitRows
from cvn_assets.live.sameness import concerns
from cvn_assets.models.learners.booster import require_learner
from cvn_assets.models.model import Model
from cvn_assets.models.training.recipe import complete_model
from cvn_assets.pipeline.adopting import as_it_stands
from cvn_assets.pipeline.code_version import code_version
from cvn_assets.pipeline.modelling import load_proof
from cvn_assets.pipeline.names import DERIVATIVES
from cvn_assets.pipeline.scoring import scored_on
from cvn_assets.pipeline.study import Study
from cvn_assets.registry.adoption import evidence_of
from cvn_assets.store.fingerprints import digest, fingerprint
from cvn_assets.store.following import follow_bucket
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import (
    CheckOutcome,
    LookAhead,
    ModelLog,
    ModelVersion,
    Refit,
    RefitFault,
    sole_refit,
)

State = Literal["promoted", "unchanged", "skipped", "blocked", "failed"]
_LOOK_AHEAD_CODES = {
    "label_copy",
    "future_leak",
    "slower_candle_leak",
    "combined_leak",
    "smoothed_prices",
    "missingness_leak",
    "tree_leak",
}


@dataclass(frozen=True)
class RefitOutcome:
    crypto: str
    state: State
    """A crypto is skipped if its candles do not cover the windows."""
    reason: str | None
    version: ModelVersion | None
    """The current one afterwards."""
    checks: dict[str, CheckOutcome]
    """F1 to F6, by label. Where the pool is what failed, they are the pool's."""

    @property
    def is_fault(self) -> bool:
        return self.state in ("blocked", "failed")


def refit(
    home: Home, cryptos: Sequence[str] | None = None, *, unattended: bool = False, allow_older: bool = False
) -> list[RefitOutcome]:
    """Refit these cryptos, or all. One crypto's fault is its outcome, and stops no other.

    Args:
        home: An opened home.
        cryptos: Names as a user would write them.
        unattended: Nobody has asked for this refit, so it does not bring back a model that was rolled back.
        allow_older: Replace even a model that has learnt from later bars than the candles now hold.

    Raises:
        InputError: The home, its settings or a name cannot be used.
    """
    with sole_refit(home):
        follow_bucket(home)
        study = as_it_stands(home)
        plan = RefitPlan(LiveInputs(home, study.settings))
        require_learner(plan.recipe)
        known = plan.inputs.cryptos
        asked = dict.fromkeys(crypto_named(name, known) for name in cryptos) if cryptos else known
        judged_by = Studies(home).latest()
        return [
            _CryptoRefit(plan, study, judged_by, crypto, unattended, allow_older).run() for crypto in asked
        ]


@dataclass
class _CryptoRefit:
    plan: RefitPlan
    study: Study
    judged_by: FinishedStudy | None
    crypto: str
    unattended: bool
    allow_older: bool
    verdict: InvariantVerdict | None = None

    @property
    def log(self) -> ModelLog:
        return ModelLog(self.study.home, self.crypto)

    def run(self) -> RefitOutcome:
        state: State
        current, looks_ahead = None, False
        try:
            current = self.log.current()
            state, reason = self._replace(current)
            current = self.log.current()
        except StorageError:
            raise  # An outage says nothing of the crypto.
        except NoFoldError as error:
            state, reason = "skipped", str(error)
        except NotClearedError as error:
            state, reason, looks_ahead = "blocked", str(error), _shows_look_ahead(self.verdict)
        except LookAheadError as error:
            state, reason, looks_ahead = "failed", str(error), True
        except Exception as error:
            state, reason = "failed", str(error if isinstance(error, CvnError) else repr(error))
        outcome = RefitOutcome(self.crypto, state, reason, current, _checks(self.verdict))
        try:
            self._record(outcome, looks_ahead)
        except (InputError, OSError) as error:
            log_event("refit_not_recorded", level=logging.WARNING, crypto=self.crypto, reason=str(error))
        level = logging.WARNING if outcome.is_fault else logging.INFO
        log_event("refit", level=level, crypto=self.crypto, state=state, version=current and current.number)
        return outcome

    def _replace(self, current: ModelVersion | None) -> tuple[State, str | None]:
        inputs, recipe = self.plan.inputs, self.plan.recipe
        if current and not self.allow_older:
            _refuse_older_candles(History.of(inputs.candles(self.crypto)), current)
        own = self.plan.rows_of(self.crypto)
        self._require_cleared(own, "its fold")
        rows: RefitRows = own
        if recipe.pooled:
            self._require_cleared(rows := self.plan.pool, "the pool")
        judgement = judge(self.judged_by, recipe, self.crypto, inputs)
        made_from = fingerprint(
            (own.key, rows.fit_key, code_version(_model_of)),
            (recipe.calibration, inputs.settings.trading, inputs.settings.forensics),
        )
        # A model that was made before any study judged it has no expectation for its health yet.
        lacks_evidence = current and current.evidence is None and judgement.variant
        if current and current.made_from == made_from and not lacks_evidence and self.log.is_whole(current):
            return "unchanged", None

        load_proof(self.study.make(DERIVATIVES).artefact).require()
        model = _model_of(own, rows)
        content = model.to_bytes()
        for version in self.log.rolled_back() if self.unattended else ():
            if version.model_digest == digest(content):
                return "unchanged", (
                    f"version {version.number} was made from these inputs and rolled back;"
                    " `cvn refit` brings its model back"
                )
        described = self._described(made_from, own, rows, model, judgement)
        described.health = expectation(
            inputs, self.crypto, recipe, model, own.fold, self.judged_by, judgement
        )
        self.log.promote(described, content)
        return "promoted", None

    def _require_cleared(self, rows: RefitRows, name: str) -> None:
        if self.verdict is None or not rows.is_cleared:
            self.verdict = rows.verdict
        if not rows.is_cleared:
            raise NotClearedError(f"{name} is blocked by forensics: {rows.verdict.notes}")

    def _record(self, outcome: RefitOutcome, looks_ahead: bool) -> None:
        """For signals and the UI, which would otherwise never hear of a refit that kept the old model."""
        if outcome.state == "blocked" or outcome.state == "failed":
            earlier = self.log.last_fault()
            look_ahead = earlier.look_ahead if earlier else None
            if looks_ahead and not concerns(look_ahead, outcome.version):
                found = LookAhead(recipe=self.plan.recipe, candles_until=self.plan.end_of(self.crypto))
                look_ahead = found if concerns(found, outcome.version) else look_ahead
            self.log.keep_fault(
                RefitFault(
                    state=outcome.state,
                    reason=outcome.reason or "",
                    checks=outcome.checks,
                    at=datetime.now(UTC),
                    look_ahead=look_ahead,
                )
            )
        elif outcome.state != "skipped":
            self.log.clear_fault()

    def _described(
        self, made_from: str, own: CryptoRows, rows: RefitRows, model: Model, judgement: Judgement
    ) -> Refit:
        plan, provenance = self.plan, model.provenance
        members = rows.members if isinstance(rows, PoolRows) else {}
        verdicts = [each.verdict for each in (rows, *members.values())]
        study = evidence = None
        if self.judged_by and judgement.variant:
            study = self.judged_by.manifest.study
            evidence = evidence_of(self.judged_by.outcome.model_dump(mode="json"), judgement.variant)
        assert provenance.trained_from and provenance.trained_until
        return Refit(
            made_from=made_from,
            variant=plan.choice.variant,
            recipe=plan.recipe,
            trading=plan.inputs.settings.trading,
            bar_seconds=int(plan.inputs.step(self.crypto).total_seconds()),
            trained_from=provenance.trained_from,
            trained_until=provenance.trained_until,
            candles_until=own.window[-1].to_pydatetime(),
            study=study,
            evidence=evidence,
            checks=_checks(own.verdict),
            suspected_columns=sorted({name for one in verdicts for name in one.suspected_columns}),
            trusted_columns=sorted({name for one in verdicts for name in one.trusted_columns}),
            synthetic=plan.inputs.source.is_synthetic,
            pooled_with=[name for name in members if name != self.crypto],
            notes=[*own.fold.notes, *self._departures(judgement)],
        )

    def _departures(self, judgement: Judgement) -> Iterator[str]:
        """Where the model is not what a study has judged."""
        plan, adoption = self.plan, self.plan.choice.adoption
        if adoption and adoption.synthetic and not plan.inputs.source.is_synthetic:
            yield f"{adoption.variant} was locked on the synthetic market, and not on real candles."
        if judgement.variant is None:
            yield f"It was made without evidence, because {judgement.why_not}."
        if plan.recipe.pooled and (absent := [c for c in plan.inputs.cryptos if c not in plan.pool.members]):
            yield f"The pool goes without {listing(absent)}."


def _model_of(own: CryptoRows, rows: RefitRows) -> Model:
    """The trees of `rows`, calibrated on the crypto's own val rows."""
    fit, provenance = rows.fit, own.provenance
    if rows is not own:
        fit, provenance = scored_on(own.fold, fit), provenance.as_pooled()
    method, trading = own.recipe.calibration.method, own.inputs.settings.trading
    model = complete_model(fit, own.fold, method, provenance, trading=trading).model
    model.require_varying()
    return model


def _refuse_older_candles(history: History, current: ModelVersion) -> None:
    """A download that was cut short, or a restored backup, would otherwise age the model unseen."""
    if history.step.total_seconds() == current.bar_seconds and history.last <= current.trained_until:
        raise InputError(
            f"its candles end at {history.end:%F %R}, and version {current.number} learnt from bars up to"
            f" {current.trained_until:%F %R}; restore the later candles, or give `cvn refit` --allow-older"
        )


def _shows_look_ahead(verdict: InvariantVerdict | None) -> bool:
    findings = verdict.findings if verdict else []
    return any(one.severity == "ERROR" and one.code in _LOOK_AHEAD_CODES for one in findings)


def _checks(verdict: InvariantVerdict | None) -> dict[str, CheckOutcome]:
    if verdict is None:
        return {
            check.label: CheckOutcome(status="SKIPPED", message="Skipped: there is no fold to check.")
            for check in CHECKS
        }
    return {one.check_label: CheckOutcome(status=one.status, message=one.notes) for one in verdict.results}
