"""A command's last step: alert on today's models, and say whose health is failing."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cvn_assets.runtime.activity import GROUP_VARIABLE
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import cryptos_with_models

if TYPE_CHECKING:
    from cvn_assets.live.refit import RefitOutcome


def watch_models(home: Home, as_json: bool, outcomes: Sequence["RefitOutcome"] = ()) -> None:
    # A job of the UI that starts this command records the models itself, after its refit.
    if GROUP_VARIABLE in os.environ or not (outcomes or cryptos_with_models(home)):
        return
    from cvn_assets.runtime.telling import tell_of_models

    for note in tell_of_models(home, outcomes):
        print(note, file=sys.stderr if as_json else sys.stdout)
