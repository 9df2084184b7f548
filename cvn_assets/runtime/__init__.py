"""Running the graph: the local runner, servers, Celery workers, sensors, recovery and alerts.

What a run computes belongs in `pipeline`, and how it is shown in `defs`.
"""

import logging
import warnings

from cvn_assets.runtime.sqlite_reuse import reuse_sqlite_connections

# Users can do nothing about these, and the tests pin the behaviour that the graph relies on.
warnings.filterwarnings("ignore", message=".*partitions_def on an AssetCheckSpec.*")
warnings.filterwarnings("ignore", message="Task name 'execute_plan' is already registered")
# A probe that cannot run gives no result on purpose, and its check's metadata says why.
logging.getLogger("dagster._core.execution.plan.active").setLevel(logging.ERROR)
# A database that stays away would print hundreds of these before its one error.
logging.getLogger().addFilter(lambda record: "Retrying failed database" not in str(record.msg))

reuse_sqlite_connections()
