"""Calendar days written as text. The column as a whole settles the order of day and month."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cache

_LANGUAGES = "de fr es pt it nl pl cs sk hr sl ro hu tr sv da nb fi ru uk bg el id ms"
_FILLERS = {"st", "nd", "rd", "th", "er", "of", "at", "de", "um", "a", "as", "г", "r", *"年月日년월일"}
_ORDERS = {"day/month/year": (2, 1, 0), "month/day/year": (2, 0, 1), "year/month/day": (0, 1, 2)}
_WORD = re.compile(r"[^\W\d_]+")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_ADVICE = "save dates as YYYY-MM-DD"
FIRST_YEAR, LAST_YEAR = 1900, 2200


class DayError(ValueError):
    """The text at `position` cannot be read. The message says why, as the end of a sentence about it."""

    def __init__(self, position: int, cause: str = f"is not a date or time; {_ISO_ADVICE}") -> None:
        super().__init__(cause)
        self.position = position


def fold_accents(text: str) -> str:
    """Lower case, without accents."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", "".join(letters)).casefold()


def parse_days(texts: Sequence[str]) -> list[date]:
    """The day that each text names. The texts are distinct, and in the order of the file."""
    readings = _all_readings(texts)
    for position, reading in enumerate(readings):
        if not reading:
            raise DayError(position)
    _refuse_half_converted(texts, readings)
    orders = {name: [each[name] for each in readings] for name in _ORDERS if all(name in r for r in readings)}
    if not orders:
        usual = max(_ORDERS, key=lambda name: sum(name in reading for reading in readings))
        position = next(at for at, reading in enumerate(readings) if usual not in reading)
        raise DayError(position, f"is not {usual} like the other dates; {_ISO_ADVICE}")

    spans = {name: max(days) - min(days) for name, days in orders.items()}
    tightest = min(spans, key=spans.__getitem__)
    # A short year in front is rare: it stays in the running only if it brings the days closer together.
    if tightest != "year/month/day":
        orders.pop("year/month/day", None)
    # Locales that write dates with points all put the day first.
    if tightest == "day/month/year" and all(re.match(r"\d+\. ?\d+\.", text) for text in texts):
        return orders[tightest]
    (first, days), *others = orders.items()
    for name, other_days in others:
        for position, (one, other) in enumerate(zip(days, other_days, strict=True)):
            if one != other:
                raise DayError(
                    position,
                    f"is ambiguous: {one} as {first} or {other} as {name}, and no other row settles it;"
                    f" {_ISO_ADVICE}",
                )
    return days


def is_day(text: str) -> bool:
    """Whether some order of day, month and year makes this a real day."""
    try:
        return bool(_all_readings([text])[0])
    except DayError:
        return False


def _all_readings(texts: Sequence[str]) -> list[dict[str, date]]:
    months = _named_months([[w for w in _WORD.findall(fold_accents(t)) if w not in _FILLERS] for t in texts])
    return [_readings(text, month) for text, month in zip(texts, months, strict=True)]


def _refuse_half_converted(texts: Sequence[str], readings: list[dict[str, date]]) -> None:
    """A spreadsheet of another locale turns 01/04 into a date, the wrong one, and leaves 13/04 as text."""
    iso = {at: readings[at]["year/month/day"] for at, text in enumerate(texts) if _ISO_DAY.match(text)}
    swappable = [at for at, day in iso.items() if day.day != day.month]
    if swappable and len(iso) < len(texts) and all(day.day <= 12 for day in iso.values()):
        raise DayError(
            swappable[0],
            "is ambiguous: only days up to the 12th are spelled so, as when a spreadsheet has swapped their"
            " day and month; use the original export",
        )


def _readings(text: str, month: int | None) -> dict[str, date]:
    """The day under each order of fields that makes it a real one."""
    fields = re.findall(r"\d+", text)
    if len(fields) == 1 and len(fields[0]) == 8:
        fields = [fields[0][:4], fields[0][4:6], fields[0][6:]]
    if month is not None:
        fields.insert(1, str(month))
    if len(fields) != 3 or max(map(len, fields)) > 4:
        return {}
    year_first = len(fields[0]) == 4
    readings = {}
    for name, places in _ORDERS.items():
        if year_first:
            places = _ORDERS["year/month/day"]
        elif month is not None and name == "month/day/year":
            places = _ORDERS["day/month/year"]
        year, month_number, day = (int(fields[place]) for place in places)
        if len(fields[places[0]]) == 2:
            year += 2000 if year < 70 else 1900
        if FIRST_YEAR <= year < LAST_YEAR:
            with suppress(ValueError):
                readings[name] = date(year, month_number, day)
    return readings


def _named_months(words: list[list[str]]) -> list[int | None]:
    """The month that each text names, in the one language that explains all their words."""
    if not any(words):
        return [None] * len(words)
    phrases = list(dict.fromkeys(map(tuple, words)))
    english = _months_in("en", phrases)
    tried = [english]
    if len(english) < len(phrases):
        tried += [_months_in(language, phrases) for language in _LANGUAGES.split()]
    best = max(tried, key=len)
    for position, phrase in enumerate(map(tuple, words)):
        if phrase not in best:
            raise DayError(position)
        if any(len(other) == len(phrases) and other[phrase] != best[phrase] for other in tried):
            raise DayError(position, f"is ambiguous: languages differ on which month that is; {_ISO_ADVICE}")
    return [best[tuple(phrase)] for phrase in words]


def _months_in(language: str, phrases: list[tuple[str, ...]]) -> dict[tuple[str, ...], int | None]:
    months, weekdays = _vocabulary(language)
    found: dict[tuple[str, ...], int | None] = {}
    for phrase in phrases:
        # The month comes last, which tells Spanish "mar" the Tuesday from "mar" the March.
        month = months.get(phrase[-1]) if phrase else None
        if weekdays.issuperset(phrase[:-1] if month else phrase):
            found[phrase] = month
    return found


@cache
def _vocabulary(language: str) -> tuple[dict[str, int], set[str]]:
    from babel.dates import get_day_names, get_month_names

    months: dict[str, set[int]] = {"mrz": {3}} if language == "de" else {}
    weekdays = set()
    for width in ("wide", "abbreviated"):
        for context in ("format", "stand-alone"):
            for number, name in get_month_names(width, context, language).items():
                word = fold_accents(name).rstrip(".")
                # Spreadsheets cut names to their first three or four letters.
                for spelling in (word, word[:3], word[:4]):
                    months.setdefault(spelling, set()).add(number)
            for name in get_day_names(width, context, language).values():
                weekdays.update(_WORD.findall(fold_accents(name)))
    return {word: min(numbers) for word, numbers in months.items() if len(numbers) == 1}, weekdays
