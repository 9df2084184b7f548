"""From all cells to the results table, the decision and the report. Stale scores reach none of them."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock

from cvn_assets.errors import StaleError
from cvn_assets.evaluation.outcome import MissingCell, Outcome, evaluate_study
from cvn_assets.evaluation.scores import RESULT_COLUMNS, CellScores
from cvn_assets.files import spreadsheet_csv
from cvn_assets.pipeline.study import Study
from cvn_assets.pipeline.survey import survey
from cvn_assets.report.study import CellStatus, Provenance, render_report
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefact import Artefact, Made
from cvn_assets.store.database import replace_results
from cvn_assets.store.fingerprints import code_version, fingerprint, library_version
from cvn_assets.store.home import Home
from cvn_assets.store.stored_settings import StoredSettings, as_toml

_COLUMNS = {**RESULT_COLUMNS, "fingerprint": str, "synthetic": int}
_FRAME_TYPES = {str: "str", int: "Int64", float: "float64"}
_LIBRARIES = ("cvn-assets", "dagster", "xgboost", "lightgbm", "numpy", "pandas", "scipy")


class Rollup:
    """One look at the cells, and what is made from it."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.states = survey(study)
        cells = [
            (state.cell, state.problem, state.scores and state.scores.fingerprint) for state in self.states
        ]
        cleared = (state.verdict for state in self.states if state.verdict and state.scores)
        self._suspected = sorted({column for verdict in cleared for column in verdict.suspected_columns})
        settings = study.settings
        limits = settings.gate, settings.forensics.trusted_columns
        self.fingerprint = fingerprint(
            code_version("report"), cells, self._suspected, limits, settings.variant_names
        )

    @property
    def results(self) -> Artefact:
        return Artefact(self.study.home.root / "finetune_results.parquet", self.fingerprint)

    @property
    def decision(self) -> Artefact:
        return Artefact(self.study.home.root / "gate_decision.json", self.fingerprint)

    @property
    def report(self) -> Artefact:
        made_from = fingerprint(self.fingerprint, self._statuses, self._provenance)
        return Artefact(self.study.home.root / "report.html", made_from)

    def store_results(self) -> tuple[Made, pd.DataFrame]:
        """The table is rewritten each time: it is cheap, and the database may be a new one."""
        rows = [
            {**row, "fingerprint": stored.fingerprint, "synthetic": int(self.study.source.is_synthetic)}
            for stored in self._stored_scores()
            for row in CellScores.from_bytes(stored.read()).rows
        ]
        types = {name: _FRAME_TYPES[kind] for name, kind in _COLUMNS.items()}
        frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(types)
        with FileLock(self.study.home.lock_file("results")):
            replace_results(self.study.home, _COLUMNS, rows)
            table = Artefact(self.results.path.with_suffix(".csv"), self.fingerprint)
            table.ensure(lambda: spreadsheet_csv(frame).encode())
            return self.results.ensure(frame.to_parquet), frame

    def decide(self) -> tuple[Made, Outcome]:
        def make() -> bytes:
            cells = (CellScores.from_bytes(stored.read()) for stored in self._stored_scores())
            missing = [MissingCell(*state.cell, state.problem) for state in self.states if state.problem]
            outcome = evaluate_study(cells, missing, self.study.settings, self._suspected)
            return outcome.model_dump_json(indent=1).encode()

        return self.decision.ensure(make), Outcome.model_validate_json(self.decision.read())

    def write_report(self) -> Made:
        return self.report.ensure(
            lambda: render_report(self.decide()[1], self._statuses, self._provenance).encode()
        )

    def _stored_scores(self) -> Iterator[Artefact]:
        return (state.scores for state in self.states if state.scores)

    @property
    def _statuses(self) -> list[CellStatus]:
        return [CellStatus(*state.cell, state.verdict, state.problem, state.notes) for state in self.states]

    @property
    def _provenance(self) -> Provenance:
        source = self.study.source
        return Provenance(
            source=source.description,
            synthetic=source.is_synthetic,
            command=shlex.join(["cvn", "run", "--home", str(self.study.home.root)]),
            settings_toml=as_toml(self.study.settings),
            fingerprint=self.fingerprint,
            versions={name: library_version(name) for name in _LIBRARIES},
            notes=tuple(source.notes),
        )


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    settings: Settings
    fingerprint: str
    source: str
    synthetic: bool


def current_decision(home: Path) -> Decision:
    """The stored decision, if it still holds for the study's data, settings and code."""
    if not (home.expanduser() / "gate_decision.json").exists():
        raise StaleError(f"there is no decision in {home} yet; run `cvn run` first")
    opened = Home.open(home)
    study = Study(opened, StoredSettings.read(opened).updated(None, None, None).settings)
    rollup = Rollup(study)
    if not rollup.decision.is_current():
        raise StaleError("the data, settings or code have changed since the decision; run `cvn run` again")
    source = study.source
    return Decision(
        rollup.decide()[1], study.settings, rollup.fingerprint, source.description, source.is_synthetic
    )
