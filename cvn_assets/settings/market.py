"""Settings that say where the candles or folds come from."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from cvn_assets.settings.base import Section


class Data(Section):
    """With neither folder named, the study runs on the synthetic market."""

    candles: Path | None = None
    folds: Path | None = None
    timeframe: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    buy_class: str | None = Field(default=None, coerce_numbers_to_str=True)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.candles and self.folds:
            raise ValueError("name either candles or folds, not both")
        return self


class Synthetic(Section):
    cryptos: int = Field(default=5, ge=1, le=500)
    bars: int = Field(default=20_000, ge=2, le=2_000_000)
    signal: float = Field(default=1.0, ge=0, le=10)
    seed: int = Field(default=0, ge=0)
    lead: float = Field(default=0.0, ge=0, le=10)
