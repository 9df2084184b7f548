"""`candles` and `captured_fold`."""

from collections.abc import Iterator
from contextlib import suppress

import dagster as dg
import numpy as np

from cvn_assets.defs.metadata.presentation import DeclaredCheck, Described, Presentation, table, warning
from cvn_assets.errors import InputError
from cvn_assets.market.quality import CandleSummary, describe_candles
from cvn_assets.pipeline.calendar import coverage_of, observe_coverage
from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.names import CANDLES, FOLD
from cvn_assets.pipeline.pooling import load_rows
from cvn_assets.pipeline.study import Study
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.home import Cell

_NOTABLE_FLAT_BARS = 20
_NOTABLE_BAR_MOVE = 0.5
_CANDLE_CHECKS = (
    DeclaredCheck(
        "valid_bars", "The files read as candles, with no conflicting duplicate and no impossible bar.", True
    ),
    DeclaredCheck("no_gaps", "No bar is missing. Rows whose trade would span a gap are left out.", False),
    DeclaredCheck(
        "ordinary_bars", "No zero-volume bar, long flat stretch or flash crash. All are valid data.", False
    ),
    DeclaredCheck("covers_shared_range", "This crypto's candles cover every fold.", False),
)


def _describe_candles(study: Study, crypto: str, stored: Artefact) -> Described:
    valid = dg.AssetCheckResult(check_name="valid_bars", passed=not stored.blocks, description=stored.blocks)
    if stored.blocks:
        return {}, [valid]
    summary = describe_candles(load_table(stored))
    metadata = {"dagster/row_count": summary.bars, "first": str(summary.first), "last": str(summary.last)}
    metadata["step"] = str(summary.step.to_pytimedelta())
    return metadata, [valid, *_quality_checks(summary), *_range_check(study, crypto)]


def _quality_checks(summary: CandleSummary) -> Iterator[dg.AssetCheckResult]:
    yield warning(
        "no_gaps",
        not summary.gaps,
        f"{summary.missing_bars:,} bars are missing, in {len(summary.gaps):,} gaps."
        + (f" The first starts at {summary.gaps[0].start}." if summary.gaps else ""),
    )
    yield warning(
        "ordinary_bars",
        not summary.zero_volume_bars
        and summary.longest_flat_stretch < _NOTABLE_FLAT_BARS
        and summary.largest_bar_move < _NOTABLE_BAR_MOVE,
        f"{summary.zero_volume_bars:,} bars have no volume, the longest flat stretch is "
        f"{summary.longest_flat_stretch:,} bars, and the largest move in a bar is "
        f"{summary.largest_bar_move:.0%}.",
    )


def _range_check(study: Study, crypto: str) -> Iterator[dg.AssetCheckResult]:
    # While another crypto's files are unreadable there is no shared range, and its own check says why.
    with suppress(InputError):
        observe_coverage(study)
        remark = (coverage := coverage_of(study)) and coverage.remark_on(crypto)
        yield warning("covers_shared_range", not remark, f"{crypto} is {remark}" if remark else None)


def _describe_fold(_study: Study, _cell: Cell, stored: Artefact) -> Described:
    if stored.blocks:
        return {}, []
    fold = load_rows(stored)
    splits = {name: split for name, split in fold.splits.items() if len(split)}
    rows = [
        {"split": name, "rows": len(split), "buy_rate": float(np.mean(split.label == 1))}
        | (
            {}
            if split.timestamp is None
            else {"first": str(split.timestamp.min())[:19], "last": str(split.timestamp.max())[:19]}
        )
        for name, split in splits.items()
    ]
    metadata = {"dagster/row_count": sum(map(len, splits.values())), "features": len(fold.feature_names)}
    notes = {"notes": " ".join(fold.notes)} if fold.notes else {}
    cryptos = {"cryptos": ", ".join(fold.cryptos)} if fold.cryptos else {}
    return {**metadata, "splits": table(rows), **cryptos, **notes}, []


PRESENTATIONS = {
    CANDLES: Presentation("data", ("pandas", "parquet"), _describe_candles, _CANDLE_CHECKS),
    FOLD: Presentation("data", ("numpy", "parquet"), _describe_fold),
}
