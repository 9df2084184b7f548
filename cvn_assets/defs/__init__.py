"""The stages as Dagster sees them: assets, checks, partitions, jobs, the resource and the IO manager.

It adds no logic of its own to `pipeline`. Whatever starts, watches or reports on runs belongs in `runtime`.
"""
