"""Where each cell stands, judged only by stored work that is current."""

from dataclasses import dataclass

from cvn_assets.errors import InputError
from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.pipeline.capturing import expected_fold
from cvn_assets.pipeline.examination import Examination, read_verdict
from cvn_assets.pipeline.modelling import Modelling
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefact import Artefact
from cvn_assets.store.fingerprints import code_version, fingerprint
from cvn_assets.store.home import Cell


@dataclass(frozen=True)
class CellState:
    cell: Cell
    verdict: InvariantVerdict | None = None
    scores: Artefact | None = None
    problem: str | None = None
    """Why there are no scores."""
    is_unreadable: bool = False
    notes: tuple[str, ...] = ()

    @property
    def is_cleared(self) -> bool:
        return self.verdict is not None and self.verdict.status == "NO_DIVERGENCE"


def survey(study: Study) -> list[CellState]:
    cells = study.source.cells
    try:
        return [_state_of(study, cell) for cell in cells]
    except InputError as error:
        # All cryptos share their dates, so one's broken candles leave no cell standing.
        return [CellState(cell, problem=f"cannot be made: {error}") for cell in cells]


def _state_of(study: Study, cell: Cell) -> CellState:
    examination = Examination.standing(study, cell)
    if examination is None:
        is_unreadable = (
            _failure(study, cell).is_current() and _failure(study, cell).record.facts["unreadable"]
        )
        return CellState(cell, problem=_why_unfinished(study, cell), is_unreadable=is_unreadable)
    verdict = read_verdict(examination.verdict)
    notes = tuple(
        f"Judged with {name} = {value}, set for that run." for name, value in examination.overrides.items()
    )
    if verdict.status != "NO_DIVERGENCE":
        return CellState(cell, verdict, problem=f"blocked by forensics: {verdict.notes}", notes=notes)
    modelling = Modelling(study, cell, examination.fold)
    if not modelling.is_scored():
        return CellState(cell, verdict, problem=_why_unfinished(study, cell), notes=notes)
    return CellState(cell, verdict, modelling.scores, notes=(*notes, *modelling.scores.record.facts["notes"]))


def record_failure(study: Study, cell: Cell, message: str, *, unreadable: bool) -> None:
    """Keep the reason for the report, which is made long after the run that failed."""
    _failure(study, cell).write(message.encode(), unreadable=unreadable)


def _why_unfinished(study: Study, cell: Cell) -> str:
    failure = _failure(study, cell)
    if failure.is_current():
        return f"failed: {failure.read().decode()}"
    return "not evaluated with the present data and settings"


def _failure(study: Study, cell: Cell) -> Artefact:
    made_from = fingerprint(code_version("scores"), expected_fold(study, cell).fingerprint, study.settings)
    return Artefact(study.home.cell(cell) / "failure.txt", made_from)
