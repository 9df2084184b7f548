"""What `workspace.yaml` loads: the study in `CVN_HOME`, or in `./.cvn`."""

import dagster as dg

from cvn_assets.runtime.graph import build_definitions
from cvn_assets.store.home import Home


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(Home.from_environment())
