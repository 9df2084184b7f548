"""One time axis for all cells, cut into blocks that every crypto shares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.cell import CellScores, name_order

# Labels that straddle a block's edge hide about 1 / (3 × this) of the variance.
LABELS_PER_BLOCK = 6
MIN_BLOCKS_PER_CELL = 4
MAX_BLOCKS = 200
"""More would add no precision, only memory."""
_ROW_NUMBER_SLACK = 0.02
"""The share of a fold by which its cryptos' first row numbers may differ and still mean the same dates."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """A step is a position among all the cells' distinct timestamps, so units and gaps do not matter."""

    steps: list[NDArray]
    """For each cell, the step of each of its rows."""
    stamps: NDArray
    """The timestamp of each step."""
    blocks: int
    blocks_with_buys: int
    fold_of_cell: NDArray
    periods: int
    """How many folds there are, once those that cover the same dates are counted as one."""
    dates: NDArray | None
    """The time of each step, where the cells have real times."""
    notes: list[str]

    @property
    def length(self) -> int:
        return len(self.stamps)

    def part(self, cells: slice) -> "Timeline":
        """Some of the cells, in the same blocks."""
        return replace(self, steps=self.steps[cells], fold_of_cell=self.fold_of_cell[cells])

    def block_of_rows(self, cell: int) -> NDArray:
        return self._blocks_of_rows[cell]

    @cached_property
    def _blocks_of_rows(self) -> list[NDArray]:
        return [_block_of(rows, self.blocks, self.length) for rows in self.steps]

    def block_sums(self, cell: int, rows: NDArray | slice, values: NDArray | None = None) -> NDArray:
        """The sum of `values` (or the count) over some of a cell's rows, in each block."""
        return np.bincount(self.block_of_rows(cell)[rows], values, self.blocks)

    @cached_property
    def shares(self) -> NDArray:
        """Cells × blocks: the share of the cell's rows that lie in the block."""
        return np.array([self.block_sums(i, slice(None)) / len(rows) for i, rows in enumerate(self.steps)])


def lay_out(cells: Sequence[CellScores]) -> Timeline:
    folds = {fold: index for index, fold in enumerate(sorted({cell.fold for cell in cells}, key=name_order))}
    fold_of_cell = np.array([folds[cell.fold] for cell in cells])
    times, notes = [cell.time for cell in cells], []
    if reason := _why_times_cannot_be_matched(cells):
        notes.append(f"{reason}, so each fold is taken as one period for all cryptos, with rows in order.")
        longest = max(map(len, times))
        times = [
            fold * longest + np.arange(len(time)) * longest // len(time)
            for fold, time in zip(fold_of_cell, times, strict=True)
        ]
    elif _windows_overlap(cells):
        notes.append(
            "Some folds of one crypto overlap in time. The test counts such a period once; "
            "trade counts and equity count it once for each fold."
        )
    # Cryptos mostly share their windows, so most cells add no new timestamps.
    windows = {time.tobytes(): time for time in times}
    stamps = np.unique(np.concatenate(list(windows.values())))
    steps_of = {key: stamps.searchsorted(time).astype(np.int32) for key, time in windows.items()}
    steps = [steps_of[time.tobytes()] for time in times]

    spans = np.array([rows[-1] - rows[0] + 1 for rows in steps])
    # Where cryptos' bars are not in step, one row spans several steps, which add no history.
    steps_per_row = spans / [len(rows) for rows in steps]
    reach = (steps_per_row * [cell.label_reach for cell in cells]).max()
    # Blocks grow with the study, to hold slow swings in the signals as well as overlapping labels.
    grown = 2 * np.sqrt(len(stamps) * np.median(steps_per_row))
    block_length = min(grown, float(np.median(spans)) / MIN_BLOCKS_PER_CELL)
    blocks = int(np.clip(len(stamps) / max(block_length, LABELS_PER_BLOCK * max(reach, 1)), 1, MAX_BLOCKS))
    has_dates = not reason and cells[0].clock == "time"
    dates = stamps.view("datetime64[ns]") if has_dates else None
    buy_steps = np.concatenate([rows[cell.is_buy] for cell, rows in zip(cells, steps, strict=True)])
    with_buys = len(np.unique(_block_of(buy_steps, blocks, len(stamps))))
    periods = min(len(folds), _count_periods(steps))
    return Timeline(steps, stamps, blocks, with_buys, fold_of_cell, periods, dates, notes)


def _count_periods(steps: Sequence[NDArray]) -> int:
    """The test windows that lie mostly after the last one counted."""
    count, covered = 0, -1
    for end, start in sorted({(rows[-1], rows[0]) for rows in steps}):
        if (start + end) / 2 > covered + 1:
            count, covered = count + 1, end
    return count


def _block_of(steps: NDArray, blocks: int, length: int) -> NDArray:
    return steps.astype(np.intp) * blocks // length


def _why_times_cannot_be_matched(cells: Sequence[CellScores]) -> str | None:
    clocks = {cell.clock for cell in cells}
    if "absent" in clocks:
        return "There is no timestamp column"
    if len(clocks) > 1:
        return "Some cells have times and others row numbers"
    if clocks == {"number"}:
        for windows in _windows_by(cells, "fold"):
            (start, end), (latest_start, _) = windows[0], windows[-1]
            if latest_start - start > _ROW_NUMBER_SLACK * (end - start):
                return "The cryptos of a fold start at different row numbers"
    return None


def _windows_overlap(cells: Sequence[CellScores]) -> bool:
    by_crypto = _windows_by(cells, "crypto")
    return any(start <= end for windows in by_crypto for (_, end), (start, _) in pairwise(windows))


def _windows_by(cells: Sequence[CellScores], key: str) -> list[list[tuple[float, float]]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[getattr(cell, key)].append((cell.time[0], cell.time[-1]))
    return [sorted(windows) for windows in groups.values()]
