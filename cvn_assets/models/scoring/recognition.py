"""Refusing input that a model was not trained for, and saying so where that cannot be told."""

import logging
from collections.abc import Iterable

import pandas as pd

from cvn_assets.dataset.fold_cryptos import UNNAMED
from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.scoring.crypto_names import is_same_crypto

_NAMES_SHOWN = 8
_ANYWAY = "use a model of that crypto, or score it anyway with --any-crypto or any_crypto=True"


def check_name(provenance: Provenance, crypto: str | None) -> None:
    known = _names(provenance.cryptos or [provenance.crypto])
    if (
        known
        and crypto
        and _names([crypto])
        and crypto not in known
        and not any(is_same_crypto(name, crypto) for name in known)
    ):
        shown = ", ".join(map(repr, known[:_NAMES_SHOWN])) + (" …" if known[_NAMES_SHOWN:] else "")
        raise InputError(f"the model was trained on {shown}, and this is {crypto!r}; {_ANYWAY}")


def _names(cryptos: Iterable[str | None]) -> list[str]:
    """A number in the place of a name cannot be compared with another table's."""
    return [name for name in cryptos if name and name != UNNAMED and not name.isdigit()]


def check_crypto(provenance: Provenance, crypto: str | None, built_in: pd.DataFrame) -> None:
    """`built_in` is `Provenance.agreement` on the built-in features. Where they agree, no name matters."""
    if built_in.all(axis=1).any():
        return
    check_name(provenance, crypto)
    if len(built_in) and provenance.crypto and not crypto:
        raise InputError(
            f"the model was trained on {provenance.crypto!r}, which had other candles than these at the same"
            f" times; {_ANYWAY}"
        )
    if len(built_in):
        _warn("candles_differ", "the model was trained on other candles of these dates", provenance)
    elif not (_names(provenance.cryptos or [provenance.crypto]) and crypto):
        _warn("crypto_not_confirmed", "check that these candles are of the model's crypto", provenance)


def check_context(provenance: Provenance, of_context: pd.DataFrame) -> None:
    """`of_context` is `Provenance.agreement` on the columns of other cryptos, timeframes and series."""
    if len(differing := of_context.columns[~of_context.all()]):
        advice = f"{differing[0]!r} differs from training: check that it comes from the same source"
        _warn("context_differs", advice, provenance)


def check_extra(provenance: Provenance, extra: str, own: pd.DataFrame) -> None:
    """`own` is `Provenance.agreement` on the columns that `extra` makes."""
    if provenance.extra:
        if changed := provenance.extra.changed_columns(extra):
            raise InputError(
                f"{extra} gives other values of {changed[0]!r} than it did in training; restore the function"
                " and whatever it imports or reads, or train again"
            )
    elif not len(own):
        _warn("extra_not_confirmed", f"check that {extra} is as it was in training", provenance)
    elif len(differing := own.columns[~own.all()]):
        # With no sample to run it on, a history that starts on another day looks the same as an edit.
        advice = f"{differing[0]!r} differs from training: {extra} has changed, or it needs more history"
        _warn("extra_differs", advice, provenance)


def _warn(event: str, advice: str, provenance: Provenance) -> None:
    log_event(event, level=logging.WARNING, model_crypto=provenance.crypto, advice=advice)
