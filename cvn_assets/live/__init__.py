"""Today's model for each crypto: the refit, its signals and its health.

It uses the study's own features, labels and training, and never imports Dagster.
"""
