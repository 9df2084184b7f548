"""F6: what does one tree make of the fold?"""

from statistics import NormalDist

import numpy as np

from cvn_assets.forensics.evidence import TOO_FEW_LABELS, Evidence
from cvn_assets.forensics.foresight import MARKET_AUC, SIGMAS, measure_foresight
from cvn_assets.forensics.probe import Check, Probe, Sheet, listing
from cvn_assets.forensics.replay import REPLAY_PROBES, SIGNAL_SIGMAS, explain_early_stop
from cvn_assets.forensics.theta_sweep import THETAS, theta_sweep
from cvn_assets.forensics.tree import Grower, Tree
from cvn_assets.metrics.thresholds import best_threshold
from cvn_assets.settings.limits import ForensicLimits

TREE_LEAK = Probe(
    "tree_leak",
    True,
    "One tree predicts the label too well, in both splits or in train alone.",
    ("H5",),
    "Check that each of these columns is known when the decision is made.",
)
POLARISED = Probe(
    "probabilities_polarised",
    True,
    "The tree ranks val well, but no usual threshold turns its probabilities into good trades.",
    ("H4", "H6"),
    "Remove any class or row weights, and choose the threshold on val.",
)
VAL_FLAT = Probe(
    "val_stays_flat",
    False,
    "The tree learns train well beyond chance, and none of it holds in val.",
    ("H5",),
    "Look for a change of regime or of these columns between the splits, and diagnose a second cell.",
)
NO_SIGNAL = Probe(
    "no_signal",
    False,
    "Neither the tree nor any single feature beats chance.",
    ("H3",),
    "Expect training to stop early. If you expected signal, check that the labels belong to these rows; "
    "otherwise try other features, another label or more rows.",
)
TREE_PROBES = (TREE_LEAK, POLARISED, VAL_FLAT, NO_SIGNAL)

LEAK_AUC, SUSPECT_AUC = 0.97, 0.92
STRONG_AUC = 0.8
LEAK_BEYOND_CHANCE, FLAT_BEYOND_CHANCE = 0.7, 0.3
"""Shares of the way from the train AUC of unlearnable labels to 1."""
MAX_CHANCE_AUC = 0.85
"""Above this the tree memorises any labels, and its train AUC says nothing."""
POLARISED_AUC, POLARISED_F1 = 0.85, 0.2
FALSE_SIGNAL_RATE = 0.01


def examine(evidence: Evidence, limits: ForensicLimits, sheet: Sheet) -> None:
    sheet.metrics |= {"theta_sweep": [], "top_features": []}
    if len(evidence.labelled) < 2:
        sheet.undecided = f"there are too few rows: each split {TOO_FEW_LABELS}"
        sheet.skip(sheet.undecided, *CHECK.probes)
        return
    grower = Grower(evidence)
    tree, chance = grower.grow(), grower.chance_train_auc()
    _record(evidence, tree, chance, sheet)
    # Column sampling can hide the very column that leaks, so a second tree sees them all.
    whole = grower.grow(feature_fraction=1.0)
    _judge_aucs(evidence, whole, chance, sheet)
    _list_contributions(evidence, whole if sheet.findings else tree, sheet)
    _judge_probabilities(evidence, tree, grower.is_weighted, sheet)

    no_signal = _why_no_signal(evidence, whole, chance)
    replayed = explain_early_stop(evidence.fold, has_signal=no_signal is None)
    # The replay takes a closer look where one tree saw nothing, and then has the last word.
    if no_signal and not sheet.findings and replayed.metrics.get("signal_sigmas", 0) < SIGNAL_SIGMAS:
        sheet.warn(NO_SIGNAL, no_signal)
    sheet.findings += replayed.findings
    sheet.metrics |= replayed.metrics
    sheet.not_checked |= replayed.not_checked


def _record(evidence: Evidence, tree: Tree, chance: float, sheet: Sheet) -> None:
    sheet.metrics |= {f"iter1_{name}_auc": auc for name, auc in tree.auc.items()}
    sheet.metrics |= {f"iter1_{name}_rows": len(rows) for name, rows in evidence.rows.items()}
    probabilities = tree.probabilities["val"]
    for statistic in ("min", "max", "mean", "std"):
        sheet.metrics[f"iter1_val_proba_{statistic}"] = getattr(probabilities, statistic)()
    sweep = theta_sweep(evidence.rows["val"].is_buy, probabilities)
    best = max(sweep, key=lambda point: point["f1"])
    sheet.metrics |= {
        "chance_train_auc": chance,
        "best_f1_at_theta_sweep": best["f1"],
        "theta_at_best_f1": best["theta"],
        "n_trades_at_best_theta": best["n_trades"],
        "theta_sweep": sweep,
    }


def _list_contributions(evidence: Evidence, tree: Tree, sheet: Sheet) -> None:
    sheet.metrics["top_features"] = [
        {"column": evidence.fold.feature_names[at], "mean_abs_shap": tree.contributions[at]}
        for at in np.argsort(-tree.contributions, kind="stable")[:10]
    ]


