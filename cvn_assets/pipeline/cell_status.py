"""Where each cell stands, judged only by stored work that is current."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from cvn_assets.forensics.results import InvariantVerdict
from cvn_assets.pipeline.branches import Branch
from cvn_assets.pipeline.examining import VERDICT_FILE, load_verdict
from cvn_assets.pipeline.names import COMPARISON, FOLD, VERDICT, model_name
from cvn_assets.pipeline.stage import Origin, narrowed
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.home import Cell

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


@dataclass(frozen=True)
class CellStatus:
    cell: Cell
    examinations: Mapping[Branch, Artefact]
    """For each set of its rows, what holds the verdict: the verdict's own artefact, or a failed check's."""
    scores: Artefact | None
    problem: str | None
    """Why there are no scores."""
    is_due: bool
    """It has not been taken as far as it can go, where a blocked or failed cell has."""
    is_unreadable: bool

    @cached_property
    def verdicts(self) -> dict[Branch, InvariantVerdict]:
        return {branch: load_verdict(stored) for branch, stored in self.examinations.items()}

    @property
    def verdict(self) -> InvariantVerdict | None:
        """The gravest of its verdicts."""
        return max(
            self.verdicts.values(),
            key=lambda one: (one.status != "NO_DIVERGENCE", bool(one.suspected_columns), len(one.findings)),
            default=None,
        )

    @property
    def is_cleared(self) -> bool:
        return bool(self.examinations) and not any(stored.blocks for stored in self.examinations.values())

    @property
    def key(self) -> object:
        """Changes with anything that a roll-up could say of the cell."""
        artefacts = (*self.examinations.values(), self.scores)
        return self.cell, self.problem, *(one and one.fingerprint for one in artefacts)


def cell_statuses(study: "Study") -> list[CellStatus]:
    return [_status_of(study, cell) for cell in study.source.cells]


def fits_due(study: "Study") -> int:
    """The most that a run has to train, tuning trials included. Rows that come out as before need none."""
    stages = [study.stages[model_name(variant)] for variant in study.settings.variant_names]
    states = [
        study.status(stage.name, part).state for stage in stages for part in study.partitions(stage.scope)
    ]
    return (states.count("due") + states.count("failed")) * (1 + study.settings.tuning.trials)


def cell_results(study: "Study", _: None) -> Origin:
    cells = cell_statuses(study)
    return Origin([cell.key for cell in cells], cells)


def suspected_columns(cells: Sequence[CellStatus]) -> list[str]:
    verdicts = (verdict for status in cells if status.scores for verdict in status.verdicts.values())
    return sorted({column for verdict in verdicts for column in verdict.suspected_columns})


def _status_of(study: "Study", cell: Cell) -> CellStatus:
    statuses = [study.status(stage.name, cell) for stage in study.stages_in("cell")]
    last = next((status for status in statuses if status.state != "done"), statuses[-1])
    holding = study.stages[last.stage]
    judged = {
        stage.branch: study.status(stage.name, narrowed(cell, stage.scope)).artefact
        for stage in study.stages.values()
        if stage.kind == VERDICT
    }
    # Candles are not the cell's own, and while one crypto's are broken no cell has dates.
    waits_for_data = last.state != "done" and holding.scope == "crypto"
    return CellStatus(
        cell,
        examinations={branch: one for branch, one in judged.items() if one and VERDICT_FILE in one.objects},
        scores=study.find(COMPARISON, cell) if last.state == "done" else None,
        problem=last.reason and (f"in {holding.branch}, " if any(holding.branch) else "") + last.reason,
        is_due=last.state == "due" or waits_for_data,
        is_unreadable=last.stage == FOLD and last.failure is not None and last.failure.is_bad_input,
    )
