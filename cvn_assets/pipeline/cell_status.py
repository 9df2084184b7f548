"""Where each cell stands, judged only by stored work that is current."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.pipeline.examining import VERDICT_FILE, load_verdict
from cvn_assets.pipeline.names import COMPARISON, FOLD, VERDICT
from cvn_assets.pipeline.stage import Origin
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.home import Cell

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


@dataclass(frozen=True)
class CellStatus:
    cell: Cell
    examination: Artefact | None
    """The artefact that holds its verdict: that of `forensic_verdict`, or of the check that failed."""
    scores: Artefact | None
    problem: str | None
    """Why there are no scores."""
    is_due: bool
    """It has not been taken as far as it can go, where a blocked or failed cell has."""
    is_unreadable: bool

    @cached_property
    def verdict(self) -> InvariantVerdict | None:
        return load_verdict(self.examination) if self.examination else None

    @property
    def is_cleared(self) -> bool:
        return self.examination is not None and not self.examination.blocks

    @property
    def key(self) -> object:
        """Changes with anything that a roll-up could say of the cell."""
        return self.cell, self.problem, *(one and one.fingerprint for one in (self.examination, self.scores))


def cell_statuses(study: "Study") -> list[CellStatus]:
    return [_status_of(study, cell) for cell in study.source.cells]


def cell_results(study: "Study", _: None) -> Origin:
    cells = cell_statuses(study)
    return Origin([cell.key for cell in cells], cells)


def suspected_columns(cells: Sequence[CellStatus]) -> list[str]:
    verdicts = (status.verdict for status in cells if status.verdict and status.scores)
    return sorted({column for verdict in verdicts for column in verdict.suspected_columns})


def _status_of(study: "Study", cell: Cell) -> CellStatus:
    statuses = [study.status(stage.name, cell) for stage in study.stages_in("cell")]
    last = next((status for status in statuses if status.state != "done"), statuses[-1])
    judged = study.status(VERDICT, cell).artefact
    # Candles are not the cell's own, and while one crypto's are broken no cell has dates.
    waits_for_data = last.state != "done" and study.stages[last.stage].scope == "crypto"
    return CellStatus(
        cell,
        examination=judged if judged and VERDICT_FILE in judged.objects else None,
        scores=study.find(COMPARISON, cell) if last.state == "done" else None,
        problem=last.reason,
        is_due=last.state == "due" or waits_for_data,
        is_unreadable=last.stage == FOLD and last.failure is not None and last.failure.is_bad_input,
    )
