"""Running the graph: the local runner, servers, Celery workers, sensors, recovery and alerts.

What a run computes belongs in `pipeline`, and how it is shown in `defs`.
"""

from cvn_assets.runtime.own_process import tune_own_process

# Dagster starts the code servers and runs of `cvn ui` itself, so this import is the first of our code there.
tune_own_process()
