"""`cvn prune`."""

from typing import Annotated

import typer

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption


def prune(
    home: HomeOption = DEFAULT_HOME,
    keep: Annotated[
        int, typer.Option("--keep", min=1, metavar="N", help="How many of the newest to keep.")
    ] = 1,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
) -> None:
    """Delete old studies and free their space. Nothing else deletes results.

    The newest study stays, and so does any that `cvn lock` took its evidence from.

    \b
    Examples:
      cvn prune --dry-run
      cvn prune --keep 5
    """
    from cvn_assets.errors import InputError
    from cvn_assets.pipeline.pruning import prune_home
    from cvn_assets.store.opening import open_used_home

    if (opened := open_used_home(home)) is None:
        raise InputError(f"{home} is not a study's home, so there is nothing to prune")
    pruned = prune_home(opened, keep, dry_run=dry_run)
    removed, freed = ("Would remove", "Would free") if dry_run else ("Removed", "Freed")
    for manifest in pruned.removed:
        print(f"{removed} {manifest.study}, of {manifest.finished:%F %H:%M} UTC")
    print(f"{freed} {pruned.freed_bytes / 1e6:,.1f} MB. Studies kept: {len(pruned.kept)}.")
