"""How a step tells Dagster what it made, or why it could not."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import dagster as dg

from cvn_assets.errors import CvnError, InputError, NotClearedError, StaleError
from cvn_assets.pipeline.study import Study
from cvn_assets.pipeline.survey import record_failure
from cvn_assets.runtime.partitions import cell_of
from cvn_assets.store.artefact import Made
from cvn_assets.store.home import Cell

REUSED = "reused"

Reported = dg.MaterializeResult | dg.AssetCheckResult | dg.AssetObservation


def materialised(study: Study, made: Made, metadata: Mapping[str, Any]) -> dg.MaterializeResult:
    label = {"data": study.source.description} if study.source.is_synthetic else {}
    return dg.MaterializeResult(
        metadata={**label, **metadata, REUSED: made.reused, "path": made.artefact.path},
        data_version=dg.DataVersion(made.artefact.fingerprint),
    )


def selected(
    context: dg.AssetExecutionContext,
    result: dg.MaterializeResult | None,
    checks: Sequence[dg.AssetCheckResult],
) -> Iterator[Reported]:
    """Report what the run asked for. Checks come last: one that precedes its asset vanishes from the UI."""
    if result and context.selected_asset_keys:
        yield result
    names = {key.name for key in context.selected_asset_check_keys}
    yield from (check for check in checks if check.check_name in names)


def table(records: Sequence[Mapping[Any, Any]]) -> dg.MetadataValue:
    """Users' column names go in tables, which the UI shows as text, and never in Markdown."""
    if not records:
        return dg.MetadataValue.null()
    return dg.MetadataValue.table(
        [dg.TableRecord({name: _cell_value(value) for name, value in record.items()}) for record in records]
    )


def _cell_value(value: Any) -> str | float | None:
    if isinstance(value, float):
        return None if value != value else float(f"{value:.4g}")
    return value if isinstance(value, str | int | None) else str(value)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show an expected error as its one line."""
    try:
        yield
    except (CvnError, OSError) as error:
        raise dg.Failure(str(error)) from None


@contextmanager
def working_on(context: dg.AssetExecutionContext, study: Study) -> Iterator[Cell]:
    """Yield the step's cell, and keep the reason for a failure where the report will find it."""
    cell = cell_of(context.partition_key)
    with plain_failures():
        try:
            yield cell
        except (NotClearedError, StaleError):
            raise
        except Exception as error:
            step = context.op_def.name
            reason = str(error) if isinstance(error, CvnError) else f"{type(error).__name__}: {error}"
            unreadable = isinstance(error, InputError) and step == "captured_fold"
            # The disk may be full, or the data gone: the first error is the one to show.
            with suppress(CvnError, OSError):
                record_failure(study, cell, f"{step}: {reason}", unreadable=unreadable)
            raise
