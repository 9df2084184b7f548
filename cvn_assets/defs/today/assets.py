"""`current_model`, `health` and `signals`, as they are launched for one crypto."""

import warnings
from collections.abc import Iterator

import dagster as dg

from cvn_assets.defs.failures import plain_failures
from cvn_assets.defs.partitions import CRYPTOS
from cvn_assets.defs.run_log import logging_to
from cvn_assets.defs.today.names import HEALTH, MEANINGS, MODEL, SIGNALS, STEP
from cvn_assets.defs.today.recording import Event, Recording
from cvn_assets.live.refit import refit
from cvn_assets.pipeline.names import CANDLES, DECISION
from cvn_assets.pipeline.study import Study
from cvn_assets.store.home import crypto_of

_ASSETS = {
    MODEL: (
        "The model in use. Materialising it refits on the newest bars; after a fault, the old model stays.",
        [CANDLES, DECISION],
    ),
    HEALTH: (
        "Whether the current model still does what its study led one to expect.",
        [MODEL, CANDLES],
    ),
    SIGNALS: (
        "The last finished bar's probability, and whether to trade it, as `cvn signals` gave them.",
        [MODEL, HEALTH, CANDLES, DECISION],
    ),
}


def build_todays_assets() -> dg.AssetsDefinition:
    def body(context: dg.AssetExecutionContext, study: dg.ResourceParam[Study]) -> Iterator[Event]:
        crypto = crypto_of(context.partition_key)
        outputs = {key.to_user_string() for key in context.selected_asset_keys}
        checked = {key.asset_key.to_user_string() for key in context.selected_asset_check_keys}
        recording = Recording(context.op_execution_context, study.home, outputs, checked)
        with plain_failures():
            with logging_to(context.log):
                outcomes = refit(study.home, [crypto]) if MODEL in outputs else []
            yield from recording.record(outcomes, only=crypto)
        recording.finish()

    specs = [
        dg.AssetSpec(
            name, deps=deps, description=text, group_name="today", kinds={"python"}, partitions_def=CRYPTOS
        )
        for name, (text, deps) in _ASSETS.items()
    ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*partitions_def on an AssetCheckSpec.*")
        checks = [
            dg.AssetCheckSpec(name, asset=asset, description=meaning, partitions_def=CRYPTOS)
            for asset, meanings in MEANINGS.items()
            for name, meaning in meanings.items()
        ]
        return dg.multi_asset(name=STEP, specs=specs, check_specs=checks, can_subset=True)(body)
