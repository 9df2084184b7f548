"""What a capture takes from outside its cell. Only `observe_market` writes."""

from typing import TYPE_CHECKING

from cvn_assets.dataset.extra_features import extra_features, refuse_look_ahead
from cvn_assets.errors import InputError
from cvn_assets.pipeline.calendar import read_all_candles, windows_of
from cvn_assets.pipeline.capturing import Cut, load_table
from cvn_assets.pipeline.code_version import code_version
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.stage import Origin
from cvn_assets.settings.dataset import Features
from cvn_assets.store.artefacts import Output
from cvn_assets.store.fingerprints import digest, fingerprint
from cvn_assets.store.home import Cell

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study


def candle_files(study: "Study", crypto: str) -> Origin:
    digests = study.source.digests_of(crypto)
    return Origin([(path.name, found) for path, found in digests.items()], digests)


def fold_file(study: "Study", cell: Cell) -> Origin:
    digests = study.source.digests_of(cell)
    return Origin(list(digests.values()), digests)


def window(features: Features, study: "Study", cell: Cell) -> Origin | None:
    """The fold's dates, which rest on every crypto's candles, and the values of the user's own features."""
    if not study.source.has(cell):
        raise InputError(f"{cell} is not in {study.source.description}")
    if (windows := windows_of(study)) is None:
        return None
    values = None
    if extra := features.extra:
        if (seen := study.home.store.find(_observation(study, cell.crypto, extra))) is None:
            return None
        values = seen.facts["values"]
    dates = windows[cell.fold - 1]
    return Origin((dates, values), Cut(dates, extra, values))


def observe_market(features: Features, study: "Study", cell: Cell) -> None:
    """Read all candles, and call the user's function: it may import other files or read other data."""
    if not study.source.is_at_hand:
        study.source.require_read(cell)
        return
    if windows_of(study) is None:
        read_all_candles(study)
        windows_of(study)
    extra = features.extra
    if extra and (key := _observation(study, cell.crypto, extra)) not in study.observed:
        candles = load_table(study.require(CANDLES, cell.crypto))
        table = extra_features(candles, extra)
        values = fingerprint(list(table), digest(table.to_numpy().tobytes()))
        if (seen := study.home.store.find(key)) is None or seen.facts["values"] != values:
            refuse_look_ahead(candles, extra)
            study.home.store.put(key, Output({}, {"values": values}))
        study.observed[key] = values


def _observation(study: "Study", crypto: str, extra: str) -> str:
    """Where the last sight of the function's values is noted. An edit of its file makes that unknown."""
    source, function = study.source.extra_version, extra.rpartition(":")[2]
    return fingerprint(
        code_version(refuse_look_ahead), source, function, study.require(CANDLES, crypto).digest
    )
