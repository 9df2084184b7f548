"""The whole words of a column's name, and the time zone that it names. A fragment of a word means nothing."""

import re
from functools import lru_cache

from cvn_assets.io.dates import fold_accents

TIME_WORDS = {
    *("time", "date", "datetime", "timestamp", "ts", "unix", "epoch"),
    *("datum", "zeit", "zeitstempel", "zeitpunkt", "fecha"),
}
_LONGEST_NAME = 100
_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# `opentime` is two words only because all of it is made of these. `calendar` holds no `end`.
_JOINABLE = re.compile(
    "timestamp|datetime|time|date|ts|datum|zeitstempel|zeitpunkt|zeit|unix|epoch|utc|gmt|local|period|ms"
    "|opening|open|high|low|closing|close|start|begin|ende|end|schluss|eroffnungs|handels|last|adj|price"
    "|volumen|volume|vol|tick|real|base|quote|asset|total|from|to|taker|buy|sell|usdt|usd|btc|eth"
    "|bar|candle|kline|trade|trading"
)
_ZONE = re.compile(
    r"(?<![A-Za-z])(?:(?i:utc|gmt) ?[-+−] ?\d[\d:.]*|[-+]\d\d:\d\d|[ECMP]T"
    r"|(?i:[ecmp][sd]t|ces?t|[bijk]st|msk|hkt|sgt)|(?:Africa|America|Asia|Australia|Europe|US)/\w+)(?![A-Za-z])"
    r"|(?<=\()(?i:beijing|shanghai|hong kong|singapore|tokyo|seoul|moscow|london|new york|chicago)(?=\))"
    r"|(?<=[a-z])(?:UTC|GMT)[-+]\d[\d:.]*"
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """`Open time (UTC+8)`, `openTime`, `<OPENTIME>` and `1. open_time` are all `open` and `time`."""
    name = re.sub(r"^\d+\. ", "", name[:_LONGEST_NAME])
    words = _split(without_zone(name))
    # The `est` of `volume_est` is no zone.
    return _split(name) if TIME_WORDS.isdisjoint(words) else words


def _split(name: str) -> tuple[str, ...]:
    words: list[str] = []
    for word in _BREAK.split(name):
        word = fold_accents(word)
        parts = _JOINABLE.findall(word)
        words += parts if "".join(parts) == word else [word]
    return tuple(words)


def zone_of(name: object) -> str:
    """`utc+8` for `Date (UTC+8)`, and nothing for a name without a zone."""
    match = _ZONE.search(str(name))
    return match[0].replace(" ", "").replace("−", "-").lower() if match else ""


def without_zone(name: str) -> str:
    return _ZONE.sub("", name).replace("()", "").replace("[]", "").strip(" _,") if zone_of(name) else name
