"""Maps from a booster's margin to the probability of BUY, fitted on val rows.

Measuring calibration belongs in `metrics`, and comparing the methods in `evaluation`.
"""
