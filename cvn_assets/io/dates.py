"""Calendar days written as text. The column as a whole settles the order of day and month."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Days = NDArray[np.datetime64]

_LANGUAGES = "de fr es pt it nl pl cs sk hr sl ro hu tr sv da nb fi ru uk bg el id ms"
_FILLERS = {"st", "nd", "rd", "th", "er", "of", "at", "de", "um", "a", "as", "г", "r", *"年月日년월일"}
# pandas guesses the order of day and month unless it is given a format. A named month stands in brackets.
_FORMATS = {
    "day/month/year": ("%d %m %Y", "%d %m %y", "%d (%m) %Y", "%d (%m) %y"),
    "month/day/year": ("%m %d %Y", "%m %d %y", "%d (%m) %Y", "%d (%m) %y"),
    "year/month/day": ("%y %m %d", "%y (%m) %d"),
}
_FULL_YEAR_FIRST = ("%Y %m %d", "%Y (%m) %d")
_WORD = re.compile(r"[^\W\d_]+")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_ADVICE = "save dates as YYYY-MM-DD"
_NOT_A_DATE = f"is not a date or time; {_ISO_ADVICE}"
FIRST_YEAR, LAST_YEAR = 1900, 2200


class TimeError(ValueError):
    """The time at `position` cannot be read. The message says why, as the end of a sentence about it."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def refuse(wrong: ArrayLike, cause: str) -> None:
    if np.any(wrong):
        raise TimeError(int(np.argmax(wrong)), cause)


def is_out_of_range(times: Days) -> NDArray[np.bool_]:
    return (times < np.datetime64(str(FIRST_YEAR))) | (times >= np.datetime64(str(LAST_YEAR)))


def fold_accents(text: str) -> str:
    """Lower case, without accents."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", "".join(letters)).casefold()


def parse_days(texts: Sequence[str]) -> Days:
    """The day that each text names. The texts are distinct, and in the order of the file."""
    readings = _readings(texts)
    refuse(np.isnat(list(readings.values())).all(axis=0), _NOT_A_DATE)
    _refuse_half_converted(texts, readings["year/month/day"])
    usual = min(readings, key=lambda name: np.isnat(readings[name]).sum())
    refuse(np.isnat(readings[usual]), f"is not {usual} like the other dates; {_ISO_ADVICE}")

    orders = {name: days for name, days in readings.items() if not np.isnat(days).any()}
    tightest = min(orders, key=lambda name: np.ptp(orders[name]))
    # A short year in front is rare: it stays in the running only if it brings the days closer together.
    if tightest != "year/month/day":
        orders.pop("year/month/day", None)
    # Locales that write dates with points all put the day first.
    if tightest == "day/month/year" and all(re.match(r"\d+\. ?\d+\.", text) for text in texts):
        return orders[tightest]
    (first, days), *others = orders.items()
    for name, other in others:
        at = (days != other).argmax()
        both = f"{days[at]} as {first} or {other[at]} as {name}"
        refuse(days != other, f"is ambiguous: {both}, and no other row settles it; {_ISO_ADVICE}")
    return days


def is_day(text: str) -> bool:
    """Whether some order of day, month and year makes this a real day."""
    try:
        return not np.isnat(list(_readings([text]).values())).all()
    except TimeError:
        return False


def _refuse_half_converted(texts: Sequence[str], days: Days) -> None:
    """A spreadsheet of another locale turns 01/04 into a date, the wrong one, and leaves 13/04 as text."""
    is_iso, dates = np.array([bool(_ISO_DAY.match(text)) for text in texts]), pd.DatetimeIndex(days)
    if not is_iso.all() and (dates.day[is_iso] <= 12).all():
        refuse(
            is_iso & (dates.day != dates.month),
            "is ambiguous: only days up to the 12th are spelled so, as when a spreadsheet has swapped their"
            " day and month; use the original export",
        )


def _readings(texts: Sequence[str]) -> dict[str, Days]:
    """The days under each order of fields, and NaT where that order makes no real day."""
    months = _named_months([[w for w in _WORD.findall(fold_accents(t)) if w not in _FILLERS] for t in texts])
    numbered = list(map(_in_numbers, texts, months))

    @cache
    def read(form: str) -> Days:
        days = pd.to_datetime(numbered, format=form, errors="coerce").to_numpy("datetime64[D]")
        return np.where(is_out_of_range(days), np.datetime64("NaT", "D"), days)

    # A text fits one format of an order at most, and `fmin` passes over NaT.
    return {name: np.fmin.reduce([*map(read, forms + _FULL_YEAR_FIRST)]) for name, forms in _FORMATS.items()}


def _in_numbers(text: str, month: int | None) -> str:
    """`30 (3) 2024` for `March 30th, 2024`, and `2024 03 30` for `20240330`."""
    fields = re.findall(r"\d+", text)
    if month is not None:
        fields.insert(1, f"({month})")
    return re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", " ".join(fields))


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
            raise TimeError(position, _NOT_A_DATE)
        if any(len(other) == len(phrases) and other[phrase] != best[phrase] for other in tried):
            raise TimeError(position, f"is ambiguous: languages differ on which month that is; {_ISO_ADVICE}")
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
