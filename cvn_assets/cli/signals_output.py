"""Signals as JSON, and as a table whose reasons are numbered notes, since many cryptos share each."""

import json
import shutil
import textwrap
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from cvn_assets.live.signals.row import COLUMNS, Signal

_HEADINGS = ("crypto", "bar", "prob.", "needs", "target", "stop", "health", "trade")
_IS_NUMBER = (False, False, True, True, True, True, False, False)
_NOTHING = "-"


def as_json_text(rows: Sequence[Signal]) -> str:
    objects = ({name: getattr(row, name) for name in COLUMNS} for row in rows)
    lines = (json.dumps(one, default=datetime.isoformat, allow_nan=False) for one in objects)
    return "[" + ",\n ".join(lines) + "]"


def as_text(rows: Sequence[Signal], clock: datetime) -> str:
    if not rows:
        return "No bar has finished since that time."
    width = shutil.get_terminal_size().columns
    notes = {why: number for number, why in enumerate(dict.fromkeys(w for r in rows for w in r.reasons), 1)}
    lines = [f"As of {clock:%F %R} UTC, trade is yes on {sum(row.trade for row in rows):,} of {len(rows):,}."]
    if trained := sorted({f"{row.trained_until:%F %R}" for row in rows if row.trained_until}):
        lines.append(f"Trained until {' to '.join(dict.fromkeys([trained[0], trained[-1]]))} UTC.")
    lines += ["", *_table([_HEADINGS, *(_cells(row, notes) for row in rows)], width), *[""] * bool(notes)]
    for why, number in notes.items():
        lines += textwrap.wrap(
            f"{number:>2}  {why}",
            width,
            subsequent_indent="    ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def _cells(row: Signal, notes: dict[str, int]) -> tuple[str, ...]:
    numbers = sorted({notes[why] for why in row.reasons})
    return (
        row.crypto if row.crypto.isprintable() else repr(row.crypto),
        f"{row.timestamp:%F %R}" if row.timestamp else _NOTHING,
        *(_NOTHING if share is None else f"{share:.3f}" for share in (row.probability, row.theta_trade)),
        *map(_price, (row.take_profit, row.stop_loss)),
        row.health,
        "YES" if row.trade else f"no {','.join(map(str, numbers))}",
    )


def _price(price: float | None) -> str:
    if price is None:
        return _NOTHING
    return np.format_float_positional(price, precision=5, unique=False, fractional=False).rstrip(".")


def _table(rows: Sequence[Sequence[str]], width: int) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    gap = "  " if sum(widths) + 2 * (len(widths) - 1) <= width else " "
    return [
        gap.join(
            cell.rjust(size) if is_number else cell.ljust(size)
            for cell, size, is_number in zip(row, widths, _IS_NUMBER, strict=True)
        ).rstrip()
        for row in rows
    ]
