"""Settings that shape a model: the learner, the loss, trees, calibration and the recipe."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from cvn_assets.settings.base import Section
from cvn_assets.settings.dataset import Features, Label, Rows, Weights

BASELINE = "none"
MAX_DEPTH = 16

LearnerName = Annotated[
    Literal["xgboost", "lightgbm", "catboost"],
    BeforeValidator(lambda name: name.lower() if isinstance(name, str) else name),
]
_Method = Literal["none", "isotonic", "platt", "temperature_scaling", "beta", "hybrid", "focal_inverse"]
CALIBRATIONS: tuple[_Method, ...] = get_args(_Method)
CalibrationMethod = Annotated[_Method, BeforeValidator(lambda name: "platt" if name == "sigmoid" else name)]


class Loss(Section):
    gamma: float = Field(default=2.0, ge=0, le=10)
    alpha: float = Field(default=0.25, ge=0, le=1)
    eps_buy: float = Field(default=0.0, ge=0, lt=0.5)
    eps_hold: float = Field(default=0.0, ge=0, lt=0.5)

    @property
    def is_focal(self) -> bool:
        return (self.gamma, self.alpha) != (0, 0.5)

    @property
    def is_log_loss(self) -> bool:
        """Plain log loss: no focus, no class weight and no smoothing."""
        return not (self.is_focal or self.eps_buy or self.eps_hold)

    @property
    def function(self) -> str:
        """The kind of loss, for logs and JSON."""
        if self.is_focal:
            return "focal"
        return "binary:logistic" if self.is_log_loss else "smoothed_log_loss"

    @property
    def description(self) -> str:
        """The loss in words, for every sentence that names one."""
        if self.is_log_loss:
            return "plain log loss"
        loss = f"focal loss at gamma {self.gamma:g}, alpha {self.alpha:g}" if self.is_focal else "log loss"
        smoothing = [f"{key} {eps:g}" for key in ("eps_buy", "eps_hold") if (eps := getattr(self, key))]
        return f"{loss} with labels smoothed by {' and '.join(smoothing)}" if smoothing else loss


class Trees(Section):
    max_depth: int = Field(default=4, ge=1, le=MAX_DEPTH)
    learning_rate: float = Field(default=0.05, gt=0, le=1)
    subsample: float = Field(default=0.8, gt=0, le=1)
    colsample_bytree: float = Field(default=0.5, gt=0, le=1)
    min_child_weight: float = Field(default=20.0, ge=0)
    reg_lambda: float = Field(default=1.0, ge=0)
    max_bin: int = Field(default=64, ge=2, le=1024)
    n_estimators: int = Field(default=400, ge=1, le=100_000)
    early_stopping_rounds: int = Field(default=30, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _refuse_class_weight(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and "scale_pos_weight" in given:
            raise ValueError("scale_pos_weight would weigh BUY a second time; set the loss's alpha instead")
        return given


class Tuning(Section):
    trials: int = Field(default=0, ge=0, le=10_000)


class Calibration(Section):
    method: CalibrationMethod = "focal_inverse"


class Recipe(Section):
    """All the settings that turn a fold into a model. A variant is a recipe with a name."""

    learner: LearnerName = "xgboost"
    pooled: bool = False
    """One model per fold, trained on every crypto's rows."""
    features: Features = Field(default_factory=Features)
    label: Label = Field(default_factory=Label)
    weights: Weights = Field(default_factory=Weights)
    loss: Loss = Field(default_factory=Loss)
    trees: Trees = Field(default_factory=Trees)
    tuning: Tuning = Field(default_factory=Tuning)
    calibration: Calibration = Field(default_factory=Calibration)

    @property
    def rows(self) -> Rows:
        return Rows(features=self.features, label=self.label)

    @property
    def boosting(self) -> Self:
        """All that the trees of a given fold depend on. Recipes that agree in this can share one booster."""
        return self.changed(features={}, label={}, calibration={"method": "none"})


BUILT_IN_VARIANTS: Mapping[str, Mapping[str, float]] = {
    BASELINE: {"gamma": 0.0, "alpha": 0.5},
    "mild_focus": {"gamma": 1.0, "alpha": 0.25},
    "standard": {"gamma": 2.0, "alpha": 0.25},
    "aggressive_focus": {"gamma": 4.0, "alpha": 0.25},
    "class_balanced": {"gamma": 2.0, "alpha": 0.75},
}
