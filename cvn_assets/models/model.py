"""A model ready to use: trees, calibrator and θ, saved as one file with no pickle."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from cvn_assets.dataset.fold import Split
from cvn_assets.errors import ConstantModelError, ModelFileError
from cvn_assets.files import output_path, write_atomically
from cvn_assets.metrics.thresholds import best_threshold
from cvn_assets.models.archive import holds, pack, read_archive, unpacked
from cvn_assets.models.calibrators import Calibrator, Evidence, fit_calibrator
from cvn_assets.models.fit import Fit, Record
from cvn_assets.models.forest import Forest
from cvn_assets.models.objective import buy_weight_ratio
from cvn_assets.models.provenance import Provenance
from cvn_assets.settings.training import Calibration


class _Card(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    theta: float = Field(ge=0, le=1)
    is_constant: bool
    calibrator: Calibrator
    record: Record
    theta_trade: float | None = None
    provenance: Provenance = Field(default_factory=Provenance)

    @model_validator(mode="after")
    def _rows_fit_the_columns(self) -> Self:
        if any(len(row) != len(self.record.columns.names) for row in self.provenance.rows.values()):
            raise ValueError("the stored rows have another number of features than the model")
        return self


@dataclass(frozen=True)
class Model:
    record: Record
    forest: Forest
    calibrator: Calibrator
    theta: float
    """A row is bought when its probability is at least this."""
    is_constant: bool
    """Every val row gets one probability. A comparison may show such a model, but nobody should use it."""
    theta_trade: float | None = None
    """The threshold chosen on val for net profit. With None, the model stands aside."""
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.record.columns.names

    def probabilities(self, margins: NDArray) -> NDArray[np.float64]:
        return self.calibrator(margins)

    def predict_proba(self, table: pd.DataFrame | NDArray) -> NDArray[np.float64]:
        """Each row's calibrated probability of BUY. Columns are matched by name."""
        self.require_varying()
        return self.probabilities(self.forest.margins(self.record.columns.matrix(table)))

    def predict(self, table: pd.DataFrame | NDArray) -> NDArray[np.bool_]:
        """Whether to buy each row."""
        return self.predict_proba(table) >= self.theta

    def predict_candles(
        self,
        candles: pd.DataFrame,
        extra: str | None = None,
        *,
        crypto: str | None = None,
        any_crypto: bool = False,
    ) -> pd.DataFrame:
        """`probability` and `signal` at the close of each bar after the warm-up, from the built-in features.

        `extra` is the study's `features.extra`. A model file never names code to run, so the caller must.
        `crypto` names the candles. Those of another crypto than the model's are refused, unless `any_crypto`.
        """
        from cvn_assets.models.candle_input import candle_features

        features = candle_features(self.record, self.provenance, candles, extra, crypto, any_crypto)
        probability = self.predict_proba(features)
        return pd.DataFrame({"probability": probability, "signal": probability >= self.theta}, features.index)

    def require_varying(self) -> None:
        if self.is_constant:
            raise ConstantModelError(
                f"calibration '{self.calibrator.method}' gives every val row the same probability, because"
                " the trees do not rank them; the features tell nothing about these labels"
            )

    def save(self, path: Path | str) -> None:
        """Replaces an earlier model, and no other file."""
        write_atomically(model_path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        card = _Card(**{name: getattr(self, name) for name in _Card.model_fields})
        return pack(
            "model", {"model.json": card.model_dump_json().encode(), "trees.json": self.forest.content}
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with unpacked("model", content) as members:
            card = _Card.model_validate_json(members["model.json"])
            forest = Forest.checked(members["trees.json"], len(card.record.columns.names))
        return cls(forest=forest, **dict(card))


def model_path(path: Path | str) -> Path:
    """Where to save a model. Raises `InputError` if a file of another kind is there."""
    return output_path(path, "model", lambda found: holds("model", found))


def load_model(path: Path | str) -> Model:
    """Read a model that `cvn train`, `cvn run` or `FocalClassifier.save` wrote."""
    try:
        return Model.from_bytes(read_archive(Path(path).expanduser()))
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
    probability = calibrator(evidence.margins)
    theta, _ = best_threshold(evidence.labels, probability, evidence.weights)
    return Model(fit.record, fit.forest, calibrator, theta, bool(probability.min() == probability.max()))
