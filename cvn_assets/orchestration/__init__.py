"""Partitions, assets, checks, jobs, sensors and the local runner: all that touches Dagster."""
