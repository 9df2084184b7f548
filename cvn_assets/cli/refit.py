"""`cvn refit`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption

if TYPE_CHECKING:
    from cvn_assets.live.refit import RefitOutcome
    from cvn_assets.store.home import Home


def refit(
    crypto: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Refit only this crypto. It can be repeated.")
    ] = None,
    home: HomeOption = DEFAULT_HOME,
    allow_older: Annotated[
        bool, typer.Option("--allow-older", help="Replace even a model that learnt from later candles.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list instead of text.")] = False,
) -> None:
    """Train each crypto's current model on its newest labelled bars.

    The recipe is the one that `cvn lock` adopted, or else the study's baseline. Where a check or the fit
    fails, the old model stays and the exit code is 1. It is 2 on bad input.

    \b
    Examples:
      cvn refit
      cvn refit --crypto BTC_USDT --json
    """
    from cvn_assets.cli.watching import watch_models
    from cvn_assets.live import refit as live
    from cvn_assets.tracking.publishing import publish

    opened = _home_with_settings(home)
    outcomes = live.refit(opened, crypto, allow_older=allow_older)
    print(json.dumps([_entry(opened, one) for one in outcomes], indent=1) if as_json else _as_text(outcomes))
    publish(opened)
    watch_models(opened, as_json, outcomes)
    has_failed = any(one.is_fault for one in outcomes) or all(one.state == "skipped" for one in outcomes)
    raise typer.Exit(1 if has_failed else 0)


def _home_with_settings(root: Path) -> "Home":
    """Only a settings file starts a new home, so that a wrong folder gives no models of invented data."""
    from cvn_assets.errors import InputError
    from cvn_assets.pipeline.adopting import resume
    from cvn_assets.pipeline.placement import home_for_study
    from cvn_assets.store.opening import open_used_home
    from cvn_assets.store.stored_settings import DEFAULT_CONFIG

    if (home := open_used_home(root)) and home.settings_file.exists():
        return home
    if not DEFAULT_CONFIG.is_file():
        raise InputError(f"there is no study in {root} to refit; start one with `cvn run --candles DIR`")
    return resume(home_for_study(root, None, None, None), None, None, None).home


def _entry(home: "Home", outcome: "RefitOutcome") -> dict[str, Any]:
    from cvn_assets.cli.model_versions import version_entry

    return {
        "crypto": outcome.crypto,
        "state": outcome.state,
        "reason": outcome.reason,
        "checks": {label: check.model_dump() for label, check in outcome.checks.items()},
        "current": outcome.version and version_entry(home, outcome.version),
    }


def _as_text(outcomes: list["RefitOutcome"]) -> str:
    from cvn_assets.cli.model_versions import describe_version, remarks_on
    from cvn_assets.forensics.probe import listing

    width, lines, remarks = max(len(one.crypto) for one in outcomes), [], dict[str, list[str]]()
    for one in outcomes:
        now = describe_version(one.version) if one.version else "it has no model"
        lines.append(f"{one.crypto:<{width}}  {one.state:<9}  {now}")
        lines += [f"  {one.reason}"] if one.reason else []
        for remark in remarks_on(one.version) if one.version else ():
            remarks.setdefault(remark, []).append(one.crypto)
    return "\n".join(lines + [f"Note on {listing(cryptos)}: {remark}" for remark, cryptos in remarks.items()])
