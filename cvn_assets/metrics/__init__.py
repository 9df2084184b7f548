"""Ranking, thresholds, calibration error and trades, each formula once. An undefined metric is None."""
