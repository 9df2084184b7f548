"""How a step tells Dagster why it could not finish."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from cvn_assets.errors import CvnError


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show an expected error as its one line."""
    try:
        yield
    except (CvnError, OSError) as error:
        raise dg.Failure(str(error)) from None
