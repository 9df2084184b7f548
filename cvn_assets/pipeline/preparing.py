"""The launching machine's share of a run on workers: the stages that read the user's own files."""

from collections.abc import Callable

from cvn_assets.errors import StorageError
from cvn_assets.pipeline.adopting import as_observed
from cvn_assets.pipeline.calendar import observe_coverage
from cvn_assets.pipeline.capturing import fold_file_name
from cvn_assets.pipeline.handover import Handover
from cvn_assets.pipeline.names import CANDLES
from cvn_assets.pipeline.observing import observations
from cvn_assets.pipeline.study import Study
from cvn_assets.store.home import Cell, Partition, Pool, folder_of
from cvn_assets.store.latest_files import shown_object


def prepare(study: Study, partition: Partition, *, on_last_capture: bool) -> Handover:
    """Store the partition's rows, so that a worker's step finds them made, or is told why they are not."""
    source, problem, shown = study.source, None, {}
    if on_last_capture:
        assert isinstance(partition, Cell)
        name = folder_of(partition) + fold_file_name(partition)
        shown = {name: stored} if (stored := shown_object(study.home, name)) else {}
    elif partition and study.has(partition):
        problem = _objection(lambda: _make_rows(study, partition))
    return Handover(
        settings=study.settings,
        description=source.description,
        is_synthetic=source.is_synthetic,
        cells=source.cells,
        notes=source.notes,
        digests=source.all_digests(),
        partition=partition,
        problem=problem,
        unusable=None if partition else _objection(lambda: as_observed(study.home)),
        observations=observations(study),
        shown=shown,
    )


def _make_rows(study: Study, partition: Partition) -> None:
    if CANDLES in study.stages:
        observe_coverage(study)
    if isinstance(partition, Cell | Pool):
        # A pooled model needs the rows of all its fold's cells.
        for cell in study.cells_of(Pool(partition.fold)) if study.stages_in("pool") else ():
            for capture in study.captures:
                study.attempt(capture.name, cell)
    if isinstance(partition, Cell):
        for capture in study.captures:
            study.make(capture.name, partition)


def _objection(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except StorageError:
        raise
    except Exception as error:
        # It becomes the failure of the step that would have met it.
        return str(error) or type(error).__name__
    return None
