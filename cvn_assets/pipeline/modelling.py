"""Training, calibrating and scoring a cell. None of it starts without a current, clean verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cvn_assets.dataset.fold import Fold, with_test_split
from cvn_assets.dataset.fold_exits import exits_of
from cvn_assets.errors import NotClearedError, StaleError
from cvn_assets.evaluation.scores import Candidate, score_cell
from cvn_assets.metrics.trade_threshold import trade_threshold
from cvn_assets.metrics.trades import Exits
from cvn_assets.models.fit import Fit
from cvn_assets.models.model import calibrate
from cvn_assets.models.provenance import Provenance
from cvn_assets.models.training import TrainingData, train_variant
from cvn_assets.pipeline.capturing import load_fold
from cvn_assets.pipeline.derivatives import prove
from cvn_assets.pipeline.examination import Examination, read_verdict
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.provenance import provenance_of
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.training import CALIBRATIONS
from cvn_assets.store.artefact import Artefact, Made, discard
from cvn_assets.store.fingerprints import code_version, fingerprint
from cvn_assets.store.home import Cell

_TRAINING_DATA = LastValue[TrainingData]()


@dataclass(frozen=True)
class Modelling:
    study: Study
    cell: Cell
    fold: Artefact

    @classmethod
    def cleared(cls, study: Study, cell: Cell) -> "Modelling":
        """A blocking check stops only its own run, so each step reads the verdict for itself."""
        examination = Examination.standing(study, cell)
        if examination is None:
            raise NotClearedError(
                f"{cell} has no verdict for its present data and settings; run the forensics_only job first"
            )
        verdict = read_verdict(examination.verdict)
        if verdict.status != "NO_DIVERGENCE":
            raise NotClearedError(f"{cell} is blocked by forensics: {verdict.notes}")
        return cls(study, cell, examination.fold)

    def fit_of(self, variant: str) -> Artefact:
        settings = self.study.settings
        if variant not in settings.variant_names:
            raise StaleError(f"'{variant}' is no longer one of the study's variants; reload the definitions")
        recipe = (settings.variants[variant].loss, settings.trees_of(variant), settings.tuning)
        made_from = fingerprint(code_version("models"), self.fold.record.sha256, recipe)
        return Artefact(self.study.home.cell(self.cell) / "fits" / f"{variant}.fit", made_from)

    def model_of(self, variant: str) -> Artefact:
        settings = self.study.settings
        made_from = fingerprint(self.fit_of(variant).fingerprint, settings.calibration, settings.trading)
        return Artefact(self.study.home.models_folder(self.cell) / f"{variant}.cvn", made_from)

    @property
    def scores(self) -> Artefact:
        settings = self.study.settings
        models = {variant: self.model_of(variant).fingerprint for variant in settings.variant_names}
        made_from = fingerprint(code_version("scores"), self.cell, models, settings.trading)
        return Artefact(self.study.home.cell(self.cell) / "scores.bin", made_from)

    def is_scored(self) -> bool:
        models = map(self.model_of, self.study.settings.variant_names)
        return self.scores.is_current() and all(model.is_current() for model in models)

    def train(self, variant: str, threads: int) -> Made:
        _, proof = prove(self.study.home)
        proof.require()
        settings = self.study.settings

        def make() -> bytes:
            data = _TRAINING_DATA.get(self.fold.record.sha256, lambda: TrainingData(self._fold_with_test()))
            loss, trees = settings.variants[variant].loss, settings.trees_of(variant)
            return train_variant(data, loss, trees, trials=settings.tuning.trials, threads=threads).to_bytes()

        return self.fit_of(variant).ensure(make)

    def score(self) -> Made:
        """Fit every calibrator on val and score it on test. Keep a model with the configured one."""
        if self.is_scored():
            return Made(self.scores, reused=True)
        settings, fold = self.study.settings, self._fold_with_test()
        val, provenance = exits_of(fold, fold.val), provenance_of(self.study, self.cell, fold)
        candidates = [
            one for name in settings.variant_names for one in self._calibrate(name, fold, val, provenance)
        ]
        kept = {self.model_of(variant).path for variant in settings.variant_names}
        discard(set(self.study.home.models_folder(self.cell).glob("*.cvn")) - kept)
        assert fold.test is not None
        scores = score_cell(
            *self.cell,
            fold.test,
            candidates,
            calibration=settings.calibration.method,
            trading=settings.trading,
            val=val,
            crypto_of_rows=exits_of(fold, fold.test).crypto,
        )
        self.scores.write(scores.to_bytes(), notes=fold.notes)
        return Made(self.scores, reused=False)

    def _calibrate(self, variant: str, fold: Fold, val: Exits, provenance: Provenance) -> Iterator[Candidate]:
        settings, fit = self.study.settings, Fit.from_bytes(self.fit_of(variant).read())
        assert fit.test_margins is not None
        for method in CALIBRATIONS:
            model = calibrate(fit, fold.val, method)
            val_probability = model.probabilities(fit.val_margins)
            theta_trade = trade_threshold(val, val_probability, settings.trading.round_trip_cost)
            if method == settings.calibration.method:
                self.model_of(variant).ensure(
                    replace(model, theta_trade=theta_trade, provenance=provenance).to_bytes
                )
            yield Candidate(
                variant,
                method,
                fit.best_iteration,
                fit.test_margins,
                model.probabilities(fit.test_margins),
                model.theta,
                theta_trade,
                val_probability,
            )

    def _fold_with_test(self) -> Fold:
        return with_test_split(load_fold(self.fold))
