"""Which crypto a user means by a name."""

from collections.abc import Sequence

from cvn_assets.errors import InputError
from cvn_assets.forensics.probe import listing
from cvn_assets.models.scoring.crypto_names import is_same_crypto


def crypto_named(name: str, cryptos: Sequence[str]) -> str:
    """BTC/USDT, btcusdt and BTC all name BTC_USDT, unless they fit another crypto as well."""
    if name in cryptos:
        return name
    found = [crypto for crypto in cryptos if is_same_crypto(crypto, name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{name!r} could be any of {listing(found)}; name one of them")
    raise InputError(f"there is no crypto {name!r}; use one of {listing(cryptos, 10)}")
