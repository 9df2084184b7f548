"""Whether a model's trades at `theta_trade` made money: beyond chance, and beyond the market's drift."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cvn_assets.evaluation.cell import CellScores
from cvn_assets.evaluation.results import Profit, ProfitStatus, ThresholdSweep
from cvn_assets.evaluation.statistics import MIN_BLOCKS, Estimate, estimate_per_trade
from cvn_assets.evaluation.timeline import Timeline
from cvn_assets.evaluation.tries import adjusted_for, profit_level
from cvn_assets.metrics import trades as formulas
from cvn_assets.metrics.trade_threshold import SHARES


@dataclass(frozen=True)
class MeasuredProfit:
    """A model's figures, and the p-value of its profit if it has one to test."""

    profit: Profit
    p_value: float = 1.0


def judge_profits(
    tested: Mapping[str, MeasuredProfit], objections: Mapping[str, str | None], level: float, tries: int
) -> dict[str, Profit]:
    """`objections` holds what forbids each model's claim. `tries` is all models ever judged, less one."""
    # The baseline is a candidate too.
    adjusted = adjusted_for([one.p_value for one in tested.values()], tries + 1)
    profits = {}
    for (name, one), p_bh in zip(tested.items(), adjusted, strict=True):
        changes: dict[str, object] = {"p_bh": p_bh} if one.p_value < 1 else {}
        is_sure = p_bh < profit_level(level, tries)
        if is_sure and objections[name]:
            changes |= {"status": "WITHHELD", "reason": objections[name]}
        elif is_sure:
            changes |= {"status": "PROFITABLE", "reason": "its profit is beyond chance and beyond drift"}
        profits[name] = one.profit.model_copy(update=changes)
    return profits


def sweep_thresholds(cells_of: Mapping[str, Sequence[CellScores]], cost: float) -> ThresholdSweep | None:
    """None without val rows, as in `compare`."""
    if not all(cell.sweep.size for cells in cells_of.values() for cell in cells):
        return None
    totals = {
        name: np.sum([cell.sweep[cell.variants.index(name)] for cell in cells], axis=0)
        for name, cells in cells_of.items()
    }
    val, test = (
        {
            name: [gross / count - cost if count else None for count, gross in own[split]]
            for name, own in totals.items()
        }
        for split in (0, 1)
    )
    return ThresholdSweep(shares=list(SHARES), val=val, test=test)


def measure_profit(
    variant: str, cells: Sequence[CellScores], timeline: Timeline, cost: float
) -> MeasuredProfit:
    played = [cell.trades_of(variant, "trade") for cell in cells]
    benchmark = [cell.trades_of(variant, "always_buy") for cell in cells]
    rows = [cell.row_of(variant) for cell in cells]
    thresholds = [row["theta_trade"] for row in rows if row["theta_trade"] is not None]
    trades = np.concatenate(played)
    net = trades["gross"] - cost
    figures: dict[str, object] = {
        "theta_trade": float(np.median(thresholds)) if thresholds else None,
        "cells_without_trades": sum(not len(some) for some in played),
        "time_in_market": float(trades["rows_held"].sum() / sum(len(cell.time) for cell in cells)),
        "n_trades": len(net),
        "expectancy_net": formulas.expectancy(net),
        "break_even_cost_bps": formulas.break_even_cost_bps(trades["gross"]),
    }

    def found(status: ProfitStatus, reason: str, p_value: float = 1.0) -> MeasuredProfit:
        return MeasuredProfit(Profit.model_validate({"status": status, "reason": reason, **figures}), p_value)

    if not len(net):
        return found("STANDS_ASIDE", "it opens no trade")
    profit = estimate_expectancy(played, benchmark, timeline, cost)
    if profit is None:
        return found("NOT_SHOWN", f"that could be luck, as its trades fall in under {MIN_BLOCKS} time blocks")
    figures["expectancy_ci95"] = profit.ci95
    excess = _estimate_excess(played, benchmark, timeline) if all(map(len, benchmark)) else None
    if excess:
        figures |= {"always_buy_net": profit.mean - excess.mean, "excess_ci95": excess.ci95}
    if profit.ci95[1] < 0:
        return found("LOSES", "its trades lose money")
    if profit.mean <= 0:
        return found("NOT_SHOWN", "it did not gain, though a gain is not ruled out")
    if excess is None:
        why = "some rows have no trade_return, so its gain cannot be compared with buying on every bar"
        return found("NOT_SHOWN", why)
    # Both must hold, so the larger p-value is that of the pair (an intersection-union test).
    p_value = max(profit.p_value, excess.p_value) if excess.mean > 0 else 1.0
    if profit.ci95[0] > 0 >= excess.ci95[0]:
        return found("NOT_SHOWN", "its gain cannot be told from that of buying on every bar", p_value)
    if profit.ci95[0] <= 0:
        return found("NOT_SHOWN", "its gain is within the margin of error, and so could be luck", p_value)
    return found("NOT_SHOWN", "a gain of this size could be luck, given the number of models tried", p_value)


def estimate_expectancy(
    played: Sequence[NDArray], benchmark: Sequence[NDArray], timeline: Timeline, cost: float
) -> Estimate | None:
    """The net return per trade, from each cell's trades and those of buying on every bar."""
    counts = _by_block(timeline, played)
    net = _by_block(timeline, played, [trades["gross"] - cost for trades in played])
    chance = sum(len(own) * _variance(market) for own, market in zip(played, benchmark, strict=True))
    return estimate_per_trade(net, counts, chance)


def _estimate_excess(
    played: Sequence[NDArray], benchmark: Sequence[NDArray], timeline: Timeline
) -> Estimate | None:
    """What a trade earns above what buying on every bar earned in as much time, in the same crypto and fold.

    On a market that only drifts, any way of trading earns the drift times the time held, and so no excess.
    """
    own_excess, market_excess, chance = [], [], 0.0
    for own, market in zip(played, benchmark, strict=True):
        cryptos = market["crypto"].max() + 1
        market_time = np.bincount(market["crypto"], market["time_held"], cryptos).clip(
            min=np.finfo(float).tiny
        )
        drift = np.bincount(market["crypto"], market["gross"], cryptos) / market_time
        exposure = np.bincount(own["crypto"], own["time_held"], cryptos) / market_time
        own_excess.append(own["gross"] - drift[own["crypto"]] * own["time_held"])
        # These sum to zero. They carry the drift's own error into the blocks.
        residual = market["gross"] - drift[market["crypto"]] * market["time_held"]
        market_excess.append(exposure[market["crypto"]] * residual)
        chance += np.maximum(1 - exposure[own["crypto"]], 0).sum() * _variance(market)
    excess = _by_block(timeline, played, own_excess) - _by_block(timeline, benchmark, market_excess)
    return estimate_per_trade(excess, _by_block(timeline, played), chance)


def _by_block(
    timeline: Timeline, trades: Sequence[NDArray], values: Sequence[NDArray] | None = None
) -> NDArray:
    """The sum of the trades' `values`, or their count, in each time block."""
    sums = [timeline.block_sums(i, lot["row"], values[i] if values else None) for i, lot in enumerate(trades)]
    return np.sum(sums, axis=0)


def _variance(trades: NDArray) -> float:
    return float(trades["gross"].var()) if len(trades) else 0.0
