"""Partitions, assets, checks, jobs, sensors and the local runner: all that touches Dagster."""

import warnings

# Users can do nothing about these, and the tests pin the behaviour that the graph relies on.
warnings.filterwarnings("ignore", message=".*partitions_def on an AssetCheckSpec.*")
