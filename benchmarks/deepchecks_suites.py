"""Prints the CPU seconds that deepchecks' integrity and train-test suites take on a fold.

It runs in deepchecks' own environment, and imports nothing from cvn_assets.
"""

import os
import sys
import time

os.environ.update(DISABLE_LATEST_VERSION_CHECK="true", DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY="true")

import pandas as pd
from deepchecks.tabular import Dataset
from deepchecks.tabular.suites import data_integrity, train_test_validation

table = pd.read_parquet(sys.argv[1]).drop(columns=["label_timestamp", "label_end", "trade_return"])
start = time.process_time()
train, val = (
    Dataset(
        table[table["split"] == name].drop(columns="split"),
        "label",
        cat_features=[],
        datetime_name="timestamp",
        label_type="binary",
    )
    for name in ("train", "val")
)
data_integrity().run(train, with_display=False)
train_test_validation().run(train, val, with_display=False)
print(time.process_time() - start)
