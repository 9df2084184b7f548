"""The names of the assets of today's model, of their checks and of their jobs."""

from cvn_assets.forensics.checks import CHECKS

MODEL, HEALTH, SIGNALS = ASSETS = "current_model", "health", "signals"
STEP = "todays_model"
"""The one step behind all three, so that a fault of one does not keep the others from being shown."""

REFITTED, HEALTHY = "model_is_made", "model_is_healthy"
FRESH, WHOLE, SCORED = "candles_are_fresh", "candles_are_whole", "last_bar_is_scored"
MEANINGS = {
    MODEL: {
        **{check.label: f"The refit's fold passes {check.id}." for check in CHECKS},
        REFITTED: "The rows gave a usable model, and it could be stored and read.",
    },
    HEALTH: {HEALTHY: "The model does what its study led one to expect. No result while that is unknown."},
    SIGNALS: {
        FRESH: "No bar is overdue. No result for candles that have only ever been historic.",
        WHOLE: "The files read as candles, with no gap in the bars that the newest features read.",
        SCORED: "The model gives the last bar a probability.",
    },
}

REFIT_JOB = "refit_crypto"
ROUND_JOB = "full_round"
FETCH_JOB = "fetch_and_refresh"
REFRESH_JOB = "refresh_signals"
ROLLBACK_JOB = "roll_back_model"
