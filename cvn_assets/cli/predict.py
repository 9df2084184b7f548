"""`cvn predict`."""

from pathlib import Path
from typing import Annotated

import typer

from cvn_assets.errors import InputError


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="From `cvn train`, or a cell's .cvn file.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The model's features, or raw candles.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a .csv or .parquet file instead of printing."
        ),
    ] = None,
    extra: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:FUNCTION", help="For candles: the features.extra of the model's study."
        ),
    ] = None,
    market: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="For candles: the folder of the other cryptos that the model reads."
        ),
    ] = None,
    series: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FILE", help="For candles: one of the study's features.series. Repeat it for each."
        ),
    ] = None,
    any_crypto: Annotated[
        bool, typer.Option("--any-crypto", help="Score another crypto than the one the model was trained on.")
    ] = False,
) -> None:
    """Print each row's probability of BUY, and a signal of 1 where it reaches the model's threshold, as CSV.

    Columns are matched by name, and a pooled table's rows keep their crypto. Candles must have the model's
    timeframe; their first bars only warm up the features, and each later row is decided at the close of the
    bar that its timestamp opens.

    \b
    Examples:
      cvn predict model.cvn features.parquet
      cvn predict model.cvn BTC_USDT-15m.feather -o signals.csv
      cvn predict model.cvn candles/ETH_USDT-15m.csv --market candles --series funding=funding.csv
    """
    if output and (output.suffix.lower() not in (".csv", ".parquet") or output.is_dir()):
        raise InputError(f"--output takes a .csv or .parquet file, got {output}")
    if output and output.resolve() in (model.resolve(), table.resolve()):
        raise InputError(f"--output would overwrite {output}, which is an input; choose another name")
    files = {name: file for name, _, file in (text.partition("=") for text in series or ())}
    if not all(files.values()):
        raise InputError("--series takes NAME=FILE, such as funding=funding/BTC_USDT.csv")

    from cvn_assets.events import log_event
    from cvn_assets.files import spreadsheet_csv
    from cvn_assets.models.model import load_model
    from cvn_assets.models.scoring.scores_file import scores_path, write_scores
    from cvn_assets.models.scoring.user_files import log_provenance, score_file

    if output:
        scores_path(output)
    loaded = load_model(model)
    scores = score_file(loaded, table, extra, any_crypto=any_crypto, market=market, series=files).astype(
        {"signal": int}
    )
    if output is None:
        print(spreadsheet_csv(scores), end="")
    else:
        write_scores(scores, output)
    log_provenance(loaded, scores)
    log_event(
        "predicted",
        rows=len(scores),
        signals=scores["signal"].sum(),
        theta=loaded.theta,
        theta_trade=loaded.theta_trade,
    )
