"""The focal objective beside its peers, and a focal boosting round beside `binary:logistic`."""

import time
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import xgboost

from benchmarks.plain_script import focal_derivatives
from cvn_assets import focal_loss_obj
from cvn_assets.dataset.fold import Split
from cvn_assets.models.learners.xgboost import grow_tree, quantise, xgboost_params
from cvn_assets.models.losses.objective import Objective
from cvn_assets.settings.training import Loss, Trees

ROWS = 1_000_000
GAMMA, ALPHA = 2.0, 0.25


def median_milliseconds(calls, repeats):
    """CPU time of each call. They take turns, so that a busy machine slows all alike."""
    times = {name: [] for name in calls}
    for repeat in range(repeats):
        for name, call in calls.items():
            start = time.process_time()
            call(repeat)
            times[name].append(time.process_time() - start)
    return {name: 1000 * np.median(seconds) for name, seconds in times.items()}


def objective_times(precision):
    random = np.random.default_rng(0)
    labels = (random.random(ROWS) < 0.15).astype(precision)
    margins = random.normal(-1, 1, ROWS).astype(precision)
    calls = {
        "cvn": lambda _: focal_loss_obj(labels, margins, GAMMA, ALPHA),
        "plain NumPy": lambda _: focal_derivatives(labels, margins, GAMMA, ALPHA),
    }
    if find_spec("gbdtCBL"):
        from gbdtCBL.binary import FLLoss

        calls["gbdtCBL"] = lambda _: FLLoss(GAMMA)(labels, margins)
    if find_spec("imxgboost"):
        from imxgboost.focal_loss import Focal_Binary_Loss

        matrix = SimpleNamespace(get_label=lambda: labels)
        calls["imbalance-xgboost"] = lambda _: Focal_Binary_Loss(GAMMA).focal_binary_object(margins, matrix)
    return median_milliseconds(calls, repeats=15)


def round_times(rows=32_000, columns=100):
    """Both boosters grow their trees on the same quantised rows."""
    random, trees = np.random.default_rng(0), Trees()
    features = random.normal(size=(rows, columns)).astype(np.float32)
    split = Split(features, (features[:, :5].sum(axis=1) / 10 + random.logistic(size=rows) > 1.7) * 1.0)
    matrix = quantise(features, trees.max_bin)
    matrix.set_label(split.label)
    loss = Objective(split, split, Loss(gamma=GAMMA, alpha=ALPHA))
    params = xgboost_params(trees, loss.base_margin, threads=1)
    focal = xgboost.Booster(params, [matrix])
    logistic = {**params, "objective": "binary:logistic", "base_score": split.label.mean()}
    built_in = xgboost.Booster(logistic, [matrix])
    calls = {
        "cvn": lambda at: grow_tree(focal, matrix, loss, at),
        "binary:logistic": lambda at: built_in.update(matrix, at),
    }
    return median_milliseconds(calls, repeats=200)


def objective(_scratch):
    """Rows of the speed table, in CPU time."""
    for precision in ("float32", "float64"):
        times = objective_times(precision)
        ours = times.pop("cvn")
        peers = ", ".join(f"{name} {value:.0f} ms" for name, value in times.items())
        work = f"`focal_loss_obj`, {ROWS:,} {precision} rows"
        yield work, f"{ours:.1f} ms", peers, f"{min(times.values()) / ours:.1f}× faster"
    ours, built_in = round_times().values()
    peer = f"`binary:logistic` {built_in:.2f} ms"
    yield "A focal round, 32,000 × 100", f"{ours:.2f} ms", peer, f"{ours / built_in:.2f}× the time"
