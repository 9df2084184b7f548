"""`focal_derivatives`, one model asset per variant, and `calibration_comparison`."""

from collections.abc import Iterator

import dagster as dg

from cvn_assets.evaluation.scores import CellScores
from cvn_assets.models.fit import Fit
from cvn_assets.pipeline.derivatives import prove
from cvn_assets.pipeline.modelling import Modelling
from cvn_assets.pipeline.study import Study
from cvn_assets.report.thumbnails import line_chart
from cvn_assets.runtime.assets.forensics import VERDICT
from cvn_assets.runtime.assets.reporting import (
    Reported,
    materialised,
    plain_failures,
    table,
    working_on,
)
from cvn_assets.runtime.partitions import CELLS
from cvn_assets.runtime.resources import training_threads
from cvn_assets.settings.study import Settings
from cvn_assets.store.fingerprints import code_version

COMPARISON = "calibration_comparison"
_SHOWN_SCORES = (
    "variant",
    "auc",
    "f1_buy",
    "always_buy_f1",
    "theta",
    "theta_trade",
    "n_trades_at_theta_trade",
    "expectancy_net_at_theta_trade",
)


def model_name(variant: str) -> str:
    return f"model_{variant}"


@dg.asset(
    description="The focal gradient and Hessian, proved with SymPy and checked against finite differences.",
    group_name="models",
    kinds={"python"},
    code_version=code_version("models"),
    check_specs=[
        dg.AssetCheckSpec("equal_to_sympy", asset="focal_derivatives", blocking=True),
        dg.AssetCheckSpec("match_finite_differences", asset="focal_derivatives", blocking=True),
    ],
)
def focal_derivatives(study: dg.ResourceParam[Study]) -> Iterator[Reported]:
    with plain_failures():
        made, proof = prove(study.home)
    yield materialised(study, made, proof.model_dump())
    yield dg.AssetCheckResult(check_name="equal_to_sympy", passed=proof.symbolic_ok)
    yield dg.AssetCheckResult(check_name="match_finite_differences", passed=proof.finite_difference_ok)


def model_asset(settings: Settings, variant: str) -> dg.AssetsDefinition:
    loss = settings.variants[variant].loss

    @dg.asset(
        name=model_name(variant),
        description=f"One XGBoost model per cell, cut at its best round on val. It uses {loss.description}.",
        deps=[VERDICT, focal_derivatives],
        group_name="models",
        kinds={"xgboost"},
        code_version=code_version("models"),
        partitions_def=CELLS,
    )
    def train(context: dg.AssetExecutionContext, study: dg.ResourceParam[Study]) -> dg.MaterializeResult:
        with working_on(context, study) as cell:
            made = Modelling.cleared(study, cell).train(variant, training_threads())
            fit = Fit.from_bytes(made.artefact.read())
        curve = {"val": (range(1, len(fit.learning_curve) + 1), fit.learning_curve)}
        metadata = {
            "best_iteration": fit.best_iteration,
            "val_loss": float(min(fit.learning_curve)),
            "learning_curve": dg.MetadataValue.md(line_chart(curve, x_label="round", y_label="loss")),
            "settings": {**fit.loss.model_dump(), **fit.trees.model_dump()},
        }
        return materialised(study, made, metadata)

    return train


def comparison_asset(settings: Settings) -> dg.AssetsDefinition:
    @dg.asset(
        name=COMPARISON,
        description="One row per variant × calibrator of a cell, fitted on val and scored on test.",
        deps=[model_name(variant) for variant in settings.variant_names],
        group_name="models",
        kinds={"scipy"},
        code_version=code_version("scores"),
        partitions_def=CELLS,
    )
    def compare(context: dg.AssetExecutionContext, study: dg.ResourceParam[Study]) -> dg.MaterializeResult:
        with working_on(context, study) as cell:
            made = Modelling.cleared(study, cell).score()
            scores = CellScores.from_bytes(made.artefact.read())
        chosen = [row for row in scores.rows if row["calibration"] == study.settings.calibration.method]
        ece: dict[str, dict[str, object]] = {}
        for row in scores.rows:
            ece.setdefault(row["variant"], {"variant": row["variant"]})[row["calibration"]] = row["ece_hold"]
        chart = line_chart(scores.reliability, x_label="predicted", y_label="observed", diagonal=True)
        metadata = {
            "scores": table([{name: row[name] for name in _SHOWN_SCORES} for row in chosen]),
            "ece_hold": table(list(ece.values())),
            "reliability": dg.MetadataValue.md(chart),
            "models": study.home.models_folder(cell),
        }
        return materialised(study, made, metadata)

    return compare
