"""`cvn history`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption, JsonOption

if TYPE_CHECKING:
    from cvn_assets.store.history import Manifest
    from cvn_assets.store.home import Home

_MOST_CHANGES_SHOWN = 6


def history(
    home: HomeOption = DEFAULT_HOME,
    crypto: Annotated[
        str | None, typer.Option(metavar="NAME", help="List this crypto's model versions instead.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the home's finished studies, newest first, with what changed and where their files are.

    \b
    Examples:
      cvn history
      cvn history --json
      cvn history --crypto BTC_USDT
    """
    if crypto is None:
        _list_studies(home, as_json)
    else:
        _list_versions(home, crypto, as_json)


def _list_versions(home: Path, crypto: str, as_json: bool) -> None:
    from cvn_assets.cli.model_versions import describe_version, log_named, remarks_on, version_entry
    from cvn_assets.registry.adoption import describe_recipe

    log = log_named(home, crypto)
    current, *earlier = (version.number for version in log.lineage())
    states = {current: "current", **dict.fromkeys(earlier, "replaced")}
    entries, texts = [], []
    for made in (entry for entry in log.entries() if entry.action == "refit"):
        version, state = made.version, states.get(made.version.number, "rolled back")
        entry = {**version_entry(log.home, version), **made.model_dump(mode="json", include={"at"})}
        entries.append({**entry, "state": state})
        details = {
            "recipe": describe_recipe(version.recipe),
            "study": version.study,
            "notes": " ".join(remarks_on(version)),
            "model": entry["model"] or "missing or damaged",
        }
        texts.append(_titled(f"{made.at:%F %R} UTC  {state}  {describe_version(version)}", details))
    print(json.dumps(entries, indent=1) if as_json else "\n\n".join(texts))


def _list_studies(home: Path, as_json: bool) -> None:
    from cvn_assets.store.history import list_studies
    from cvn_assets.store.opening import open_used_home

    opened = open_used_home(home)
    entries = [_entry(opened, manifest) for manifest in list_studies(opened)] if opened else []
    if opened and entries:
        entries[0]["out_of_date"] = _why_out_of_date(opened)
    if as_json:
        print(json.dumps(entries, indent=1))
    else:
        print("\n\n".join(map(_as_text, entries)) or f"No study has finished in {home}. `cvn run` makes one.")


def _entry(home: "Home", manifest: "Manifest") -> dict[str, Any]:
    from cvn_assets.store.home import PREDICTIONS, REPORT, RESULTS

    if home.bucket:
        home.store.fetch(manifest.files.values())
    files = {name: str(home.store.path_of(stored)) for name, stored in manifest.files.items()}
    return {
        **manifest.model_dump(mode="json", include={"study", "finished", "decision", "summary", "changes"}),
        "report": files.get(REPORT),
        "results": files.get(RESULTS),
        "predictions": files.get(PREDICTIONS),
        "models": {name: path for name, path in files.items() if name.endswith(".cvn")},
    }


def _why_out_of_date(home: "Home") -> str | None:
    from cvn_assets.errors import CvnError
    from cvn_assets.pipeline.adopting import as_it_stands
    from cvn_assets.pipeline.publishing import why_out_of_date

    try:
        return why_out_of_date(as_it_stands(home))
    except (CvnError, OSError) as error:
        return str(error)


def _as_text(entry: dict[str, Any]) -> str:
    changes = entry["changes"][:_MOST_CHANGES_SHOWN]
    if more := len(entry["changes"]) - len(changes):
        changes.append(f"and {more} more")
    details = {
        "out of date": entry.get("out_of_date"),
        "changed": "; ".join(changes),
        "report": entry["report"],
        "results": entry["results"],
    }
    title = f"{entry['finished'][:16].replace('T', ' ')} UTC  {entry['decision']}  {entry['study']}"
    return _titled(title, details)


def _titled(title: str, details: dict[str, Any]) -> str:
    return "\n".join([title, *(f"  {name:<12}{text}" for name, text in details.items() if text)])
