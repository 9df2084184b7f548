"""The `CVN_*` variables, which override the loss of whichever recipe is trained."""

import logging
import os

from cvn_assets.errors import SettingsError
from cvn_assets.events import log_event
from cvn_assets.settings.training import BASELINE, BUILT_IN_VARIANTS, Loss

_LOG_LOSS, _FOCAL = "binary:logistic", "focal"
_FUNCTION = "CVN_LOSS_FUNCTION"
_PARAMETERS = {"gamma": "CVN_FOCAL_GAMMA", "alpha": "CVN_FOCAL_ALPHA"}


def overridden_loss(chosen: Loss) -> tuple[Loss, list[str]]:
    """The loss to train with, and the variables that had a say in it."""
    given = {
        name: text for name in (_FUNCTION, *_PARAMETERS.values()) if (text := os.getenv(name, "").strip())
    }
    if not given:
        return chosen, []
    function = given.get(_FUNCTION, _FOCAL if chosen.is_focal else _LOG_LOSS)
    if function not in (_LOG_LOSS, _FOCAL):
        raise SettingsError(f"{_FUNCTION} is {function!r}; use '{_LOG_LOSS}' or '{_FOCAL}'")
    loss = chosen if chosen.is_focal else Loss(**chosen.model_dump(exclude=set(_PARAMETERS)))
    for key, name in _PARAMETERS.items():
        if name in given:
            loss = Loss.checked({**loss.model_dump(), key: given[name]}, name)

    if function == _LOG_LOSS:
        if unused := [name for name in _PARAMETERS.values() if given.pop(name, None)]:
            advice = f"set {_FUNCTION}={_FOCAL} to use them"
            log_event("loss_variables_unused", level=logging.WARNING, names=",".join(unused), advice=advice)
        return Loss(**BUILT_IN_VARIANTS[BASELINE]) if given else chosen, list(given)
    if not loss.is_focal:
        raise SettingsError(
            f"{', '.join(given)}: focal loss at gamma 0 and alpha 0.5 is log loss; "
            f"set {_FUNCTION}={_LOG_LOSS}"
        )
    return loss, list(given)
