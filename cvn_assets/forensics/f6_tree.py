"""F6: what does one tree make of the fold?"""

import numpy as np

from cvn_assets.forensics.evidence import TOO_FEW_LABELS, Evidence
from cvn_assets.forensics.foresight import SEPARATING_AUC
from cvn_assets.forensics.probe import Check, Probe, Sheet, listing
from cvn_assets.forensics.replay import REPLAY_PROBES, explain_early_stop
from cvn_assets.forensics.theta_sweep import theta_sweep
from cvn_assets.forensics.tree import Tree, grow_tree
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.settings.limits import ForensicLimits

TREE_LEAK = Probe(
    "tree_leak",
    True,
    "One tree predicts the label too well, in both splits or in train alone.",
    ("H5",),
    "Check that each of these columns is known when the decision is made.",
)
NO_SIGNAL = Probe(
    "no_signal",
    False,
    "One tree finds no signal beyond chance.",
    ("H3",),
    "Expect early stopping to end within a few rounds. Try other features, another label or more rows.",
)
TREE_PROBES = (TREE_LEAK, NO_SIGNAL)


def examine(evidence: Evidence, limits: ForensicLimits, sheet: Sheet) -> None:
    sheet.metrics |= {"theta_sweep": [], "top_features": []}
    if len(evidence.labelled) < 2:
        sheet.undecided = f"there are too few rows: each split {TOO_FEW_LABELS}"
        sheet.skip(sheet.undecided, *CHECK.probes)
        return
    replayed = explain_early_stop(evidence.fold, has_signal=_read_tree(evidence, sheet))
    sheet.findings += replayed.findings
    sheet.metrics |= replayed.metrics
    sheet.not_checked |= replayed.not_checked


def _read_tree(evidence: Evidence, sheet: Sheet) -> bool:
    """Records what the tree shows, and returns whether the fold has signal."""
    tree = grow_tree(evidence)
    _record(evidence, tree, sheet)
    train_auc, val_auc = sheet.metrics["iter1_train_auc"], sheet.metrics["iter1_val_auc"]
    if train_auc > SEPARATING_AUC:
        names = [record["column"] for record in sheet.metrics["top_features"][:3]]
        sheet.error(TREE_LEAK, f"One tree reaches AUC {train_auc:.2f} through {listing(names)}.", names)
    has_signal = val_auc > 0.5 + 2 * evidence.rows["val"].noise
    if not has_signal:
        sheet.warn(NO_SIGNAL, f"No signal beyond chance: val AUC {val_auc:.3f}.")
    return has_signal


def _record(evidence: Evidence, tree: Tree, sheet: Sheet) -> None:
    for name, rows in evidence.rows.items():
        sheet.metrics[f"iter1_{name}_auc"] = roc_auc(rows.is_buy, tree.probabilities[name])
    probabilities = tree.probabilities["val"]
    for statistic in ("min", "max", "mean", "std"):
        sheet.metrics[f"iter1_val_proba_{statistic}"] = getattr(probabilities, statistic)()
    sweep = theta_sweep(evidence.rows["val"].is_buy, probabilities)
    best = max(sweep, key=lambda point: point["f1"])
    sheet.metrics |= {
        "chance_train_auc": tree.chance_train_auc,
        "best_f1_at_theta_sweep": best["f1"],
        "theta_at_best_f1": best["theta"],
        "n_trades_at_best_theta": best["n_trades"],
        "theta_sweep": sweep,
        "top_features": [
            {"column": evidence.fold.feature_names[at], "mean_abs_shap": tree.contributions[at]}
            for at in np.argsort(-tree.contributions, kind="stable")[:10]
        ],
    }


CHECK = Check(
    "F6_iter1_probe",
    "One tree learns no more than honest features allow, and training has no reason to stop at once.",
    (*TREE_PROBES, *REPLAY_PROBES),
    examine,
)