def _judge_aucs(evidence: Evidence, tree: Tree, chance: float, sheet: Sheet) -> None:
    train_auc, val_auc = tree.auc["train"], tree.auc["val"]
    is_buy, val = evidence.rows["train"].is_buy, evidence.rows["val"]
    score = measure_foresight(val.holding(tree.probabilities["val"]), val, evidence.step("val"))
    # With few BUY rows, two trees on equally unlearnable labels differ widely.
    luck = 0.8 / np.sqrt(min(is_buy.sum(), (~is_buy).sum()))
    is_beyond = chance < MAX_CHANCE_AUC and train_auc - chance > max(luck, 0.1)
    beyond_chance = (train_auc - chance) / (1 - chance) if is_beyond else 0
    kept_in_val = (val_auc - 0.5) / max(train_auc - 0.5, 1e-9)
    reached = f"One tree reaches AUC {train_auc:.3f} on train and {val_auc:.3f} on val"
    names = evidence.names(tree.main_columns)
    relies = f"It relies on {listing(names)}."
    # Off the market, a task on which many columns are strong by themselves is easy, and need not leak.
    is_easy = not evidence.step("val") and (evidence.foresight["train"].auc >= STRONG_AUC).sum() >= 3
    is_too_good = min(train_auc, score.sure_auc[0]) >= LEAK_AUC and val_auc > 0.5

    if is_too_good and score.sigmas[0] > SIGMAS / 2 and not is_easy:
        sheet.error(TREE_LEAK, f"{reached} (limit {LEAK_AUC}): a leak in both splits. {relies}", names)
    elif score.beats_market[0] and val_auc > 0.5:
        observed = f"{reached} (limit {MARKET_AUC} on market data): it sees the future. {relies}"
        # F4 has warned of a column that looks ahead in part, and the tree only shows the same again.
        known = any(seen.is_partial[tree.main_columns].any() for seen in evidence.foresight.values())
        (sheet.warn if known else sheet.error)(TREE_LEAK, observed, names)
    # Shuffling hides the runs of labels that a tree memorises, so chance is then measured too low.
    elif beyond_chance >= LEAK_BEYOND_CHANCE and kept_in_val < 0.4 and not evidence.is_shuffled_series:
        limit = chance + LEAK_BEYOND_CHANCE * (1 - chance)
        observed = f"{reached} (limit {limit:.2f} on train alone): a leak or misalignment in one split."
        sheet.error(TREE_LEAK, f"{observed} {relies}", names, ["H3", "H5"])
    elif min(train_auc, val_auc) >= SUSPECT_AUC and score.sigmas[0] > SIGMAS:
        sheet.warn(TREE_LEAK, f"{reached} (warning from {SUSPECT_AUC}, limit {LEAK_AUC}). {relies}", names)
    elif beyond_chance >= FLAT_BEYOND_CHANCE and kept_in_val < 0.15:
        sheet.warn(
            VAL_FLAT, f"{reached}, where unlearnable labels score {chance:.3f} on train. {relies}", names
        )


def _judge_probabilities(evidence: Evidence, tree: Tree, is_weighted: bool, sheet: Sheet) -> None:
    is_buy, probabilities = evidence.rows["val"].is_buy, tree.probabilities["val"]
    swept = sheet.metrics["best_f1_at_theta_sweep"]
    if tree.auc["val"] <= POLARISED_AUC or swept >= POLARISED_F1:
        return
    theta, exact = best_threshold(is_buy, probabilities)
    observed = (
        f"Val AUC is {tree.auc['val']:.2f}, but the best F1 for θ from {THETAS[0]} to {THETAS[-1]} is "
        f"{swept:.2f} (limit {POLARISED_F1}). The probabilities lie between {probabilities.min():.3f} and "
        f"{probabilities.max():.3f} at a BUY rate of {is_buy.mean():.1%}, "
        f"and θ = {theta:.3f} gives {exact:.2f}."
    )
    # After one round, a rare label's probabilities all lie under the sweep. That is no fault of the fold.
    odds = [rate / (1 - rate) for rate in (probabilities.mean(), is_buy.mean())]
    displaced = is_weighted and not 0.2 < odds[0] / odds[1] < 5
    (sheet.error if displaced else sheet.warn)(POLARISED, observed, ["weight"] if displaced else [])


def _why_no_signal(evidence: Evidence, tree: Tree, chance: float) -> str | None:
    """One tree misses a weak signal that a single feature shows over both splits, so each gets a say."""
    score = evidence.rows["val"].holding(tree.probabilities["val"])
    tree_sigmas = float((score.correlation() / score.correlation_noise())[0])
    splits = evidence.ordered.values()
    weights = [rows.correlation_noise() ** -2 for rows in splits]
    pooled = sum(rows.correlation() * weight for rows, weight in zip(splits, weights, strict=True))
    feature_sigmas = np.abs(pooled) / np.sqrt(sum(weights))
    tree_limit, feature_limit = (
        NormalDist().inv_cdf(1 - FALSE_SIGNAL_RATE / tries) for tries in (2, 2 * len(feature_sigmas))
    )
    if tree_sigmas > tree_limit or feature_sigmas.max() > feature_limit:
        return None
    return (
        f"No signal beyond chance. One tree scores AUC {tree.auc['train']:.3f} on train, against "
        f"{chance:.3f} for unlearnable labels, and {tree.auc['val']:.3f} on val. The best feature is "
        f"{feature_sigmas.max():.1f} standard errors from chance (signal needs {feature_limit:.1f})."
    )


CHECK = Check(
    "F6_iter1_probe",
    "One tree learns no more than honest features allow, and training has no reason to stop at once.",
    (*TREE_PROBES, *REPLAY_PROBES),
    examine,
)
