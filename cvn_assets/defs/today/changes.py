"""Which cryptos' assets no longer show the present state, and which have left."""

import dagster as dg

from cvn_assets.defs import asset_index
from cvn_assets.defs.today.board import Board
from cvn_assets.defs.today.looking import Look
from cvn_assets.defs.today.names import ASSETS
from cvn_assets.store.home import key_of


def due_cryptos(instance: dg.DagsterInstance, look: Look, board: Board) -> list[str]:
    """Those with a model whose assets do not show the present state."""
    shown = {one.place for one in asset_index.entries(instance, ASSETS) if one.version}
    return [
        crypto
        for crypto in look.cryptos
        if look.differs(crypto, board.seen.get(crypto))
        or any((asset, key_of(crypto)) not in shown for asset in ASSETS)
    ]


def left_cryptos(look: Look, board: Board) -> set[str]:
    """Those on the board that the settings now leave out."""
    named = {*board.seen, *(finding.crypto for finding in board.findings if finding.crypto)}
    return {crypto for crypto in named if not look.is_wanted(crypto)}


def forget_left(instance: dg.DagsterInstance, look: Look, board: Board) -> None:
    for crypto in left_cryptos(look, board):
        asset_index.withdraw(instance, asset_index.entries(instance, ASSETS, key_of(crypto)))
        board.findings = [finding for finding in board.findings if finding.crypto != crypto]
        board.seen.pop(crypto, None)
        board.once_fresh.discard(crypto)
        board.refusals.pop(crypto, None)
