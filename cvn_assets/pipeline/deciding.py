"""The stage that takes the decision."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cvn_assets.evaluation.outcome import MissingCell, Outcome, evaluate_study
from cvn_assets.pipeline import names
from cvn_assets.pipeline.cell_status import CellStatus, suspected_columns
from cvn_assets.pipeline.scoring import load_scores
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.home import DECISION

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


def decide(given: Given, sections: Mapping[str, Any]) -> Output:
    """`sections` are those of the settings that bear on the decision."""
    cells: Sequence[CellStatus] = given.origin.cells
    outcome = evaluate_study(
        (scores for status in cells if status.scores for scores in load_scores(status.scores)),
        [MissingCell(*status.cell, status.problem) for status in cells if status.problem],
        Settings.checked(sections),
        suspected_columns(cells),
        given.origin.tries,
        given.origin.wider,
    )
    return Output({DECISION: outcome.model_dump_json(indent=1).encode()})


def load_outcome(stored: Artefact) -> Outcome:
    return Outcome.model_validate_json(stored.read())


def study_fingerprint(study: "Study") -> str:
    """The name of a study in the history: the same wherever its project lies and however it was run."""
    return study.require(names.DECISION).fingerprint
