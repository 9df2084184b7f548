"""The stage that calibrates a cell's models on val and scores them on test."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cvn_assets.dataset.fold import Fold, with_test_split
from cvn_assets.dataset.fold_exits import exits_of
from cvn_assets.evaluation.cell import CellScores
from cvn_assets.evaluation.predictions_file import cell_predictions
from cvn_assets.evaluation.scores import Candidate, forecasts_of, score_forecasts
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.training.booster_fit import BoosterFit
from cvn_assets.models.training.recipe import TrainedRecipe, complete_model
from cvn_assets.pipeline.capturing import PROVENANCE_FILE, load_fold
from cvn_assets.pipeline.modelling import load_fit
from cvn_assets.pipeline.names import model_name
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.limits import Trading
from cvn_assets.settings.training import CALIBRATIONS, CalibrationMethod
from cvn_assets.store.artefacts import Artefact, Output

IMPORTANCE_FILE = "importance.json"


def calibrate_and_score(
    given: Given,
    variants_by_label: Sequence[Sequence[str]],
    captures: Mapping[str, str],
    pooled: Sequence[str],
    method: CalibrationMethod,
    trading: Trading,
) -> Output:
    """Fit every calibrator on val and score it on test. Keep a model, and its predictions, with `method`.

    `captures` names the stage that made each variant's rows. Variants of one label have the same test rows.
    """
    files, models, importance, notes = {}, {}, {}, dict[str, None]()
    for number, variants in enumerate(variants_by_label):
        candidates = []
        for variant in variants:
            captured = given.inputs[captures[variant]]
            fold, fit = with_test_split(load_fold(captured)), load_fit(given.inputs[model_name(variant)])
            provenance = _provenance(captured, fold, given.cell.crypto)
            if variant in pooled:
                fit, provenance = scored_on(fold, fit), provenance.as_pooled()
            trained = {
                each: complete_model(fit, fold, each, provenance, trading=trading) for each in CALIBRATIONS
            }
            candidates += [_candidate(variant, one) for one in trained.values()]
            models[f"models/{variant}.cvn"] = trained[method].model.to_bytes()
            importance[variant] = dict(zip(fit.record.columns.names, fit.record.importance, strict=True))
            notes |= dict.fromkeys(fold.notes)
        assert fold.test is not None
        is_buy, forecasts = forecasts_of(
            str(given.cell),
            fold.test,
            candidates,
            method,
            val=exits_of(fold.val),
            crypto_of_rows=fold.test.crypto,
        )
        of_label = score_forecasts(*given.cell, is_buy, forecasts, calibration=method, trading=trading)
        suffix = f"-{variants[0]}" if number else ""
        files[f"scores{suffix}.bin"] = of_label.to_bytes()
        kept = [one for one in forecasts if one.calibration == method]
        files[f"predictions{suffix}.parquet"] = cell_predictions(*given.cell, is_buy, kept)
    files[IMPORTANCE_FILE] = json.dumps(importance).encode()
    return Output(files | models, {"notes": list(notes), "dates": _dates(fold)})


def scored_on(fold: Fold, fit: BoosterFit) -> BoosterFit:
    """A pool's trees with their margins on one crypto's rows, on which it is then calibrated."""
    schema = fit.record.columns
    order = [fold.feature_names.index(name) for name in schema.names]
    margins = {
        name: fit.booster.margins(schema.recoded(split.features[:, order], fold.categories))
        for name, split in fold.splits.items()
        if name != "train"
    }
    return replace(fit, val_margins=margins["val"], test_margins=margins.get("test"))


def _provenance(captured: Artefact, fold: Fold, crypto: str) -> Provenance:
    if PROVENANCE_FILE in captured.objects:
        return Provenance.model_validate_json(captured.read(PROVENANCE_FILE))
    return Provenance.of(fold, crypto)


def _dates(fold: Fold) -> dict[str, list[str]]:
    return {
        name: [pd.Timestamp(time, tz="UTC").isoformat() for time in (times.min(), times.max())]
        for name, split in fold.splits.items()
        if (times := split.timestamp) is not None and times.dtype.kind == "M"
    }


def _candidate(variant: str, trained: TrainedRecipe) -> Candidate:
    model, fit = trained.model, trained.fit
    assert fit.test_margins is not None and trained.test_probability is not None
    return Candidate(
        variant,
        model.calibrator.method,
        fit.best_iteration,
        fit.test_margins,
        trained.test_probability,
        model.theta,
        model.theta_trade,
        trained.val_probability,
    )


def load_scores(stored: Artefact) -> list[CellScores]:
    """Those of each label."""
    return [CellScores.from_bytes(stored.read(name)) for name in stored.objects if name.startswith("scores")]


def read_predictions(stored: Artefact) -> list[bytes]:
    return [stored.read(name) for name in stored.objects if name.startswith("predictions")]


def load_score_rows(stored: Artefact) -> pd.DataFrame:
    return pd.DataFrame([row for scores in load_scores(stored) for row in scores.rows])
