"""`cvn run`."""

import typer

from cvn_assets.cli.options import (
    DEFAULT_HOME,
    BuyClassOption,
    CandlesOption,
    ConfigOption,
    FoldsOption,
    HomeOption,
    JsonOption,
    WorkersOption,
)


def run(
    candles: CandlesOption = None,
    folds: FoldsOption = None,
    buy_class: BuyClassOption = None,
    config: ConfigOption = None,
    home: HomeOption = DEFAULT_HOME,
    workers: WorkersOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole study and print its decision.

    Only what has changed is computed. With no data named or remembered, it runs on a synthetic market.
    Exits 0 when every cell was evaluated, 1 when one was blocked or failed, and 2 on bad input.

    \b
    Examples:
      cvn run
      cvn run --candles user_data/data/binance --config cvn.toml
      cvn run --folds my_folds --json
    """
    from cvn_assets.cli.run_output import print_json, print_text
    from cvn_assets.cli.run_progress import progress_bar
    from cvn_assets.cli.watching import watch_models
    from cvn_assets.errors import InputError
    from cvn_assets.pipeline.adopting import adopt
    from cvn_assets.pipeline.cell_status import cell_statuses
    from cvn_assets.pipeline.names import REPORT
    from cvn_assets.pipeline.placement import home_for_study
    from cvn_assets.runtime.notices import alert_targets
    from cvn_assets.runtime.processes import start_importing
    from cvn_assets.store.batch_lock import sole_batch
    from cvn_assets.tracking.publishing import publish

    alert_targets()  # A mistyped target is better found now than when there is something to report.
    opened = home_for_study(home, config, candles, folds)
    with sole_batch(opened):
        study = adopt(opened, config, candles, folds, buy_class)
        if any(status.is_due for status in cell_statuses(study)) or not study.find(REPORT):
            start_importing()
        from cvn_assets.runtime.runner import run_study

        with progress_bar(study) as progress:
            study, computed = run_study(study, workers, progress)
        cells = cell_statuses(study)
        if all(status.is_unreadable for status in cells):
            raise InputError(f"no fold could be read; {cells[0].cell} {cells[0].problem}")
        (print_json if as_json else print_text)(study, cells, computed)
    publish(opened)
    watch_models(opened, as_json)
    raise typer.Exit(1 if any(status.problem for status in cells) else 0)
