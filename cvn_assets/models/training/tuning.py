"""A seeded, pruned search over tree settings, judged on the val loss alone."""

from collections.abc import Callable, Collection

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from cvn_assets.errors import TrainingError
from cvn_assets.models.learners.early_stopping import Callback
from cvn_assets.models.training.booster_fit import BoostingRun
from cvn_assets.settings.training import Trees

SEARCH_SPACE: dict[str, BaseDistribution] = {
    "max_depth": IntDistribution(2, 8),
    "learning_rate": FloatDistribution(0.02, 0.2, log=True),
    "subsample": FloatDistribution(0.5, 1),
    "colsample_bytree": FloatDistribution(0.2, 1),
    "min_child_weight": FloatDistribution(1, 200, log=True),
    "reg_lambda": FloatDistribution(0.1, 100, log=True),
}
_STARTUP_TRIALS = 5
_ROUNDS_PER_REPORT = 10


def tune(
    boost: Callable[[Trees, Callback], BoostingRun], untuned: BoostingRun, trials: int, fixed: Collection[str]
) -> BoostingRun:
    """The best of `trials` other settings and the given ones, so tuning never makes the val loss worse."""
    space = {key: values for key, values in SEARCH_SPACE.items() if key not in fixed}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(
            direction="minimize",
            sampler=optuna.samplers.TPESampler(seed=untuned.trees.seed, n_startup_trials=_STARTUP_TRIALS),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_STARTUP_TRIALS),
        )
        best = untuned
        for _ in range(trials):
            trial = study.ask(space)
            try:
                run = boost(untuned.trees.changed(**trial.params), _pruning(trial))
            except (optuna.TrialPruned, TrainingError):
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                continue
            study.tell(trial, run.stopping.best_loss)
            if run.stopping.best_loss < best.stopping.best_loss:
                best = run
        return best
    finally:
        optuna.logging.set_verbosity(verbosity)


def _pruning(trial: optuna.Trial) -> Callback:
    """Ends a trial whose val loss trails the median of earlier trials at the same round."""
    reported = 0

    def report(curve: list[float]) -> None:
        nonlocal reported
        while reported + _ROUNDS_PER_REPORT <= len(curve):
            reported += _ROUNDS_PER_REPORT
            trial.report(min(curve[:reported]), reported)
        if trial.should_prune():
            raise optuna.TrialPruned

    return report
