"""How `mlflow.pyfunc.load_model` opens a model. Published models name this module, so it cannot move."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.models.model import Model, load_model


@dataclass(frozen=True)
class _Probabilities:
    model: Model

    def predict(self, table: pd.DataFrame) -> NDArray[np.float64]:
        return self.model.predict_proba(table)

    def get_raw_model(self) -> Model:
        return self.model


def _load_pyfunc(path: str) -> _Probabilities:
    return _Probabilities(load_model(path))
