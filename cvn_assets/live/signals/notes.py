"""What a user should know of the current models, though it forbids no trade."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from cvn_assets.errors import CvnError, InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.live.inputs import LiveInputs
from cvn_assets.live.sameness import is_same_recipe
from cvn_assets.pipeline.choosing import recipe_in_force
from cvn_assets.store.home import Home
from cvn_assets.store.model_versions import ModelLog, current_versions


def notes_on(inputs: LiveInputs, cryptos: Iterable[str]) -> Iterator[str]:
    if inputs.source.is_synthetic:
        yield "These signals are of the synthetic market, which is invented data."
    if not inputs.is_past:
        names = sorted(set(cryptos))
        yield from _refit_faults(inputs.home, names)
        yield from _replaced_recipes(inputs, names)


def _refit_faults(home: Home, cryptos: list[str]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for crypto in cryptos:
        # A damaged record is reported in that crypto's own row.
        with suppress(InputError):
            if fault := ModelLog(home, crypto).last_fault():
                by_reason.setdefault(fault.reason, []).append(crypto)
    for reason, names in by_reason.items():
        yield f"The last refit of {listing(names)} made no model: {reason}"


def _replaced_recipes(inputs: LiveInputs, cryptos: list[str]) -> Iterator[str]:
    """Each model is still judged by its own."""
    try:
        recipe = recipe_in_force(inputs.home, inputs.settings).recipe
    except CvnError as error:
        yield f"The recipe in force is unknown: {error}"
        return
    current = current_versions(inputs.home, cryptos)
    if behind := [one.crypto for one in current if not is_same_recipe(one.recipe, recipe)]:
        yield f"The recipe in force is not that of the model of {listing(behind)}; `cvn refit` trains it."
