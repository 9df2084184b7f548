"""What every group of settings shares: frozen, finite, no unknown keys, one-line errors."""

import reprlib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cvn_assets.errors import SettingsError


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
            if isinstance(value, bool) and cls.model_fields[key].annotation in (int, float):
                raise ValueError(f"{key} takes a number, not true or false")
        return given

    @classmethod
    def checked(cls, given: Mapping[str, Any], source: str = "settings") -> Self:
        """Build from users' values, or raise a `SettingsError` that names `source` and the key."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] not in ("value_error", "missing"):
                problem += f" (got {reprlib.repr(first['input'])})"
            key = ".".join(map(str, first["loc"]))
            raise SettingsError(": ".join(filter(None, [source, key, problem]))) from None

    def changed(self, **changes: Any) -> Self:
        """A validated copy with some values replaced."""
        return self.checked({**self.model_dump(), **changes})
