"""Whether a home that gets its candles week by week ends up as one that gets them all at once.

    python -m benchmarks.weekly_replay [--weeks 12] [--quick]

Each week of the real 15m candles is followed by `cvn run` and `cvn refit`. It exits 1 if a stored fold
changes, if a week without a new fold trains a cell, or if the two homes differ in the end.
`--quick` makes the same stages in this process, without Dagster and the report, for two variants.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import tomli_w

from benchmarks.sample_folds import real_candles
from benchmarks.timing import CVN, measure
from cvn_assets.live.refit import refit
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.store.fingerprints import digest
from cvn_assets.store.history import latest_study
from cvn_assets.store.home import DECISION, PREDICTIONS, RESULTS, Home
from cvn_assets.store.model_versions import ModelLog, cryptos_with_models
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import StoredSettings
from tests.live.refit_project import FOCAL_VARIANTS, run_study

WEEK = pd.Timedelta(weeks=1)
Update = Callable[[Path], int]
"""Runs the study and the refit of a project's folder, and says how many cells were computed."""


@dataclass(frozen=True)
class State:
    """What a home holds after one update."""

    computed: int
    folds: int
    cells: dict[str, str]
    """The digest of each file of each cell: its fold, checks, fits, scores and models."""
    roll_up: dict[str, str]
    decision: str
    models: dict[str, str]
    """The digest of each crypto's current model."""

    @classmethod
    def of(cls, project: Path, computed: int) -> "State":
        home = Home(project / ".cvn")
        files = [path for path in home.cells.glob("*/*/**/*") if path.is_file() and path.name[0] != "."]
        logs = [ModelLog(home, crypto) for crypto in cryptos_with_models(home)]
        return cls(
            computed,
            len({path.name for path in home.cells.glob("*/[0-9]*")}),
            {str(path.relative_to(home.cells)): digest(path.read_bytes()) for path in files},
            {name: digest((home.root / name).read_bytes()) for name in (RESULTS, PREDICTIONS, DECISION)},
            latest_study(home).decision,
            {log.crypto: digest(log.read_model(log.current())) for log in logs},
        )


def write_candles(project: Path, candles: Mapping[str, pd.DataFrame], weeks_left: int) -> None:
    """All but that many weeks. A crypto that was not listed by then has no file."""
    last = max(table.index[-1] for table in candles.values()) - weeks_left * WEEK
    (project / "candles").mkdir(parents=True, exist_ok=True)
    for name, table in candles.items():
        if table.index[0] < last:
            table.loc[:last].to_parquet(project / "candles" / f"{name}.parquet")


def configure(project: Path, settings: Mapping[str, object]) -> None:
    (project / "cvn.toml").write_text(tomli_w.dumps({"data": {"candles": "candles"}, **settings}))


def replay(
    scratch: Path, candles: Mapping[str, pd.DataFrame], weeks: int, settings: Mapping, update: Update
) -> Iterator[State]:
    """The state after the first run and after each week, and last that of a new home with all the candles."""
    weekly, at_once = scratch / "weekly", scratch / "at once"
    for weeks_left in range(weeks, -1, -1):
        write_candles(weekly, candles, weeks_left)
        configure(weekly, settings)
        yield State.of(weekly, update(weekly))
    calendar = StoredSettings.read(Home(weekly / ".cvn")).settings.walk_forward
    write_candles(at_once, candles, 0)
    configure(at_once, {**settings, "walk_forward": calendar.model_dump(mode="json", exclude_none=True)})
    yield State.of(at_once, update(at_once))


def faults(states: list[State]) -> Iterator[str]:
    *weekly, at_once = states
    for week, (before, after) in enumerate(pairwise(weekly), 1):
        for name in before.cells:
            if before.cells[name] != after.cells.get(name):
                yield f"week {week} changed {name}"
        if after.computed and after.cells.keys() == before.cells.keys():
            yield f"week {week} added no cell, and computed {after.computed}"
        for crypto in before.models:
            if before.models[crypto] == after.models[crypto]:
                yield f"week {week} left the model of {crypto} as it was"
    for part in ("cells", "roll_up", "models"):
        ours, theirs = getattr(weekly[-1], part), getattr(at_once, part)
        for name in sorted(ours.keys() | theirs.keys()):
            if ours.get(name) != theirs.get(name):
                yield f"in the end, {name} differs from that of one run"


def by_commands(project: Path) -> int:
    run = measure(CVN, "run", "--json", cwd=project)
    measure(CVN, "refit", cwd=project)
    return json.loads(run.output)["cells"]["computed"]


def in_this_process(project: Path) -> int:
    home = open_home(project / ".cvn")
    computed = run_study(adopt(home, project / "cvn.toml", None, None))
    refit(home)
    return computed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=12)
    parser.add_argument("--quick", action="store_true")
    asked = parser.parse_args()
    fewer = {"variants": {name: {"enabled": False} for name in FOCAL_VARIANTS if name != "standard"}}
    settings, update = (fewer, in_this_process) if asked.quick else ({}, by_commands)

    states = []
    with TemporaryDirectory() as scratch:
        for state in replay(Path(scratch), real_candles("15m"), asked.weeks, settings, update):
            print(f"{state.folds} folds, {state.computed} cells computed, {state.decision}", flush=True)
            states.append(state)
    found = list(faults(states))
    print(*found, f"{len(found)} faults in {len(state.cells)} files and {len(state.models)} models", sep="\n")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
