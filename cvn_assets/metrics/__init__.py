"""Ranking, thresholds, calibration error and trades, each formula once, on plain arrays.

An undefined metric is None. Comparing models belongs in `evaluation`.
"""
