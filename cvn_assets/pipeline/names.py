"""The names of the stages, which are also those of their assets in Dagster. F1 to F6 name themselves."""

CANDLES = "candles"
FOLD = "captured_fold"
VERDICT = "forensic_verdict"
DERIVATIVES = "focal_derivatives"
COMPARISON = "calibration_comparison"
PREDICTIONS = "predictions"
RESULTS = "finetune_results"
DECISION = "gate_decision"
REPORT = "report"


def model_name(variant: str) -> str:
    return f"model_{variant}"
