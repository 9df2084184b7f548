"""What the captures have to say of `[features]`, said once for the study."""

from collections import defaultdict
from typing import TYPE_CHECKING

from cvn_assets.forensics.probe import listing

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


def feature_notes(study: "Study") -> list[str]:
    concerned, captured = defaultdict[str, dict[str, None]](dict), set()
    for cell in study.source.cells:
        for capture in filter(None, (study.find(stage.name, cell) for stage in study.captures)):
            captured.add(cell.crypto)
            for note in capture.facts.get("notes", ()):
                concerned[note][cell.crypto] = None
    return [
        note if cryptos.keys() == captured else f"{listing(list(cryptos))}: {note}"
        for note, cryptos in concerned.items()
    ]
