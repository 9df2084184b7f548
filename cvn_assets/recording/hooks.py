"""Watching calls into another library for a while, and leaving it exactly as it was."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from inspect import unwrap
from types import FunctionType
from typing import Any

Hook = Callable[..., Any]
"""Called as `hook(original, *args, **kwargs)`. It must make the call and return its result."""


@contextmanager
def hooked_method(owner: type, name: str, hook: Hook) -> Iterator[None]:
    original = vars(owner)[name]

    @wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return hook(original, *args, **kwargs)

    setattr(owner, name, method)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def hooked_function(public: Callable[..., Any], hook: Hook) -> Iterator[None]:
    """Swap the function's code, not its name, so that `from lightgbm import train` is seen as well."""
    function = unwrap(public)
    code, keyword_defaults = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__, original.__annotations__ = keyword_defaults, function.__annotations__
    function.__kwdefaults__ = {**(keyword_defaults or {}), "_hook": partial(hook, original)}
    function.__code__ = _forward.__code__
    # `inspect.signature` follows this, and Optuna's integrations read the signature.
    function.__wrapped__ = original
    try:
        yield
    finally:
        function.__code__ = code
        function.__kwdefaults__ = keyword_defaults
        del function.__wrapped__


def _forward(*args: Any, _hook: Hook, **kwargs: Any) -> Any:
    return _hook(*args, **kwargs)
