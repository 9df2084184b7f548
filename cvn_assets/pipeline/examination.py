"""The forensic checks on a cell's stored capture, and its stored verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cvn_assets.events import log_event
from cvn_assets.forensics.checks import CHECKS, run_check
from cvn_assets.forensics.evidence import Evidence
from cvn_assets.forensics.probe import Check
from cvn_assets.forensics.results import ForensicResult, InvariantVerdict
from cvn_assets.forensics.verdict import conclude
from cvn_assets.pipeline.capturing import expected_fold, load_fold
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.study import Study
from cvn_assets.settings.limits import ForensicLimits
from cvn_assets.store.artefact import Artefact, Made, discard
from cvn_assets.store.fingerprints import code_version, fingerprint
from cvn_assets.store.home import Cell

_EVIDENCE = LastValue[Evidence]()
_VERDICT_FILE = "verdict.json"


@dataclass(frozen=True)
class Examination:
    study: Study
    cell: Cell
    fold: Artefact
    overrides: Mapping[str, float] = field(default_factory=dict)
    """Limits changed for this run alone, as the launchpad allows."""

    @classmethod
    def standing(cls, study: Study, cell: Cell) -> "Examination | None":
        """The examination whose stored verdict holds for today's data, settings and code, if any."""
        fold = expected_fold(study, cell)
        stored = Artefact.found_at(study.home.cell(cell) / _VERDICT_FILE)
        if not (stored and fold.is_current()):
            return None
        examination = cls(study, cell, fold, stored.record.facts["overrides"])
        return examination if examination.verdict == stored else None

    @property
    def verdict(self) -> Artefact:
        return self._artefact(_VERDICT_FILE)

    def result_of(self, check: Check) -> Artefact:
        return self._artefact(f"checks/{check.label}.json")

    def run(self, check: Check) -> Made:
        """Run one check. A failure ends the examination, so its verdict is stored at once."""
        made = self._run(check)
        if read_result(made.artefact).status == "FAIL":
            self.conclude()
        return made

    def conclude(self) -> Made:
        """Store the verdict, after running any check that it still needs."""
        results = []
        for check in CHECKS:
            results.append(read_result(self._run(check).artefact))
            if results[-1].status == "FAIL":
                break
        verdict = conclude(results)
        if verdict.status != "NO_DIVERGENCE":
            # Nobody should pick up a model of a fold that is now known to be bad.
            discard(self.study.home.models_folder(self.cell).glob("*.cvn"))
        log_event(
            "s18_step4_verdict",
            crypto=self.cell.crypto,
            fold_id=self.cell.fold,
            status=verdict.status,
            first_divergence=verdict.first_divergence,
        )
        reused = self.verdict.is_current()
        self.verdict.write(verdict.model_dump_json(indent=1).encode(), overrides=dict(self.overrides))
        return Made(self.verdict, reused)

    def _run(self, check: Check) -> Made:
        def make() -> bytes:
            evidence = _EVIDENCE.get(self.fold.record.sha256, lambda: Evidence(load_fold(self.fold)))
            return run_check(check, evidence, self._limits).model_dump_json(indent=1).encode()

        return self.result_of(check).ensure(make)

    @property
    def _limits(self) -> ForensicLimits:
        return self.study.settings.forensics.changed(**self.overrides)

    def _artefact(self, name: str) -> Artefact:
        made_from = fingerprint(code_version("forensics"), self.fold.record.sha256, self._limits)
        return Artefact(self.study.home.cell(self.cell) / name, made_from)


def read_result(stored: Artefact) -> ForensicResult:
    return ForensicResult.model_validate_json(stored.read())


def read_verdict(stored: Artefact) -> InvariantVerdict:
    return InvariantVerdict.model_validate_json(stored.read())
