"""`cvn train`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from cvn_assets.cli.options import (
    DEFAULT_HOME,
    BuyClassOption,
    ConfigOption,
    HomeOption,
    JsonOption,
    LabelOption,
    SplitAtOption,
    SplitOption,
    TimeOption,
    ValFractionOption,
)
from cvn_assets.errors import InputError


def train(
    folds: Annotated[
        list[Path],
        typer.Argument(
            metavar="FOLD...",
            help="A fold, as parquet, feather, CSV or xlsx. A pooled recipe takes one for each crypto.",
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    config: ConfigOption = None,
    home: HomeOption = DEFAULT_HOME,
    variant: Annotated[
        str | None, typer.Option("--variant", metavar="NAME", help="Train this variant of the study.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Train without the forensic checks.")] = False,
    crypto: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The fold's crypto, if its file name does not say. Of several, the one to calibrate for.",
        ),
    ] = None,
    as_json: JsonOption = False,
    label: LabelOption = None,
    buy_class: BuyClassOption = None,
    time: TimeOption = None,
    split: SplitOption = None,
    split_at: SplitAtOption = None,
    val_fraction: ValFractionOption = None,
) -> None:
    """Train one model on a fold, calibrate it on the val rows and save it.

    The recipe is the one that `cvn lock` adopted, or else the study's baseline. CVN_LOSS_FUNCTION,
    CVN_FOCAL_GAMMA and CVN_FOCAL_ALPHA override its loss. Exits 1 on a blocked fold or a failed fit, and 2 on
    bad input.

    \b
    Examples:
      cvn train fold.parquet -o model.cvn
      cvn train table.csv --label target --val-fraction 0.2 -o model.cvn
      cvn train .cvn/cells/*/5/captured-fold-*.parquet --variant pooled -o model.cvn
      CVN_LOSS_FUNCTION=focal CVN_FOCAL_GAMMA=1 cvn train fold.parquet -o model.cvn
    """
    if output.is_dir() or output.resolve() in {path.resolve() for path in (*folds, config) if path}:
        raise InputError(f"--output takes a file of its own, such as model.cvn; got {output}")

    from cvn_assets.dataset.fold_table import read_fold
    from cvn_assets.models.model import model_path
    from cvn_assets.pipeline.given_folds import GivenFold
    from cvn_assets.pipeline.single_model import train_model
    from cvn_assets.settings.file import load_settings

    target = model_path(output)
    if config and buy_class is None:
        buy_class = load_settings(config).data.buy_class
    read = partial(
        read_fold,
        label=label,
        time=time,
        split=split,
        split_at=split_at,
        val_fraction=val_fraction,
        buy_class=buy_class,
    )
    given = [GivenFold(path, read(path), has_own_label=label is None) for path in folds]
    model, summary = train_model(given, home, config, variant=variant, check=not force, crypto=crypto)
    model.save(target)
    print(json.dumps({"model": str(output), **summary}) if as_json else _as_text(output, summary))


def _as_text(output: Path, summary: dict[str, Any]) -> str:
    from cvn_assets.registry.adoption import describe_choices
    from cvn_assets.settings.training import Recipe

    recipe = Recipe.checked(summary["recipe"])
    lines = [
        f"Saved {output}.",
        f"Recipe       {', '.join(dict.fromkeys([summary['variant'], *describe_choices(recipe)]))}",
        f"Loss         {recipe.loss.description}; from {summary['source']}",
        "Trees        {best_iteration}".format(**summary),
        "Calibration  {calibration}; BUY from a probability of {theta:.4f}".format(**summary),
    ]
    if (theta_trade := summary["theta_trade"]) is None:
        lines.append("Trading      stand aside: val does not show that trades would pay their costs")
    else:
        lines.append(f"Trading      on val, trades paid their costs from a probability of {theta_trade:.4f}")
    if test := summary["test"]:
        shown = (f"{name} {value:.4f}" for name, value in test.items())
        lines.append(f"On test      {', '.join(shown)}")
    else:
        lines.append("On test      not measured: the fold has no test rows with labels of both classes")
    return "\n".join(lines + [f"Note         {note}" for note in summary["notes"]])
