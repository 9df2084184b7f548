"""What `cvn run` shows while it works."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from cvn_assets.events import log_event, logger
from cvn_assets.pipeline.cell_status import fits_due
from cvn_assets.pipeline.study import Study


@contextmanager
def progress_bar(study: Study) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, where log lines would drown it; log lines anywhere else."""
    console, cells, fits = Console(stderr=True, highlight=False), len(study.source.cells), fits_due(study)
    variants = len(study.settings.variant_names)
    if console.is_terminal:
        logger.setLevel(logging.WARNING)
        if fits:
            console.print(f"Up to {fits:,} fits to run. Variants: {variants:,}. Cells: {cells:,}.")
    log_event("study_started", data=study.source.description, cells=cells, variants=variants, fits=fits)
    columns = (TextColumn("Runs"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
