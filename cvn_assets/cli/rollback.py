"""`cvn rollback`."""

from pathlib import Path
from typing import Annotated

import typer

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption
from cvn_assets.errors import InputError


def rollback(
    home: HomeOption = DEFAULT_HOME,
    crypto: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Make this crypto's previous model current, and leave the lock."),
    ] = None,
) -> None:
    """Undo the last `cvn lock`, or with --crypto the last refit of one crypto.

    Each use goes back one step, as far as the study's own baseline or the crypto's first model.

    \b
    Examples:
      cvn rollback --home studies/15m
      cvn rollback --crypto BTC_USDT
    """
    if not crypto:
        _undo_lock(home)
    elif crypto[1:]:
        # A single option would silently take the last name.
        raise InputError("--crypto is given more than once; roll back one crypto at a time")
    else:
        _undo_refit(home, crypto[0])


def _undo_refit(home: Path, crypto: str) -> None:
    from cvn_assets.cli.model_versions import describe_version, log_named
    from cvn_assets.tracking.publishing import publish

    log = log_named(home, crypto)
    undone, restored = log.roll_back()
    print(f"Rolled back version {undone.number} of {log.crypto}. It now has {describe_version(restored)}.")
    if restored.number != undone.previous:
        print(
            "The versions that were current in between are passed over: their files are missing or damaged."
        )
    publish(log.home)


def _undo_lock(home: Path) -> None:
    from cvn_assets.registry.adoption import describe_recipe
    from cvn_assets.registry.baseline import rollback_baseline
    from cvn_assets.settings.study import Settings
    from cvn_assets.store.following import changing_baseline
    from cvn_assets.store.opening import open_used_home
    from cvn_assets.store.stored_settings import StoredSettings

    opened = open_used_home(home)
    settings = StoredSettings.read(opened).settings if opened else Settings()
    with changing_baseline(opened):
        undone, restored = rollback_baseline(home)
    name = settings.gate.baseline
    now = restored or f"{name} ({describe_recipe(settings.recipe_of(name))})"
    print(f"Rolled back {undone.variant}. The baseline is now {now}.")
