"""The garbage collector's pace in the processes that `cvn` starts."""

import gc


def collect_garbage_seldom() -> None:
    """At its usual pace it walks all that is imported again and again, which adds a second to each start."""
    gc.set_threshold(50_000)
