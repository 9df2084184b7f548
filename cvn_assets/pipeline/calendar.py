"""The study's fold dates, which rest on every crypto's candles."""

from typing import TYPE_CHECKING, cast

import pandas as pd

from cvn_assets.dataset.walk_forward import History, Window, plan_windows, range_notes
from cvn_assets.errors import InputError
from cvn_assets.pipeline.feature_notes import feature_notes
from cvn_assets.pipeline.names import CANDLES

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


def read_all_candles(study: "Study") -> None:
    for crypto in study.source.cryptos:
        if not study.find(CANDLES, crypto):
            study.make(CANDLES, crypto)


def histories(study: "Study") -> dict[str, History] | None:
    """None until every crypto's candles are read. Raises `InputError` if one's cannot be."""
    found = {crypto: study.find(CANDLES, crypto) for crypto in study.source.cryptos}
    for candles in found.values():
        if candles and candles.blocks:
            raise InputError(candles.blocks)
    facts = {crypto: candles.facts for crypto, candles in found.items() if candles}
    if len(facts) < len(found):
        return None
    return {
        crypto: History(pd.Timestamp(of["first"]), pd.Timestamp(of["last"]), pd.Timedelta(of["step"]))
        for crypto, of in facts.items()
    }


def windows_of(study: "Study") -> list[Window] | None:
    if "windows" not in study.observed and (found := histories(study)):
        study.observed["windows"] = plan_windows(found, study.settings.walk_forward, study.settings.label)
    return cast("list[Window] | None", study.observed.get("windows"))


def data_notes(study: "Study") -> list[str]:
    """What the user should know of how the data was understood."""
    notes = study.source.notes
    read = [study.find(CANDLES, crypto) for crypto in study.source.cryptos] if CANDLES in study.stages else []
    notes += [note for candles in read if candles for note in candles.facts.get("notes", ())]
    if read and all(candles and not candles.blocks for candles in read):
        notes += range_notes(histories(study) or {}, study.settings.walk_forward).values()
    return notes + feature_notes(study)
