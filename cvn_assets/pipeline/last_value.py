"""A cache of one value, so that a cell's steps share work in a worker whose memory must stay flat."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class LastValue(Generic[Value]):
    def __init__(self) -> None:
        self._held: dict[str, Value] = {}

    def get(self, key: str, make: Callable[[], Value]) -> Value:
        if key not in self._held:
            self._held.clear()
            self._held[key] = make()
        return self._held[key]
