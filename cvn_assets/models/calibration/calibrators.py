"""Seven maps from a model's margin to the probability of BUY. Each is plain data, so it saves as JSON."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import expit, log_expit

from cvn_assets.errors import InputError
from cvn_assets.models.calibration.logistic import fit_logistic, minimise_log_loss
from cvn_assets.models.losses.focal import true_probability
from cvn_assets.settings.training import CalibrationMethod, Loss

# No finite sample justifies certainty, and one wrong certainty makes log loss infinite.
LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class CalibrationSet:
    """What a calibrator may learn from: the val rows, and how the model was trained."""

    margins: NDArray[np.float64]
    labels: NDArray[np.float64]
    weights: NDArray[np.float64]
    loss: Loss
    buy_tilt: float = 1.0
    """How many times more the training weights favoured BUY than `weights` do."""


class _Calibrator(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __call__(self, margins: NDArray) -> NDArray[np.float64]:
        return self._map(np.asarray(margins, np.float64)).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        raise NotImplementedError

    def _map(self, margins: NDArray) -> NDArray:
        raise NotImplementedError


class Uncalibrated(_Calibrator):
    method: Literal["none"] = "none"

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        return cls()

    def _map(self, margins: NDArray) -> NDArray:
        return expit(margins)


class Isotonic(_Calibrator):
    """The best rising step function, joined by straight lines and flat beyond val's range."""

    method: Literal["isotonic"] = "isotonic"
    margins: tuple[float, ...]
    rates: tuple[float, ...]

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if not 0 < len(self.margins) == len(self.rates) or (np.diff(self.margins) <= 0).any():
            raise ValueError("an isotonic curve needs rising margins, with one rate for each")
        return self

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        from scipy.optimize import isotonic_regression

        margins, tie = np.unique(val.margins, return_inverse=True)
        weights = np.bincount(tie, val.weights)
        steps = isotonic_regression(np.bincount(tie, val.weights * val.labels) / weights, weights=weights)
        corners = np.union1d(steps.blocks[:-1], steps.blocks[1:] - 1)
        return cls(margins=margins[corners].tolist(), rates=steps.x[corners].tolist())

    def _map(self, margins: NDArray) -> NDArray:
        return np.interp(margins, self.margins, self.rates)


class Platt(_Calibrator):
    method: Literal["platt"] = "platt"
    slope: float
    intercept: float

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        (slope,), intercept = fit_logistic(val.margins[None], _platt_targets(val), val.weights)
        return cls(slope=slope, intercept=intercept)

    def _map(self, margins: NDArray) -> NDArray:
        return expit(self.slope * margins + self.intercept)


class Temperature(_Calibrator):
    """Divides the margin. With no intercept, it cannot undo the shift that α causes."""

    method: Literal["temperature_scaling"] = "temperature_scaling"
    temperature: float = Field(gt=0)

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        # Log loss is convex in 1 / temperature.
        bounds = np.exp(-10), np.exp(10)
        (slope,) = minimise_log_loss(val.margins[None], val.labels, val.weights, [bounds])
        return cls(temperature=1 / slope)

    def _map(self, margins: NDArray) -> NDArray:
        return expit(margins / self.temperature)


class Beta(_Calibrator):
    """sigmoid(a log p − b log(1 − p) + c), with a and b at least 0 so that it never falls."""

    method: Literal["beta"] = "beta"
    a: float
    b: float
    c: float

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        terms = np.array([log_expit(val.margins), -log_expit(-val.margins)])
        (a, b), c = fit_logistic(terms, val.labels, val.weights, rising=True)
        return cls(a=a, b=b, c=c)

    def _map(self, margins: NDArray) -> NDArray:
        return expit(self.a * log_expit(margins) - self.b * log_expit(-margins) + self.c)


class Hybrid(_Calibrator):
    method: Literal["hybrid"] = "hybrid"
    isotonic: Isotonic
    platt: Platt

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        return cls(isotonic=Isotonic.fit(val), platt=Platt.fit(val))

    def _map(self, margins: NDArray) -> NDArray:
        return (self.isotonic(margins) + self.platt(margins)) / 2


class FocalInverse(_Calibrator):
    """Undoes γ and α, then label smoothing, then class weights. It fits nothing, so it adds no noise."""

    method: Literal["focal_inverse"] = "focal_inverse"
    loss: Loss
    buy_tilt: float = Field(gt=0)

    @classmethod
    def fit(cls, val: CalibrationSet) -> Self:
        return cls(loss=val.loss, buy_tilt=val.buy_tilt)

    def _map(self, margins: NDArray) -> NDArray:
        smoothed = true_probability(margins, self.loss)
        tilted = ((smoothed - self.loss.eps_hold) / (1 - self.loss.eps_buy - self.loss.eps_hold)).clip(0, 1)
        return tilted / (tilted + self.buy_tilt * (1 - tilted))


Calibrator = Annotated[
    Uncalibrated | Isotonic | Platt | Temperature | Beta | Hybrid | FocalInverse,
    Field(discriminator="method"),
]

_CALIBRATORS: dict[str, type[Calibrator]] = {
    "none": Uncalibrated,
    "isotonic": Isotonic,
    "platt": Platt,
    "temperature_scaling": Temperature,
    "beta": Beta,
    "hybrid": Hybrid,
    "focal_inverse": FocalInverse,
}


def fit_calibrator(method: CalibrationMethod, val: CalibrationSet) -> Calibrator:
    if not ((val.labels == 0) | (val.labels == 1)).all():
        raise InputError(
            "calibrators need labels of 0 and 1; smooth labels with eps_buy and eps_hold instead"
        )
    if val.labels.min() == val.labels.max():
        raise InputError("calibrators need both BUY and NOT_BUY rows; use a longer val window")
    return _CALIBRATORS[method].fit(val)


def _platt_targets(val: CalibrationSet) -> NDArray:
    """Labels moved in by one row's worth, which keeps the slope finite when val is separable."""
    buys = val.weights[val.labels == 1].sum()
    others = val.weights.sum() - buys
    return np.where(val.labels == 1, (buys + 1) / (buys + 2), 1 / (others + 2))
