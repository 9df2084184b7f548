"""Training each crypto's current model on its newest labelled bars."""

from cvn_assets.live.refit.promotion import RefitOutcome, refit

__all__ = ["RefitOutcome", "refit"]
