"""Which candle files hold one market. A symbol's spot, derivatives and exchanges stay apart."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from cvn_assets.market.names import CandleName, symbol_key


def group_by_market(names: Mapping[Path, CandleName]) -> tuple[dict[str, list[Path]], list[str]]:
    """Each market's files, and a note for each market that is joined from differently named files."""
    by_symbol: dict[str, dict[Path, CandleName]] = defaultdict(dict)
    for path, name in names.items():
        by_symbol[symbol_key(name)][path] = name
    files: dict[str, list[Path]] = defaultdict(list)
    for group in by_symbol.values():
        symbol = next(iter(group.values())).symbol
        for path, marks in zip(group, _distinctions(list(group.values())), strict=True):
            files["_".join([symbol, *marks])].append(path)

    notes = []
    for market, paths in files.items():
        kinds = {(names[path].exchange, names[path].remarks): path for path in paths}
        if len(kinds) > 1:
            one, other, *_ = (Path(*path.parts[-2:]) for path in kinds.values())
            notes.append(
                f"{market} is joined from differently named files, such as {one} and {other}. If they hold"
                " different markets, move one out of the folder."
            )
    return dict(files), notes


def _distinctions(names: list[CandleName]) -> list[tuple[str, ...]]:
    """The words that tell one symbol's markets apart. A symbol with one market needs none."""
    # Where one of the days cannot be an expiry, the days are those of the downloads.
    are_expiries = all(name.may_expire for name in names if name.day)
    contracts = [(f"{name.day:%y%m%d}",) if name.day and are_expiries else name.contract for name in names]
    if len(set(contracts)) == 1:
        contracts = [()] * len(names)
    if len({name.exchange for name in names} - {""}) < 2:
        return contracts
    return [
        (*contract, *filter(None, [name.exchange])) for contract, name in zip(contracts, names, strict=True)
    ]
