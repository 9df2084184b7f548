"""The stage that writes the report, and what it takes from the study."""

import shlex
from typing import TYPE_CHECKING

from cvn_assets.pipeline import names
from cvn_assets.pipeline.calendar import data_notes
from cvn_assets.pipeline.cell_status import cell_results
from cvn_assets.pipeline.code_version import library_version
from cvn_assets.pipeline.deciding import load_outcome, study_fingerprint
from cvn_assets.pipeline.stage import Given, Origin
from cvn_assets.report.study import ReportContext, ReportedCell, render_report
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.bucket import STORE_VARIABLE
from cvn_assets.store.home import REPORT, Home

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_REPORTED_LIBRARIES = ("cvn-assets", "dagster", "xgboost", "lightgbm", "numpy", "pandas", "scipy")


def report_context(study: "Study", _: None) -> Origin:
    context = ReportContext(
        source=study.source.description,
        synthetic=study.source.is_synthetic,
        command=_command(study.home),
        fingerprint=study_fingerprint(study),
        versions={name: library_version(name) for name in _REPORTED_LIBRARIES},
        notes=tuple(data_notes(study)),
    )
    cells = cell_results(study, None)
    return Origin((context, cells.key), (context, cells.value))


def _command(home: Home) -> str:
    """A study in a bucket has many homes, and its report is the same in all."""
    if home.bucket:
        return f"{STORE_VARIABLE}={shlex.quote(str(home.bucket))} cvn run"
    return shlex.join(["cvn", "run", "--home", str(home.root)])


def write_report(given: Given, settings_toml: str) -> Output:
    context: ReportContext
    context, cells = given.origin
    reported = [
        ReportedCell(
            one.cell.crypto,
            one.cell.fold,
            one.verdict,
            one.problem,
            tuple(one.scores.facts["notes"]) if one.scores else (),
        )
        for one in cells
    ]
    page = render_report(load_outcome(given.inputs[names.DECISION]), reported, context, settings_toml)
    return Output({REPORT: page.encode()})


def load_text(stored: Artefact) -> str:
    return stored.read().decode()
