"""Applying a model to a user's table or candles, and refusing input that it was not trained for.

Parsing files belongs in `io` and `market`, and measuring how good the scores are in `evaluation`.
"""
