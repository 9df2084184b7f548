"""Showing stored work at the home's documented paths, and entering a finished study in the history."""

from pathlib import Path
from typing import get_args

from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.cell_status import cell_statuses
from cvn_assets.pipeline.deciding import study_fingerprint
from cvn_assets.pipeline.manifest import files_of, manifest_of
from cvn_assets.pipeline.names import DECISION, RESULTS
from cvn_assets.pipeline.rolling_up import TABLE_COLUMNS
from cvn_assets.pipeline.stage import Scope
from cvn_assets.pipeline.study import Study
from cvn_assets.report.study import mark_out_of_date
from cvn_assets.store import latest_files
from cvn_assets.store.database import replace_results
from cvn_assets.store.following import share_report
from cvn_assets.store.history import add_study, latest_study
from cvn_assets.store.home import REPORT, Cell, Pool, folder_of


def publish_partition(study: Study, partition: Cell | Pool) -> None:
    """Make its folder hold its current work, and nothing stale such as a blocked fold's models."""
    files = files_of(study, "cell" if isinstance(partition, Cell) else "pool", [partition])
    latest_files.show(study.home, files, clearing=study.home.root / folder_of(partition))


def publish_study(study: Study) -> None:
    """Make it the latest study, once it is rolled up.

    While cells are still due it is not finished, and may not take the place of a study that is.
    """
    if not all(study.find(stage.name) for stage in study.roll_up):
        return
    is_finished = not any(status.is_due for status in cell_statuses(study))
    if not is_finished and latest_study(study.home):
        return
    files = current_files(study)
    latest_files.show(study.home, files, clearing=study.home.cells)
    if is_finished:
        add_study(study.home, manifest_of(study, files))
        share_report(study.home, files[REPORT], files[REPORT])
    table = load_table(study.require(RESULTS))
    values = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    replace_results(study.home, TABLE_COLUMNS, [dict(zip(TABLE_COLUMNS, row, strict=True)) for row in values])


def why_out_of_date(study: Study) -> str | None:
    """Why the latest finished study does not speak for the present data, settings and code."""
    latest = latest_study(study.home)
    if latest is None or (study.find(DECISION) and study_fingerprint(study) == latest.study):
        return None
    cells = cell_statuses(study)
    if not (due := [status for status in cells if status.is_due]):
        return "The cells have not been rolled up with the present data and settings."
    return f"{len(due)} of {len(cells)} cells are due. The first, {due[0].cell}: {due[0].problem}."


def mark_report(study: Study, reason: str) -> None:
    """Put a notice on the report that the home shows. The one in the history stays as it was."""
    home = study.home
    if (latest := latest_study(home)) and REPORT in latest.files:
        page = mark_out_of_date(home.store.read(latest.files[REPORT]).decode(), reason)
        marked = home.store.add(page.encode(), REPORT)
        share_report(home, latest.files[REPORT], marked)
        latest_files.show(home, {REPORT: marked})


def current_files(study: Study) -> dict[str, str]:
    """The stored object behind each path of the home, for all work that is current."""
    return {
        path: stored
        for scope in get_args(Scope)
        for path, stored in files_of(study, scope, study.partitions(scope)).items()
    }


def path_of(study: Study, stage: str) -> Path:
    """Of a roll-up's main file: its documented one, unless that still shows the last finished study."""
    artefact = study.require(stage)
    name, stored = next(iter(artefact.objects.items()))
    return (
        study.home.root / name if latest_files.shown_object(study.home, name) == stored else artefact.path()
    )
