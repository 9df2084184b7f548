"""The whole of a study's settings."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator, model_validator

from cvn_assets.settings.base import Section
from cvn_assets.settings.calendar import WalkForward
from cvn_assets.settings.dataset import Features, Label, Weights
from cvn_assets.settings.limits import ForensicLimits, Gate, Trading
from cvn_assets.settings.market import Data, Synthetic
from cvn_assets.settings.schedule import Schedule
from cvn_assets.settings.tables import flattened
from cvn_assets.settings.training import BASELINE, Calibration, LearnerName, Recipe, Trees, Tuning
from cvn_assets.settings.variants import Variant, expand_variants


class Alerts(Section):
    warnings: bool = False
    ui_url: str | None = None


class Execution(Section):
    executor: Literal["local", "celery"] = "local"


class Settings(Section):
    learner: LearnerName = "xgboost"
    pooled: bool = False
    data: Data = Field(default_factory=Data)
    synthetic: Synthetic = Field(default_factory=Synthetic)
    features: Features = Field(default_factory=Features)
    label: Label = Field(default_factory=Label)
    weights: Weights = Field(default_factory=Weights)
    walk_forward: WalkForward = Field(default_factory=WalkForward)
    forensics: ForensicLimits = Field(default_factory=ForensicLimits)
    trees: Trees = Field(default_factory=Trees)
    tuning: Tuning = Field(default_factory=Tuning)
    calibration: Calibration = Field(default_factory=Calibration)
    trading: Trading = Field(default_factory=Trading)
    gate: Gate = Field(default_factory=Gate)
    alerts: Alerts = Field(default_factory=Alerts)
    execution: Execution = Field(default_factory=Execution)
    schedule: Schedule = Field(default_factory=Schedule)
    # Last, as it is validated against the others.
    variants: dict[str, Variant] = Field(default_factory=dict, validate_default=True)

    @field_validator("variants", mode="wrap")
    @classmethod
    def _whole_variants(
        cls, given: Any, validate: ValidatorFunctionWrapHandler, others: ValidationInfo
    ) -> dict[str, Variant]:
        if not isinstance(given, Mapping) or "gate" not in others.data:
            return validate({} if isinstance(given, Mapping) else given)
        baseline, shared = others.data["gate"].baseline, _shared_recipe(others.data)
        variants: dict[str, Variant] = validate(expand_variants(given, baseline))
        if variants[BASELINE].is_focal:
            raise ValueError(f"'{BASELINE}' must stay at gamma 0 and alpha 0.5")
        if not variants[baseline].enabled:
            raise ValueError(f"the baseline '{baseline}' must stay enabled")
        to_beat = variants[baseline].applied_to(shared)
        for name, variant in variants.items():
            if name != baseline and variant.enabled and variant.applied_to(shared) == to_beat:
                if name in given:
                    raise ValueError(f"'{name}' is the baseline under another name; change it, or remove it")
                # A sweep or a built-in variant may give the baseline, which is in the study already.
                variants[name] = variant.model_copy(update={"enabled": False})
        return variants

    @model_validator(mode="after")
    def _fold_files_keep_their_rows(self) -> Self:
        for name in self.variant_names if self.data.folds else ():
            recipe = self.recipe_of(name)
            features = recipe.features
            has_context = features.market or features.timeframes or features.series
            if has_context or (features.extra, recipe.label) != (self.features.extra, self.label):
                raise ValueError(
                    f"variant '{name}' needs candles to make its label or features from, and the study runs"
                    " on fold files; with those, only features.drop and features.keep can change the rows"
                )
        return self

    @model_validator(mode="after")
    def _schedule_has_candles(self) -> Self:
        if self.data.folds and self.schedule.is_on:
            raise ValueError("[schedule] needs candles to refit on, and the study runs on fold files")
        return self

    @property
    def unscheduled(self) -> Self:
        """What a study is known by: it is the same study whenever it runs."""
        return self.model_copy(update={"schedule": Schedule()})

    @property
    def variant_names(self) -> list[str]:
        return [name for name, variant in self.variants.items() if variant.enabled]

    def trees_of(self, variant: str) -> Trees:
        return self.recipe_of(variant).trees

    def recipe_of(self, variant: str) -> Recipe:
        return self.variants[variant].applied_to(_shared_recipe(dict(self)))

    def differences(self, variant: str) -> dict[str, Any]:
        """What it changes of the baseline's recipe, by the keys of a variant. None is switched off."""
        own, other = (
            flattened(self.recipe_of(name).model_dump(mode="json")) for name in (variant, self.gate.baseline)
        )
        return {
            ".".join(key).removeprefix("loss."): own.get(key)
            for key in own | other
            if own.get(key) != other.get(key)
        }


def _shared_recipe(sections: Mapping[str, Any]) -> Recipe:
    """What the study sets for all its variants."""
    return Recipe(**{name: value for name, value in sections.items() if name in Recipe.model_fields})
