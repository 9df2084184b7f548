"""The table of stages. Dagster's assets, the plan of `cvn run` and each cell's status all come from it."""

from collections.abc import Iterator
from pathlib import Path

from cvn_assets import report
from cvn_assets.forensics.checks import CHECKS
from cvn_assets.pipeline import capturing, deciding, examining, modelling, observing, reporting, rolling_up
from cvn_assets.pipeline.cell_status import cell_results
from cvn_assets.pipeline.names import (
    CANDLES,
    COMPARISON,
    DECISION,
    DERIVATIVES,
    FOLD,
    PREDICTIONS,
    REPORT,
    RESULTS,
    VERDICT,
    model_name,
)
from cvn_assets.pipeline.stage import Stage
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe
from cvn_assets.store.stored_settings import as_toml

_TEMPLATES = tuple(sorted(Path(report.__file__).parent.glob("templates/*.j2")))


def stages_of(settings: Settings) -> dict[str, Stage]:
    """By name, each after all those that it depends on."""
    groups = (_data(settings), _forensics(settings), _models(settings), _decision(settings))
    return {stage.name: stage for group in groups for stage in group}


def _data(settings: Settings) -> Iterator[Stage]:
    fold = "One row per bar of a fold's train, val and test windows: its features and its label."
    if settings.data.folds:
        yield Stage(
            FOLD,
            fold,
            "cell",
            capturing.read_fold_file,
            capturing.load_fold_table,
            settings={"buy_class": settings.data.buy_class},
            origin=observing.fold_file,
            on_demand=True,
        )
        return
    candles = "One row per bar of one crypto: open, high, low, close and volume, in UTC."
    if settings.data.candles:
        yield Stage(
            CANDLES,
            candles,
            "crypto",
            capturing.read_candles,
            capturing.load_table,
            origin=observing.candle_files,
            on_demand=True,
        )
    else:
        yield Stage(
            CANDLES,
            candles,
            "crypto",
            capturing.invent_candles,
            capturing.load_table,
            settings={"market": settings.synthetic},
            on_demand=True,
        )
    yield Stage(
        FOLD,
        fold,
        "cell",
        capturing.cut_fold,
        capturing.load_fold_table,
        after=(CANDLES,),
        reads=(CANDLES,),
        settings={"label": settings.label},
        origin=observing.window,
        observe=observing.observe_market,
        on_demand=True,
    )


def _forensics(settings: Settings) -> Iterator[Stage]:
    earlier: tuple[str, ...] = (FOLD,)
    for check in CHECKS:
        yield Stage(
            check.label,
            check.description,
            "cell",
            examining.examine,
            examining.load_result,
            after=earlier[-1:],
            reads=earlier,
            settings={"label": check.label, "limits": settings.forensics},
            on_demand=True,
        )
        earlier += (check.label,)
    yield Stage(
        VERDICT,
        "One verdict per cell. Only NO_DIVERGENCE clears it for training.",
        "cell",
        examining.give_verdict,
        examining.load_verdict,
        after=earlier[-1:],
        reads=earlier[1:],
    )


def _models(settings: Settings) -> Iterator[Stage]:
    yield Stage(
        DERIVATIVES,
        "The focal gradient and Hessian, proved with SymPy and checked against finite differences.",
        "study",
        modelling.prove,
        modelling.load_proof,
        on_demand=True,
    )
    for variant in settings.variant_names:
        recipe = settings.recipe_of(variant)
        yield Stage(
            model_name(variant),
            f"One XGBoost model per cell, cut at its best round on val. It uses {recipe.loss.description}.",
            "cell",
            modelling.train,
            modelling.load_fit,
            after=(VERDICT, DERIVATIVES),
            reads=(FOLD,),
            settings={"variant": variant, "recipe": recipe.boosting},
        )
    models = tuple(map(model_name, settings.variant_names))
    yield Stage(
        COMPARISON,
        "One row per variant × calibrator of a cell, fitted on val and scored on test.",
        "cell",
        modelling.calibrate_and_score,
        modelling.load_score_rows,
        after=models,
        reads=(FOLD, *models),
        settings={
            "variants": settings.variant_names,
            "method": settings.calibration.method,
            "trading": settings.trading,
        },
    )


def _decision(settings: Settings) -> Iterator[Stage]:
    yield Stage(
        PREDICTIONS,
        "Every variant's test rows, in the columns that `compare` takes.",
        "study",
        rolling_up.gather_predictions,
        capturing.load_table,
        after=(COMPARISON,),
        origin=cell_results,
        settings={"trading": settings.trading, "limits": settings.gate},
    )
    yield Stage(
        RESULTS,
        "One row per crypto × fold × variant × calibration, of the cells that are cleared and current.",
        "study",
        rolling_up.gather_results,
        capturing.load_table,
        after=(COMPARISON,),
        origin=cell_results,
        settings={"synthetic": not (settings.data.candles or settings.data.folds)},
    )
    judging = {*Recipe.model_fields, "variants", "trading", "gate", "forensics"}
    yield Stage(
        DECISION,
        "One verdict per variant against the baseline, and the study's go / no-go.",
        "study",
        deciding.decide,
        deciding.load_outcome,
        after=(RESULTS,),
        origin=cell_results,
        settings={"sections": settings.model_dump(mode="json", include=judging)},
    )
    yield Stage(
        REPORT,
        "One self-contained HTML page: the decision, then its evidence.",
        "study",
        reporting.write_report,
        reporting.load_text,
        after=(DECISION,),
        reads=(DECISION,),
        origin=reporting.report_context,
        settings={"settings_toml": as_toml(settings)},
        templates=_TEMPLATES,
    )
