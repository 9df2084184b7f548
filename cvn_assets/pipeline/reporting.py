"""The stage that writes the report, and what it takes from the study."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from cvn_assets.evaluation.statements import listed
from cvn_assets.pipeline import names
from cvn_assets.pipeline.calendar import data_notes
from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.cell_status import CellStatus, cell_results
from cvn_assets.pipeline.code_version import library_version
from cvn_assets.pipeline.deciding import load_outcome, study_fingerprint
from cvn_assets.pipeline.manifest import files_of, manifest_of
from cvn_assets.pipeline.scoring import IMPORTANCE_FILE, load_scores
from cvn_assets.pipeline.stage import Given, Origin
from cvn_assets.report.sections.importance import mean_shares
from cvn_assets.report.study import render_report
from cvn_assets.report.study_inputs import Earlier, Measured, ReportContext, ReportedCell
from cvn_assets.settings.durations import duration_name
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefacts import Artefact, Output
from cvn_assets.store.bucket import STORE_VARIABLE
from cvn_assets.store.history import placed
from cvn_assets.store.home import REPORT, Home

if TYPE_CHECKING:
    from cvn_assets.pipeline.study import Study

_REPORTED_LIBRARIES = ("cvn-assets", "dagster", "numpy", "pandas", "scipy", "xgboost", "lightgbm")


class _Reported(NamedTuple):
    context: ReportContext
    cells: Sequence[CellStatus]
    candles: Mapping[str, Artefact]


def report_context(study: "Study", _: None) -> Origin:
    """The date is not in the key, so an unchanged study keeps its report."""
    settings = study.settings
    learners = [settings.recipe_of(name).learner for name in settings.variant_names]
    context = ReportContext(
        source=study.source.description,
        synthetic=study.source.is_synthetic,
        command=_command(study.home),
        fingerprint=study_fingerprint(study),
        versions={name: library_version(name) for name in (*_REPORTED_LIBRARIES, *learners)},
        notes=tuple(data_notes(study)),
        baseline=_describe_baseline(settings),
        differences={name: settings.differences(name) for name in settings.variant_names},
        checksums=_checksums(study),
        earlier=_earlier(study),
    )
    cells = cell_results(study, None)
    cryptos = study.source.cryptos if names.CANDLES in study.stages else []
    candles = {crypto: found for crypto in cryptos if (found := study.find(names.CANDLES, crypto))}
    key = context, cells.key, [found.digest for found in candles.values()]
    return Origin(key, _Reported(context, cells.value, candles))


def _command(home: Home) -> str:
    """A study in a bucket has many homes, and its report is the same in all."""
    if home.bucket:
        return f"{STORE_VARIABLE}={shlex.quote(str(home.bucket))} cvn run"
    return shlex.join(["cvn", "run", "--home", str(home.root)])


def _describe_baseline(settings: Settings) -> str:
    recipe = settings.recipe_of(settings.gate.baseline)
    own, shared = dict(recipe), dict(settings)
    tables = [name for name in ("features", "label", "weights", "trees") if own[name] != shared[name]]
    apart = f", and its own {listed(tables)}" if tables else ""
    return f"{recipe.learner} with {recipe.loss.description}{', pooled' * recipe.pooled}{apart}"


def _checksums(study: "Study") -> dict[str, str]:
    folder = study.settings.data.candles or study.settings.data.folds
    return {
        os.path.relpath(path, folder): digest
        for _, digests in study.source.all_digests()
        for path, digest in digests.items()
    }


def _earlier(study: "Study") -> Earlier | None:
    own = placed(study.home, manifest_of(study, files_of(study, "cell", study.source.cells)))
    return Earlier(**dict(own.follows), changes=own.changes) if own.follows else None


def write_report(given: Given, settings_toml: str) -> Output:
    reported: _Reported = given.origin
    scored = {one.cell.crypto: one.scores for one in reported.cells if one.scores}
    measured = Measured(
        _timeframes(scored, reported.candles),
        mean_shares(json.loads(one.scores.read(IMPORTANCE_FILE)) for one in reported.cells if one.scores),
        (lambda crypto: load_table(reported.candles[crypto])["close"]) if reported.candles else None,
    )
    outcome, cells = load_outcome(given.inputs[names.DECISION]), list(map(_reported_cell, reported.cells))
    return Output({REPORT: render_report(outcome, cells, reported.context, measured, settings_toml).encode()})


def _reported_cell(status: CellStatus) -> ReportedCell:
    facts = status.scores.facts if status.scores else {}
    return ReportedCell(
        *status.cell,
        {str(branch) if any(branch) else "": verdict for branch, verdict in status.verdicts.items()},
        status.problem,
        facts.get("notes", ()),
        facts.get("dates", {}),
    )


def _timeframes(scored: Mapping[str, Artefact], candles: Mapping[str, Artefact]) -> list[str]:
    """Without candles, the usual step between the test rows of one cell of each crypto."""
    steps = {pd.Timedelta(found.facts["step"]) for found in candles.values() if not found.blocks}
    for stored in () if candles else scored.values():
        scores = load_scores(stored)[0]
        if scores.clock == "time" and len(gaps := np.diff(np.unique(scores.time))):
            steps.add(pd.Timedelta(np.quantile(gaps, 0.5, method="lower")))
    return list(map(duration_name, sorted(steps)))


def load_text(stored: Artefact) -> str:
    return stored.read().decode()
