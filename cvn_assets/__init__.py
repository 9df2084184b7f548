"""Fold forensics for crypto classifiers, and an honest go / no-go on any change to them.

The public names load on first use, so `cvn --help` starts at once and nothing here imports Dagster.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cvn_assets.dataset.labeller import triple_barrier
    from cvn_assets.evaluation.comparison import compare
    from cvn_assets.forensics.diagnosis import diagnose, run_step4_invariants
    from cvn_assets.forensics.results import ForensicResult, InvariantVerdict
    from cvn_assets.live.signals import signals
    from cvn_assets.market.candles import read_candles
    from cvn_assets.models.estimator import FocalClassifier
    from cvn_assets.models.losses.focal import focal_loss_eval, focal_loss_obj
    from cvn_assets.models.model import load_model
    from cvn_assets.recording.capture import capture
    from cvn_assets.recording.save_fold import save_fold

__all__ = [
    "FocalClassifier",
    "ForensicResult",
    "InvariantVerdict",
    "capture",
    "compare",
    "diagnose",
    "focal_loss_eval",
    "focal_loss_obj",
    "load_model",
    "read_candles",
    "run_step4_invariants",
    "save_fold",
    "signals",
    "triple_barrier",
]

_MODULE_OF = {
    "FocalClassifier": "models.estimator",
    "ForensicResult": "forensics.results",
    "InvariantVerdict": "forensics.results",
    "capture": "recording.capture",
    "compare": "evaluation.comparison",
    "diagnose": "forensics.diagnosis",
    "focal_loss_eval": "models.losses.focal",
    "focal_loss_obj": "models.losses.focal",
    "load_model": "models.model",
    "read_candles": "market.candles",
    "run_step4_invariants": "forensics.diagnosis",
    "save_fold": "recording.save_fold",
    "signals": "live.signals",
    "triple_barrier": "dataset.labeller",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
