"""A quick import of the boosting libraries, for processes that run none of the user's code."""

import sys
from importlib import import_module


def import_without_sklearn(*libraries: str) -> None:
    """They import scikit-learn if they can, for estimators that cvn never uses: most of a second."""
    if "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        try:
            for library in libraries:
                import_module(library)
        finally:
            del sys.modules["sklearn"]
