"""What the UI shows of each stage: its group, its checks, and the metadata of an artefact."""

from cvn_assets.defs.metadata import data, decision, forensics, models
from cvn_assets.defs.metadata.presentation import Presentation
from cvn_assets.pipeline.stage import Stage

_BY_STAGE = data.PRESENTATIONS | forensics.PRESENTATIONS | models.PRESENTATIONS | decision.PRESENTATIONS
_PLAIN = Presentation("other", ("python",), lambda *_: ({}, []))


def presentation_of(stage: Stage) -> Presentation:
    """A stage that has none of its own is shown with its description and path alone."""
    if recipe := stage.settings.get("recipe"):
        return models.MODEL._replace(kinds=(recipe.learner,))
    return _BY_STAGE.get(stage.kind, _PLAIN)
