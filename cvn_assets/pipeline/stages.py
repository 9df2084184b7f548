"""The table of stages. Dagster's assets, the plan of `cvn run` and each cell's status all come from it."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from cvn_assets import report
from cvn_assets.forensics.checks import CHECKS
from cvn_assets.pipeline import (
    capturing,
    deciding,
    examining,
    modelling,
    observing,
    pooling,
    reporting,
    rolling_up,
    scoring,
)
from cvn_assets.pipeline.branches import Branch, branches_of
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
from cvn_assets.pipeline.stage import Scope, Stage
from cvn_assets.pipeline.tries import enter_study, judged_cells
from cvn_assets.settings.dataset import Label
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Recipe
from cvn_assets.store.stored_settings import as_toml

_TEMPLATES = tuple(sorted(Path(report.__file__).parent.glob("templates/*.j2")))
_PROOF = Stage(
    DERIVATIVES,
    "The focal gradient and Hessian, proved with SymPy and checked against finite differences.",
    "study",
    modelling.prove,
    modelling.load_proof,
    on_demand=True,
)


def stages_of(settings: Settings) -> dict[str, Stage]:
    """By name, each after all those that it depends on.

    The stages of one set of rows stand together. Run in this order, they read and prepare those rows once.
    """
    branches = branches_of(settings)
    stages = [*_candles(settings), _PROOF]
    for branch in dict.fromkeys([*(each.unpooled for each in branches.values()), *branches.values()]):
        stages += [_capture(settings, branch), *_forensics(settings, branch)]
        stages += [_model(settings, variant, branch) for variant in branches if branches[variant] == branch]
    stages += [_comparison(settings, branches), *_decision(settings)]
    return {stage.name: stage for stage in stages}


def _candles(settings: Settings) -> Iterator[Stage]:
    stage = partial(
        Stage,
        CANDLES,
        "One row per bar of one crypto: open, high, low, close and volume, in UTC.",
        "crypto",
        load=capturing.load_table,
        on_demand=True,
    )
    if settings.data.candles:
        yield stage(capturing.read_candles, origin=observing.candle_files)
    elif not settings.data.folds:
        yield stage(capturing.invent_candles, settings={"market": settings.synthetic})


def _capture(settings: Settings, branch: Branch) -> Stage:
    stage = partial(Stage, branch.name(FOLD), load=pooling.load_rows_table, on_demand=True, branch=branch)
    if branch.pooled:
        return stage(
            "The rows of every crypto in a fold that has cleared forensics, for one model to learn from.",
            "pool",
            pooling.gather,
            after=(branch.unpooled.name(VERDICT),),
            origin=partial(pooling.cleared_cells, branch.unpooled),
            observe=partial(pooling.examine_cells, branch.unpooled),
        )
    rows = settings.recipe_of(branch.variant or settings.variant_names[0]).rows
    description = "One row per bar of a fold's train, val and test windows: its features and its label."
    if settings.data.folds:
        return stage(
            description,
            "cell",
            capturing.read_fold_file,
            settings={"buy_class": settings.data.buy_class, "features": rows.features.changed(extra=None)},
            origin=observing.fold_file,
        )
    return stage(
        description,
        "cell",
        capturing.cut_fold,
        after=(CANDLES,),
        reads=(CANDLES,),
        settings={"label": rows.label},
        origin=partial(observing.window, rows.features),
        observe=partial(observing.observe_market, rows.features),
    )


def _forensics(settings: Settings, branch: Branch) -> Iterator[Stage]:
    earlier: tuple[str, ...] = (branch.name(FOLD),)
    for check in CHECKS:
        yield Stage(
            branch.name(check.label),
            check.description,
            _scope(branch),
            examining.examine,
            examining.load_result,
            after=earlier[-1:],
            reads=earlier,
            settings={"label": check.label, "limits": settings.forensics},
            on_demand=True,
            branch=branch,
        )
        earlier += (branch.name(check.label),)
    yield Stage(
        branch.name(VERDICT),
        f"One verdict per {_scope(branch)}. Only NO_DIVERGENCE clears it for training.",
        _scope(branch),
        examining.give_verdict,
        examining.load_verdict,
        after=earlier[-1:],
        reads=earlier[1:],
        on_demand=branch.pooled,
        branch=branch,
    )


def _model(settings: Settings, variant: str, branch: Branch) -> Stage:
    recipe = settings.recipe_of(variant)
    each = "fold, trained on all its cryptos and" if branch.pooled else "cell,"
    return Stage(
        model_name(variant),
        f"One {recipe.learner} model per {each} cut at its best round on val. "
        f"It uses {recipe.loss.description}.",
        _scope(branch),
        modelling.train,
        modelling.load_fit,
        after=(branch.name(VERDICT), DERIVATIVES),
        reads=(branch.name(FOLD),),
        settings={"variant": variant, "recipe": recipe.boosting},
        origin=partial(modelling.learner_version, recipe),
        # A job has one kind of partition, so no run of a cell can include it.
        on_demand=branch.pooled,
    )


def _comparison(settings: Settings, branches: Mapping[str, Branch]) -> Stage:
    models = tuple(map(model_name, branches))
    captures = {variant: branch.unpooled.name(FOLD) for variant, branch in branches.items()}
    pooled = {variant: branch.unpooled.name(VERDICT) for variant, branch in branches.items() if branch.pooled}
    by_label: dict[Label, list[str]] = {}
    for variant in branches:
        by_label.setdefault(settings.recipe_of(variant).label, []).append(variant)
    return Stage(
        COMPARISON,
        "One row per variant × calibrator of a cell, fitted on val and scored on test.",
        "cell",
        scoring.calibrate_and_score,
        scoring.load_score_rows,
        # A pool goes on without a blocked cell, which must not be scored for that.
        after=(*dict.fromkeys(pooled.values()), *models),
        reads=(*dict.fromkeys(captures.values()), *models),
        settings={
            "variants_by_label": list(by_label.values()),
            "captures": captures,
            "pooled": list(pooled),
            "method": settings.calibration.method,
            "trading": settings.trading,
        },
    )


def _scope(branch: Branch) -> Scope:
    return "pool" if branch.pooled else "cell"


def _decision(settings: Settings) -> Iterator[Stage]:
    label = settings.recipe_of(settings.gate.baseline).label
    other_label = [name for name in settings.variant_names if settings.recipe_of(name).label != label]
    yield Stage(
        PREDICTIONS,
        "Every variant's test rows, in the columns that `compare` takes.",
        "study",
        rolling_up.gather_predictions,
        capturing.load_table,
        after=(COMPARISON,),
        origin=judged_cells,
        observe=enter_study,
        settings={"trading": settings.trading, "gate": settings.gate, "other_label": other_label},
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
        origin=judged_cells,
        observe=enter_study,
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
        settings={"settings_toml": as_toml(settings.unscheduled)},
        templates=_TEMPLATES,
    )
