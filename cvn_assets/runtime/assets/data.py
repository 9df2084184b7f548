"""`candles` and `captured_fold`."""

from collections.abc import Iterator
from contextlib import suppress

import dagster as dg
import numpy as np

from cvn_assets.dataset.walk_forward import range_notes
from cvn_assets.errors import InputError, StaleError
from cvn_assets.market.quality import CandleSummary, describe_candles
from cvn_assets.pipeline.capturing import capture_fold, load_fold
from cvn_assets.pipeline.sources import Market
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.assets.reporting import (
    Reported,
    materialised,
    plain_failures,
    selected,
    table,
    working_on,
)
from cvn_assets.runtime.partitions import CELLS, CRYPTOS
from cvn_assets.store.fingerprints import code_version
from cvn_assets.store.home import crypto_of

_NOTABLE_FLAT_BARS = 20
_NOTABLE_BAR_MOVE = 0.5
_CANDLE_CHECKS = {
    "valid_bars": "The files read as candles, with no conflicting duplicate and no impossible bar.",
    "no_gaps": "No bar is missing. Rows whose trade would span a gap are left out.",
    "ordinary_bars": "No zero-volume bar, long flat stretch or flash crash. All are valid data.",
    "covers_shared_range": "This crypto does not shorten the range that all cryptos share.",
}


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            "candles",
            description="One row per bar of one crypto: open, high, low, close and volume, in UTC.",
            group_name="data",
            kinds={"pandas", "parquet"},
            code_version=code_version("capture"),
            partitions_def=CRYPTOS,
        )
    ],
    check_specs=[
        dg.AssetCheckSpec(
            name, asset="candles", description=text, blocking=name == "valid_bars", partitions_def=CRYPTOS
        )
        for name, text in _CANDLE_CHECKS.items()
    ],
    can_subset=True,
)
def candles(context: dg.AssetExecutionContext, study: dg.ResourceParam[Study]) -> Iterator[Reported]:
    crypto, market = crypto_of(context.partition_key), study.source
    with plain_failures():
        if not isinstance(market, Market) or crypto not in market.cryptos:
            raise StaleError(f"{market.description} has no candles of {crypto}")
        try:
            made = market.stored_candles(crypto)
        except InputError as error:
            invalid = dg.AssetCheckResult(check_name="valid_bars", passed=False, description=str(error))
            yield from selected(context, None, [invalid])
            return
        summary = describe_candles(market.candles(crypto))
    metadata = {"dagster/row_count": summary.bars, "first": str(summary.first), "last": str(summary.last)}
    metadata["step"] = str(summary.step.to_pytimedelta())
    checks = [*_quality_checks(summary), *_range_check(market, crypto)]
    yield from selected(context, materialised(study, made, metadata), checks)


def _quality_checks(summary: CandleSummary) -> Iterator[dg.AssetCheckResult]:
    yield dg.AssetCheckResult(check_name="valid_bars", passed=True)
    yield _warning(
        "no_gaps",
        not summary.gaps,
        f"{summary.missing_bars:,} bars are missing, in {len(summary.gaps):,} gaps."
        + (f" The first starts at {summary.gaps[0].start}." if summary.gaps else ""),
    )
    yield _warning(
        "ordinary_bars",
        not summary.zero_volume_bars
        and summary.longest_flat_stretch < _NOTABLE_FLAT_BARS
        and summary.largest_bar_move < _NOTABLE_BAR_MOVE,
        f"{summary.zero_volume_bars:,} bars have no volume, the longest flat stretch is "
        f"{summary.longest_flat_stretch:,} bars, and the largest move in a bar is "
        f"{summary.largest_bar_move:.0%}.",
    )


def _range_check(market: Market, crypto: str) -> Iterator[dg.AssetCheckResult]:
    # While another crypto's files are unreadable there is no shared range, and its own check says why.
    with suppress(InputError):
        note = range_notes(market.histories, market.settings.walk_forward).get(crypto)
        yield _warning("covers_shared_range", note is None, note)


def _warning(name: str, passed: bool, description: str | None) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name, passed=passed, severity=dg.AssetCheckSeverity.WARN, description=description
    )


def captured_fold_asset(*, from_candles: bool) -> dg.AssetsDefinition:
    @dg.asset(
        description="One row per bar of a fold's train, val and test windows: its features and its label.",
        deps=[candles] if from_candles else [],
        group_name="data",
        kinds={"numpy", "parquet"},
        code_version=code_version("capture"),
        partitions_def=CELLS,
        output_required=False,
    )
    def captured_fold(
        context: dg.AssetExecutionContext, study: dg.ResourceParam[Study]
    ) -> Iterator[Reported]:
        with working_on(context, study) as cell:
            if cell not in study.source.cells:
                # Cryptos may differ in their folds, and a backfill asks for the whole grid.
                context.log.warning(f"{cell} is not in {study.source.description}, so it is skipped.")
                return
            made = capture_fold(study, cell)
            fold = load_fold(made.artefact)
        splits = {name: split for name, split in fold.splits.items() if len(split)}
        rows = [
            {"split": name, "rows": len(split), "buy_rate": float(np.mean(split.label == 1))}
            | (
                {}
                if split.timestamp is None
                else {"first": str(split.timestamp[0])[:19], "last": str(split.timestamp[-1])[:19]}
            )
            for name, split in splits.items()
        ]
        metadata = {"dagster/row_count": sum(map(len, splits.values())), "features": len(fold.feature_names)}
        notes = {"notes": " ".join(fold.notes)} if fold.notes else {}
        yield materialised(study, made, {**metadata, "splits": table(rows), **notes})

    return captured_fold
