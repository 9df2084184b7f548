"""`focal_derivatives`, each variant's models, and `calibration_comparison`."""

import dagster as dg

from cvn_assets.defs.metadata.presentation import DeclaredCheck, Described, Presentation, table
from cvn_assets.pipeline.modelling import load_fit, load_proof
from cvn_assets.pipeline.names import COMPARISON, DERIVATIVES
from cvn_assets.pipeline.scoring import load_scores
from cvn_assets.pipeline.study import Study
from cvn_assets.report.thumbnails import line_chart
from cvn_assets.store.artefacts import Artefact
from cvn_assets.store.home import Cell, folder_of

_SHOWN_SCORES = (
    *("variant", "auc", "f1_buy", "always_buy_f1", "theta"),
    *("theta_trade", "n_trades_at_theta_trade", "expectancy_net_at_theta_trade"),
)
_PROOF_CHECKS = (
    DeclaredCheck("equal_to_sympy", "The formulas equal SymPy's derivatives of the loss.", True),
    DeclaredCheck(
        "match_finite_differences", "The code that training runs matches finite differences.", True
    ),
)


def _describe_proof(_study: Study, _whole: None, stored: Artefact) -> Described:
    proof = load_proof(stored)
    passed = zip(_PROOF_CHECKS, (proof.symbolic_ok, proof.finite_difference_ok), strict=True)
    return proof.model_dump(), [dg.AssetCheckResult(check_name=check.name, passed=ok) for check, ok in passed]


def _describe_fit(_study: Study, _cell: Cell, stored: Artefact) -> Described:
    fit = load_fit(stored)
    curve = {"val": (range(1, len(fit.learning_curve) + 1), fit.learning_curve)}
    metadata = {
        "best_iteration": fit.best_iteration,
        "val_loss": float(min(fit.learning_curve)),
        "learning_curve": dg.MetadataValue.md(line_chart(curve, x_label="round", y_label="loss")),
        "settings": {**fit.loss.model_dump(), **fit.trees.model_dump()},
    }
    return metadata, []


def _describe_comparison(study: Study, cell: Cell, stored: Artefact) -> Described:
    by_label = load_scores(stored)
    ece: dict[str, dict[str, object]] = {}
    for row in (row for scores in by_label for row in scores.rows):
        ece.setdefault(row["variant"], {"variant": row["variant"]})[row["calibration"]] = row["ece_hold"]
    curves = {name: curve for scores in by_label for name, curve in scores.reliability.items()}
    chart = line_chart(curves, x_label="predicted", y_label="observed", diagonal=True)
    metadata = {
        "scores": table(
            [
                {name: scores.row_of(one)[name] for name in _SHOWN_SCORES}
                for scores in by_label
                for one in scores.variants
            ]
        ),
        "ece_hold": table(list(ece.values())),
        "reliability": dg.MetadataValue.md(chart),
        "models": study.home.root / folder_of(cell) / "models",
    }
    return metadata, []


MODEL = Presentation("models", (), _describe_fit)
PRESENTATIONS = {
    DERIVATIVES: Presentation("models", ("python",), _describe_proof, _PROOF_CHECKS),
    COMPARISON: Presentation("models", ("scipy",), _describe_comparison),
}
