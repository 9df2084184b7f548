"""Settings that shape the rows which a model learns from: features, labels and weights."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from cvn_assets.settings.base import Section
from cvn_assets.settings.durations import Duration

_Text = TypeVar("_Text", bound=str)

# TOML has no null, so `false` is how a variant switches off what its base has.
_Optional = Annotated[_Text | None, BeforeValidator(lambda given: None if given is False else given)]
# Their order means nothing, and must not make one recipe look like two.
_Names = Annotated[
    tuple[_Text, ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else () if given is False else given),
    AfterValidator(lambda names: tuple(sorted(set(names)))),
]


def _switched_on(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return {} if given is False else given
    return {name: given[name] for name in sorted(given) if given[name] is not False}


class Features(Section):
    extra: _Optional[Annotated[str, StringConstraints(pattern=r"^.+:\w+$")]] = None
    market: _Names[str] = ()
    """Other cryptos, whose features join each crypto's own."""
    timeframes: _Names[Duration] = ()
    series: Annotated[dict[str, str], BeforeValidator(_switched_on)] = Field(default_factory=dict)
    """The file of each outside series. `{crypto}` in its path stands for the crypto's name."""
    drop: _Names[str] = ()
    keep: _Names[str] = ()
    """Like `drop`, patterns of column names. With none, every column is kept."""


class Label(Section):
    take_profit_atr: float = Field(default=1.5, gt=0)
    stop_loss_atr: float = Field(default=0.5, gt=0)
    horizon_bars: int = Field(default=4, ge=1, le=10_000)
    atr_bars: int = Field(default=14, ge=1, le=10_000)


class Weights(Section):
    half_life: _Optional[Duration] = None
    """A train row counts half as much as one that is this much newer."""


class Rows(Section):
    """All that a captured fold depends on. Recipes that agree in this share the capture and its checks."""

    features: Features = Field(default_factory=Features)
    label: Label = Field(default_factory=Label)
