"""The cells that can be compared, sorted by label. Models of one label share their test rows."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from cvn_assets.evaluation.cell import CellScores, MissingCell, name_order
from cvn_assets.evaluation.timeline import Timeline, lay_out


@dataclass(frozen=True, eq=False)
class LabelGroup:
    """Every group lists the same cryptos and folds, in one order."""

    variants: list[str]
    cells: list[CellScores]
    timeline: Timeline
    baseline_timeline: Timeline
    """The baseline's rows, cut into this group's time blocks."""


def group_by_label(
    scored: Iterable[CellScores], known_missing: Sequence[MissingCell], names: Sequence[str], calibration: str
) -> tuple[list[LabelGroup], list[MissingCell]]:
    """The baseline is first among `names`, and its group is first. With no cell there is no group."""
    by_cell = defaultdict(list)
    for part in sorted(scored, key=_cell_order):
        by_cell[part.crypto, part.fold].append(part)
    compared, missing = [], list(known_missing)
    for key, parts in by_cell.items():
        part_of = {name: part for part in parts for name in part.variants}
        if reason := _why_not_comparable(part_of, names, calibration):
            missing.append(MissingCell(*key, reason))
        else:
            compared.append(part_of)
    missing.sort(key=_cell_order)

    sharing = defaultdict(list)
    for name in names if compared else ():
        sharing[tuple(part_of[name] for part_of in compared)].append(name)
    groups: list[LabelGroup] = []
    for cells, variants in sharing.items():
        if groups:
            # Blocks must outlast both labels. Each label gets its own, so that it changes no other's verdict.
            both, count = lay_out([*cells, *groups[0].cells]), len(cells)
            timelines = both.part(slice(count)), both.part(slice(count, None))
        else:
            timelines = (lay_out(cells),) * 2
        groups.append(LabelGroup(variants, list(cells), *timelines))
    return groups, missing


def _cell_order(cell: CellScores | MissingCell) -> tuple[str, object]:
    return cell.crypto, name_order(cell.fold)


def _why_not_comparable(part_of: dict[str, CellScores], names: Sequence[str], calibration: str) -> str | None:
    if others := {part.calibration for part in part_of.values()} - {calibration}:
        return f"it was scored under {min(others)}, not {calibration}"
    if lacking := [name for name in names if name not in part_of]:
        return f"it has no predictions of {', '.join(lacking)}"
    if not (cell := part_of[names[0]]).has_both_classes:
        absent = "NOT_BUY" if cell.is_buy[0] else "BUY"
        return f"its test rows hold no {absent} label, so skill cannot be measured"
    return None
