"""A folder's candle files, by crypto, for one timeframe."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from cvn_assets.data.candle_columns import NotCandlesError
from cvn_assets.data.candle_names import TABLE_SUFFIXES, read_name
from cvn_assets.data.candle_quality import bar_step
from cvn_assets.data.candle_timeframe import parse_timeframe, timeframe_name
from cvn_assets.data.candles import read_candles
from cvn_assets.errors import InputError


@dataclass(frozen=True)
class CandleFolder:
    files: dict[str, list[Path]]
    ignored: dict[Path, str]


def find_candle_files(folder: Path, timeframe: str | None = None) -> CandleFolder:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name the folder that holds the candle files")
    found, ignored = {}, {}
    for path in sorted(folder.rglob("*")):
        if path.is_dir() or any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        name = read_name(path.relative_to(folder))
        if path.suffix.lower() not in TABLE_SUFFIXES or name.other_data:
            ignored[path] = "not candles"
            continue
        try:
            found[path] = name.symbol, name.step or bar_step(read_candles(path).index)
        except NotCandlesError:
            if name.is_pair:
                raise
            ignored[path] = "not candles"
    steps = sorted({step for _, step in found.values()})
    if not steps:
        raise InputError(f"{folder} holds no candle files")
    wanted = parse_timeframe(timeframe) if timeframe else steps[0]
    if wanted not in steps or (not timeframe and len(steps) > 1):
        raise InputError(f"{folder} holds {', '.join(map(timeframe_name, steps))}; set data.timeframe to one")
    files = defaultdict(list)
    for path, (symbol, step) in found.items():
        if step == wanted:
            files[symbol].append(path)
        else:
            ignored[path] = f"{timeframe_name(step)} bars"
    return CandleFolder(dict(files), ignored)
