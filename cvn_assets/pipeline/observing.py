"""What a capture takes from outside its cell. Only `observe_market` writes."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pandas as pd

from cvn_assets.dataset.extra_features import refuse_look_ahead
from cvn_assets.dataset.feature_choice import columns_of, sources_of, without_paths
from cvn_assets.dataset.feature_table import added_features, table_names
from cvn_assets.dataset.features import WARM_UP_BARS, build_features
from cvn_assets.dataset.market_clock import check_clock
from cvn_assets.errors import InputError
from cvn_assets.pipeline.calendar import observe_coverage, windows_of
from cvn_assets.pipeline.capturing import Cut, recent_candles
from cvn_assets.pipeline.code_version import code_version
from cvn_assets.pipeline.feature_inputs import FeatureInputs
from cvn_assets.pipeline.handover import Observation, received
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.stage import Origin
from cvn_assets.settings.dataset import Features
from cvn_assets.store.artefacts import Output
from cvn_assets.store.fingerprints import digest, fingerprint
from cvn_assets.store.home import Cell

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_BUILT_IN = Observation(values="built in", notes=[], cryptos_read={})


def candle_files(study: "Study", crypto: str) -> Origin:
    digests = study.source.digests_of(crypto)
    return Origin([(path.name, found) for path, found in digests.items()], digests)


def fold_file(study: "Study", cell: Cell) -> Origin:
    digests = study.source.digests_of(cell)
    return Origin(list(digests.values()), digests)


def window(features: Features, study: "Study", cell: Cell) -> Origin | None:
    """The fold's dates, which rest on every crypto's candles, and the values of the added features."""
    if not study.source.has(cell):
        raise InputError(f"{cell} is not in {study.source.description}")
    if (windows := windows_of(study)) is None:
        return None
    if (seen := _last_seen(features, study, cell.crypto)) is None:
        return None
    dates, context = windows[cell.fold - 1], partial(_inputs(study).context, features, cell.crypto)
    return Origin((dates, seen.values, seen.notes), Cut(dates, features, context, seen.values, seen.notes))


def observe_market(features: Features, study: "Study", cell: Cell) -> None:
    """Read all candles, and call the user's function: it may import other files or read other data."""
    if not study.source.is_at_hand:
        study.source.require_read(cell)
        return
    if windows_of(study) is None:
        observe_coverage(study)
        windows_of(study)
    if (subject := _subject(features, cell.crypto)) in study.observed:
        return
    before = _last_seen(features, study, cell.crypto)
    if features.extra or before is None:
        candles = recent_candles(study.require(CANDLES, cell.crypto))
        seen = _observe(features, cell.crypto, candles, _inputs(study), before)
        if seen != before:
            study.home.store.put(_record_key(features, study, cell.crypto), Output({}, seen.model_dump()))
    study.observed[subject] = True


def observations(study: "Study") -> dict[str, Observation]:
    """All that are current, for a worker."""
    found = {}
    for features in _distinct_features(study):
        for crypto in study.source.cryptos:
            # What cannot be observed is the `problem` of the run that needs it.
            with suppress(InputError, OSError):
                if study.find(CANDLES, crypto) and (seen := _last_seen(features, study, crypto)):
                    found[_subject(features, crypto)] = seen
    return found


def feature_files(study: "Study") -> list[Path]:
    """The user's files that the features of any variant are made from."""
    return [path for features in _distinct_features(study) for path in _inputs(study).files(features)]


def _observe(
    features: Features, crypto: str, candles: pd.DataFrame, inputs: FeatureInputs, before: Observation | None
) -> Observation:
    notes, read = list[str](), dict[str, pd.DataFrame]()
    context = inputs.context(features, crypto, notes)
    added = added_features(candles, features, context.noting(read))
    for name, other in read.items():
        check_clock(candles, crypto, other, name, notes)
    names = table_names(build_features(candles[:WARM_UP_BARS]).columns, added.columns, features, notes)
    values = fingerprint(without_paths(features), list(added), digest(added.to_numpy().tobytes()))
    if features.extra and (before is None or before.values != values):
        refuse_look_ahead(candles, features.extra, context)
    notes += _coverage_notes(features, added.loc[:, added.columns.isin(names)])
    return Observation(
        values=values, notes=notes, cryptos_read={name: inputs.candles_version(name) for name in read}
    )


def _coverage_notes(features: Features, added: pd.DataFrame) -> Iterator[str]:
    for source in sources_of(features):
        columns = columns_of(source, added.columns)
        if columns and (share := added[columns].notna().any(axis=1).mean()) < 0.5:
            yield f"The features of {source} are known on {'under half' if share else 'none'} of the bars."


def _last_seen(features: Features, study: "Study", crypto: str) -> Observation | None:
    """None if the files behind these features have changed since they were read."""
    if features == Features():
        return _BUILT_IN
    if handover := received():
        return handover.observations.get(_subject(features, crypto))
    if (record := study.home.store.find(_record_key(features, study, crypto))) is None:
        return None
    seen, inputs = Observation(**record.facts), _inputs(study)
    is_current = all(
        name in study.source.offered and inputs.candles_version(name) == version
        for name, version in seen.cryptos_read.items()
    )
    return seen if is_current else None


def _record_key(features: Features, study: "Study", crypto: str) -> str:
    """It holds no path, so a project that has moved keeps its work."""
    version, own = _inputs(study).version(features, crypto), study.require(CANDLES, crypto).digest
    return fingerprint(code_version(_observe), without_paths(features), crypto, own, version)


def _subject(features: Features, crypto: str) -> str:
    return fingerprint(features, crypto)


def _inputs(study: "Study") -> FeatureInputs:
    return cast(FeatureInputs, study.observed.setdefault("feature_inputs", FeatureInputs(study.source)))


def _distinct_features(study: "Study") -> list[Features]:
    """Those that need more than a crypto's own candles, or leave some out."""
    settings = study.settings
    named = [settings.recipe_of(name).features for name in settings.variant_names if CANDLES in study.stages]
    return list({fingerprint(each): each for each in named if each != Features()}.values())
