"""The text of an alert: like findings grouped, in as much detail as its target has room for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# A number that stands alone. One inside a column's name, as in return_4h, tells findings apart.
_NUMBER = re.compile(r"(?<![^\s(])[-+−]?\d[\d.,]*(?![^\s)%;:σ])")
_MOST_GROUPS = 8
# For each group: how many cells get a link, how many more are named, and the length of a sentence.
_DETAIL = ((5, 40, 1000), (1, 12, 400), (1, 3, 150))


@dataclass(frozen=True)
class Notice:
    where: str
    check: str
    is_error: bool
    finding: str
    next_step: str
    link: str


def title_of(notices: Sequence[Notice]) -> str:
    errors = sum(notice.is_error for notice in notices)
    return f"cvn: {errors} failed" + (f", {len(notices) - errors} warned" if errors < len(notices) else "")


def digests(notices: Sequence[Notice], data: str) -> Iterator[str]:
    """Ever shorter texts for one message. Each has a link, and the last has nothing else."""
    groups = _grouped(notices)
    every_run = groups[0][0].link.rpartition("/")[0]
    places = len({notice.where for notice in notices})
    for shown in range(min(len(groups), _MOST_GROUPS), 0, -1):
        for linked, named, length in _DETAIL:
            parts = [f"Study on {_clipped(data, length)}"]
            parts += [_paragraph(group, linked, named, length) for group in groups[:shown]]
            if rest := groups[shown:]:
                elsewhere = _listed([notice.where for group in rest for notice in group], named)
                parts.append(f"Other findings: {len(rest)}, in {elsewhere}")
            if places > 1:
                parts.append(f"All runs: {every_run}")
            yield "\n\n".join(parts)
    link = every_run if places > 1 else groups[0][0].link
    yield f"{_listed([notice.where for group in groups for notice in group], 1)}: {link}"
    yield link


def _grouped(notices: Sequence[Notice]) -> list[list[Notice]]:
    """Findings that differ only in their figures, with errors first and then the most widespread."""
    groups: dict[tuple[bool, str, str], list[Notice]] = {}
    for notice in notices:
        groups.setdefault((notice.is_error, notice.check, _NUMBER.sub("", notice.finding)), []).append(notice)
    return sorted(groups.values(), key=lambda group: (not group[0].is_error, -len(group)))


def _paragraph(group: Sequence[Notice], linked: int, named: int, length: int) -> str:
    first, *others = group
    lines = [
        f"{'FAILED' if first.is_error else 'Warning'}: {first.where}, {first.check}",
        _clipped(first.finding, length),
    ]
    if first.next_step not in lines[-1]:
        lines.append(f"Next step: {_clipped(first.next_step, length)}")
    lines.append(first.link)
    if len(group) <= linked:
        lines += [f"Likewise in {notice.where}: {notice.link}" for notice in others]
    else:
        lines.append(f"Likewise in {_listed([notice.where for notice in others], named)}")
    return "\n".join(lines)


def _listed(places: Sequence[str], most: int) -> str:
    distinct = list(dict.fromkeys(places))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if distinct[most:] else "")


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
