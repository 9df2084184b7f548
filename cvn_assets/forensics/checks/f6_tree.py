"""F6: what does one tree make of the fold?"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from cvn_assets.forensics.checks.leak_rules import LeakRules
from cvn_assets.forensics.checks.market_evidence import MarketEvidence, why_labels_are_unclear
from cvn_assets.forensics.limits import (
    DISPLACED_ODDS,
    EASY_FEATURES,
    FALSE_SIGNAL_RATE,
    LISTED_COLUMNS,
    MARKET_AUC,
    POLARISED_AUC,
    POLARISED_F1,
    SEPARATING_SIGMAS,
    SUSPECT_AUC,
    TREE_CHANCE_SPREAD,
    TREE_FLAT_BEYOND_CHANCE,
    TREE_FLAT_KEPT_IN_VAL,
    TREE_LEAK_AUC,
    TREE_LEAK_BEYOND_CHANCE,
    TREE_LEAK_KEPT_IN_VAL,
    TREE_MAX_CHANCE_AUC,
    TREE_MIN_GAIN,
    TREE_MIN_LABEL_RUNS,
    TREE_SUSPECT_AUC,
)
from cvn_assets.forensics.measures.fold_statistics import TOO_FEW_LABELS, FoldStatistics
from cvn_assets.forensics.measures.theta_sweep import THETAS, theta_sweep
from cvn_assets.forensics.measures.tree import SingleTree, TreeTrainer
from cvn_assets.forensics.probe import Check, CheckLog, Probe, listing
from cvn_assets.forensics.replay.early_stop import REPLAY_PROBES, SIGNAL_SIGMAS, explain_early_stop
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


def examine(stats: FoldStatistics, limits: ForensicLimits, log: CheckLog) -> None:
    log.metrics |= {"theta_sweep": [], "top_features": []}
    if len(stats.labelled) < 2:
        log.undecided = f"there are too few rows: each split {TOO_FEW_LABELS}"
        log.skip(log.undecided, *CHECK.probes)
        return
    trainer = TreeTrainer(stats)
    tree, chance = trainer.grow(), trainer.chance_train_auc()
    _record(stats, tree, chance, log)
    # Column sampling can hide the very column that leaks, so a second tree sees them all.
    whole = trainer.grow(feature_fraction=1.0)
    _judge_aucs(stats, whole, chance, log)
    _list_contributions(stats, whole if log.findings else tree, log)
    _judge_probabilities(stats, tree, trainer.is_weighted, log)

    no_signal = _why_no_signal(stats, whole, chance)
    replayed = explain_early_stop(stats.fold, has_signal=no_signal is None)
    # The replay takes a closer look where one tree saw nothing, and then has the last word.
    if no_signal and not log.findings and replayed.metrics.get("signal_sigmas", 0) < SIGNAL_SIGMAS:
        log.warn(NO_SIGNAL, no_signal)
    log.findings += replayed.findings
    log.metrics |= replayed.metrics
    log.not_checked |= replayed.not_checked
    if reason := why_labels_are_unclear(stats):
        log.undecided = reason
        log.skip(reason, *TREE_PROBES)


def _record(stats: FoldStatistics, tree: SingleTree, chance: float, log: CheckLog) -> None:
    log.metrics |= {f"iter1_{name}_auc": auc for name, auc in tree.auc.items()}
    log.metrics |= {f"iter1_{name}_rows": len(rows) for name, rows in stats.rows.items()}
    probabilities = tree.probabilities["val"]
    for statistic in ("min", "max", "mean", "std"):
        log.metrics[f"iter1_val_proba_{statistic}"] = getattr(probabilities, statistic)()
    sweep = theta_sweep(stats.rows["val"].is_buy, probabilities)
    best = max(sweep, key=lambda point: point["f1"])
    log.metrics |= {
        "chance_train_auc": chance,
        "best_f1_at_theta_sweep": best["f1"],
        "theta_at_best_f1": best["theta"],
        "n_trades_at_best_theta": best["n_trades"],
        "theta_sweep": sweep,
    }


def _list_contributions(stats: FoldStatistics, tree: SingleTree, log: CheckLog) -> None:
    log.metrics["top_features"] = [
        {"column": stats.fold.feature_names[at], "mean_abs_shap": tree.contributions[at]}
        for at in np.argsort(-tree.contributions, kind="stable")[:LISTED_COLUMNS]
    ]


def _judge_aucs(stats: FoldStatistics, tree: SingleTree, chance: float, log: CheckLog) -> None:
    train_auc, val_auc = tree.auc["train"], tree.auc["val"]
    market = MarketEvidence(stats)
    score = LeakRules.of(market, "val", tree.probabilities["val"], tree.main_columns)
    beyond_chance = _beyond_chance(stats.rows["train"].is_buy, train_auc, chance)
    if chance >= TREE_MAX_CHANCE_AUC:
        log.skip(
            f"needs more rows: the tree scores AUC {chance:.2f} on labels that cannot be learnt", VAL_FLAT
        )
    kept_in_val = (val_auc - 0.5) / max(train_auc - 0.5, 1e-9)
    reached = f"One tree reaches AUC {train_auc:.3f} on train and {val_auc:.3f} on val"
    names = stats.names(tree.main_columns)
    relies = f"It relies on {listing(names)}."
    # Off the market, a task on which many columns are strong by themselves is easy, and need not leak.
    is_easy = not market.has_moves and (stats.look_ahead["train"].auc >= SUSPECT_AUC).sum() >= EASY_FEATURES
    is_too_good = (
        min(train_auc, score.known.auc_lower_bound[0]) >= TREE_LEAK_AUC
        and score.known.sigmas[0] > SEPARATING_SIGMAS
        and not score.is_trailing[0]
    )
    # Shuffling hides the runs of labels that a tree memorises, so chance is then measured too low.
    can_memorise = stats.is_shuffled_series or np.diff(stats.rows["train"].is_buy).sum() < TREE_MIN_LABEL_RUNS

    if is_too_good and val_auc > 0.5 and not is_easy:
        log.error(TREE_LEAK, f"{reached} (limit {TREE_LEAK_AUC}): a leak in both splits. {relies}", names)
    elif score.beats_market[0] and val_auc > 0.5:
        log.error(
            TREE_LEAK, f"{reached} (limit {MARKET_AUC} on market data): it sees the future. {relies}", names
        )
    elif (
        beyond_chance >= TREE_LEAK_BEYOND_CHANCE and kept_in_val < TREE_LEAK_KEPT_IN_VAL and not can_memorise
    ):
        limit = chance + TREE_LEAK_BEYOND_CHANCE * (1 - chance)
        observed = f"{reached} (limit {limit:.2f} on train alone): a leak or misalignment in one split."
        log.error(TREE_LEAK, f"{observed} {relies}", names, ["H3", "H5"])
    elif min(train_auc, val_auc) >= TREE_SUSPECT_AUC and score.reaches(TREE_SUSPECT_AUC)[0]:
        log.warn(
            TREE_LEAK, f"{reached} (warning from {TREE_SUSPECT_AUC}, limit {TREE_LEAK_AUC}). {relies}", names
        )
    elif beyond_chance >= TREE_FLAT_BEYOND_CHANCE and kept_in_val < TREE_FLAT_KEPT_IN_VAL:
        log.warn(
            VAL_FLAT, f"{reached}, where unlearnable labels score {chance:.3f} on train. {relies}", names
        )


def _beyond_chance(is_buy: NDArray, train_auc: float, chance: float) -> float:
    """The share of the way from the AUC of unlearnable labels to 1. It is 0 within sampling error."""
    margin = max(TREE_CHANCE_SPREAD / np.sqrt(min(is_buy.sum(), (~is_buy).sum())), TREE_MIN_GAIN)
    is_beyond = chance < TREE_MAX_CHANCE_AUC and train_auc - chance > margin
    return (train_auc - chance) / (1 - chance) if is_beyond else 0


def _judge_probabilities(stats: FoldStatistics, tree: SingleTree, is_weighted: bool, log: CheckLog) -> None:
    is_buy, probabilities = stats.rows["val"].is_buy, tree.probabilities["val"]
    swept = log.metrics["best_f1_at_theta_sweep"]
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
    displaced = is_weighted and not 1 / DISPLACED_ODDS < odds[0] / odds[1] < DISPLACED_ODDS
    (log.error if displaced else log.warn)(POLARISED, observed, ["weight"] if displaced else [])


def _why_no_signal(stats: FoldStatistics, tree: SingleTree, chance: float) -> str | None:
    """One tree misses a weak signal that a single feature shows over both splits, so each gets a say."""
    score = stats.rows["val"].with_columns(tree.probabilities["val"])
    tree_sigmas = float((score.correlation() / score.correlation_error())[0])
    splits = stats.ordered.values()
    weights = [rows.correlation_error() ** -2 for rows in splits]
    pooled = sum(rows.correlation() * weight for rows, weight in zip(splits, weights, strict=True))
    feature_sigmas = np.abs(pooled) / np.sqrt(sum(weights))
    tree_limit, feature_limit = (
        NormalDist().inv_cdf(1 - FALSE_SIGNAL_RATE / tests) for tests in (2, 2 * len(feature_sigmas))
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
