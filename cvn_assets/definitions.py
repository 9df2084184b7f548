"""The study as Dagster definitions. `workspace.yaml` loads the one in `CVN_HOME`, or in `./.cvn`."""

from pathlib import Path

import dagster as dg

from cvn_assets.runtime.assembly import assemble
from cvn_assets.store.opening import home_from_environment, open_home


def build_definitions(home: Path | str | None = None) -> dg.Definitions:
    """A study's assets, jobs, sensors and resources, to merge with definitions of your own.

    Args:
        home: The study's folder. By default it is `CVN_HOME`, or else `./.cvn`.

    Example:
        >>> @dg.asset
        ... def mean_probability(predictions: pd.DataFrame) -> dg.MaterializeResult:
        ...     return dg.MaterializeResult(metadata={"mean": float(predictions["probability"].mean())})
        >>> defs = dg.Definitions.merge(build_definitions(), dg.Definitions(assets=[mean_probability]))
    """
    return assemble(home_from_environment() if home is None else open_home(Path(home)))


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions()
