"""The stages of a study, written once in `stages.py`, and the `Study` that finds and makes their artefacts.

A stage's function only joins up the packages below it. Nothing here imports Dagster.
"""
