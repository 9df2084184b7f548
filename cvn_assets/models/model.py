"""A model ready to use: trees, calibrator and θ, saved as one file with no pickle."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from cvn_assets.errors import ConstantModelError, ModelFileError
from cvn_assets.files import output_path, write_atomically
from cvn_assets.models.calibration.calibrators import Calibrator
from cvn_assets.models.learners.booster import Booster
from cvn_assets.models.model_file.archive import holds, pack, read_archive, unpacked
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.model_file.record import TrainingRecord


class _Card(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    theta: float = Field(ge=0, le=1)
    is_constant: bool
    calibrator: Calibrator
    record: TrainingRecord
    theta_trade: float | None = None
    provenance: Provenance = Field(default_factory=Provenance)

    @model_validator(mode="after")
    def _rows_fit_the_columns(self) -> Self:
        if any(len(row) != len(self.record.columns.names) for row in self.provenance.rows.values()):
            raise ValueError("the stored rows have another number of features than the model")
        return self


@dataclass(frozen=True)
class Model:
    """Trees, a calibrator and thresholds. `load_model` reads one, and its example shows one in use."""

    record: TrainingRecord
    booster: Booster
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
        """The columns that a table to be scored must have."""
        return self.record.columns.names

    def probabilities(self, margins: NDArray) -> NDArray[np.float64]:
        """The calibrated probability of BUY at each of the booster's `margins`."""
        return self.calibrator(margins)

    def predict_proba(self, table: pd.DataFrame | NDArray) -> NDArray[np.float64]:
        """Each row's calibrated probability of BUY.

        Args:
            table: One row for each prediction. Columns are matched by name, others are ignored, and NaN is
                missing. An array will do only for a model that was trained on one.

        Raises:
            MissingFeatureError: The table lacks one of `feature_names`.

        Example:
            >>> import pandas as pd
            >>> model.predict_proba(pd.read_parquet("fold.parquet").tail(3)).shape
            (3,)
        """
        self.require_varying()
        return self.probabilities(self.booster.margins(self.record.columns.matrix(table)))

    def predict(self, table: pd.DataFrame | NDArray) -> NDArray[np.bool_]:
        """Whether to buy each row: whether its probability reaches `theta`, which ignores costs.

        Args:
            table: One row for each prediction. Columns are matched by name, others are ignored, and NaN is
                missing. An array will do only for a model that was trained on one.

        Example:
            >>> import pandas as pd
            >>> model.predict(pd.read_parquet("fold.parquet")).dtype
            dtype('bool')
        """
        return self.predict_proba(table) >= self.theta

    def predict_candles(
        self,
        candles: pd.DataFrame,
        extra: str | None = None,
        *,
        crypto: str | None = None,
        any_crypto: bool = False,
        market: Mapping[str, pd.DataFrame | Path | str] | Path | str | None = None,
        series: Mapping[str, pd.DataFrame | pd.Series | Path | str] | None = None,
    ) -> pd.DataFrame:
        """`probability` and `signal` at the close of each bar after the warm-up, from the study's features.

        Args:
            candles: Closed bars of the model's timeframe, as `read_candles` gives them.
            extra: The study's `features.extra`. A model file never names code to run, so the caller must.
            crypto: Whose candles these are. Those of another crypto than the model's are refused.
            any_crypto: Score them even so.
            market: The other cryptos that the features read: a folder of candle files, or each one's candles
                or file by its name in the study.
            series: Each series of the study's `features.series` by name, as a file or as a table like it.

        Raises:
            InputError: Something that the features need is not given, or is not known for the newest bar.

        Example:
            >>> from cvn_assets import read_candles
            >>> scores = model.predict_candles(read_candles("BTC_USDT-15m.csv"), crypto="BTC_USDT")
            >>> list(scores.columns)
            ['probability', 'signal']
        """
        from cvn_assets.models.scoring.candle_input import candle_features
        from cvn_assets.models.scoring.given_context import GivenContext

        given = GivenContext(crypto, any_crypto, market or {}, series or {})
        features = candle_features(self.record, self.provenance, candles, extra, given)
        probability = self.predict_proba(features)
        return pd.DataFrame({"probability": probability, "signal": probability >= self.theta}, features.index)

    def require_varying(self) -> None:
        if self.is_constant:
            raise ConstantModelError(
                f"calibration '{self.calibrator.method}' gives every val row the same probability, because"
                " the trees do not rank them; the features tell nothing about these labels"
            )

    def save(self, path: Path | str) -> None:
        """Write a file for `load_model` and `cvn predict`.

        Args:
            path: Where to write. An earlier model there is replaced, and any other file is an `InputError`.

        Example:
            >>> model.save("copy.cvn")
        """
        write_atomically(model_path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        card = _Card(**{name: getattr(self, name) for name in _Card.model_fields})
        return pack("model", {"model.json": card.model_dump_json().encode(), **self.booster.members})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with unpacked("model", content) as members:
            card = _Card.model_validate_json(members["model.json"])
            booster = Booster.from_members(members)
            booster.check(len(card.record.columns.names))
        return cls(booster=booster, **dict(card))


def model_path(path: Path | str) -> Path:
    """Where to save a model. Raises `InputError` if a file of another kind is there."""
    return output_path(path, "model", lambda found: holds("model", found))


def load_model(path: Path | str) -> Model:
    """Read a model that `cvn train`, `cvn run` or `FocalClassifier.save` wrote.

    Args:
        path: The model file. Reading it runs no code from it.

    Raises:
        ModelFileError: The file is absent, damaged, of another kind, or from a newer release.

    Example:
        After `cvn train fold.parquet -o model.cvn`:

        >>> import pandas as pd
        >>> from cvn_assets import load_model
        >>> model = load_model("model.cvn")
        >>> fold = pd.read_parquet("fold.parquet")
        >>> len(model.predict_proba(fold)) == len(fold)
        True
    """
    try:
        return Model.from_bytes(read_archive(Path(path).expanduser()))
    except OSError as error:
        raise ModelFileError(f"{path}: {error.strerror}") from None
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from None
