"""A model ready to use: trees, calibrator and θ, saved as one file with no pickle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from cvn_assets.data.fold import Split
from cvn_assets.errors import ModelFileError
from cvn_assets.files import write_atomically
from cvn_assets.metrics.thresholds import best_threshold
from cvn_assets.models.archive import pack, unpack
from cvn_assets.models.calibrators import Calibrator, Evidence, fit_calibrator
from cvn_assets.models.fit import Fit, Record
from cvn_assets.models.forest import Forest, finite
from cvn_assets.models.objective import buy_weight_ratio
from cvn_assets.settings.training import Calibration


class _Card(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    theta: float
    calibrator: Calibrator
    record: Record


@dataclass(frozen=True)
class Model:
    record: Record
    forest: Forest
    calibrator: Calibrator
    theta: float
    """A row is bought when its probability is at least this."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.record.columns.names

    def probabilities(self, margins: NDArray) -> NDArray[np.float64]:
        return self.calibrator(margins)

    def predict_proba(self, table: pd.DataFrame) -> NDArray[np.float64]:
        """Each row's calibrated probability of BUY. Columns are matched by name."""
        return self.probabilities(self.forest.margins(finite(self.record.columns.matrix(table))))

    def predict(self, table: pd.DataFrame) -> NDArray[np.bool_]:
        """Whether to buy each row."""
        return self.predict_proba(table) >= self.theta

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        card = _Card(theta=self.theta, calibrator=self.calibrator, record=self.record)
        return pack(
            "model", {"model.json": card.model_dump_json().encode(), "trees.json": self.forest.content}
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        members = unpack("model", content)
        card = _Card.model_validate_json(members["model.json"])
        return cls(card.record, Forest(members["trees.json"]), card.calibrator, card.theta)


def load_model(path: Path | str) -> Model:
    """Read a model that `cvn train`, `cvn run` or `FocalClassifier.save` wrote."""
    try:
        return Model.from_bytes(Path(path).read_bytes())
    except OSError as error:
        raise ModelFileError(f"{path}: {error.strerror}") from None
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from None


def calibrate(fit: Fit, val: Split, method: str, *, weighted: bool = False) -> Model:
    """Fit the calibrator, then the θ with the best F1, on the val rows that `fit` stopped on.

    Probabilities describe rows as they occur, unless `weighted` says that val's weights count rows.
    """
    weights = val.weight if weighted and val.weight is not None else np.ones(len(val))
    counted = weights > 0
    evidence = Evidence(
        fit.val_margins[counted].astype(np.float64),
        val.label[counted],
        weights[counted],
        fit.loss,
        fit.record.buy_weight_ratio / (buy_weight_ratio(val) if weighted else 1),
    )
    calibrator = fit_calibrator(Calibration.checked({"method": method}, "calibration").method, evidence)
    theta, _ = best_threshold(evidence.labels, calibrator(evidence.margins))
    return Model(fit.record, fit.forest, calibrator, theta)
