import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvn_assets.metrics import trades


def trades_by_loop(timestamp, label_end, signal):
    opened = []
    for row, now in enumerate(timestamp):
        is_holding = opened and (now < label_end[opened[-1]] or now == timestamp[opened[-1]])
        if signal[row] and not is_holding:
            opened.append(row)
    return opened


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8), st.booleans()), min_size=1, max_size=80))
def test_trades_match_a_loop_that_holds_one_position_at_a_time(rows):
    steps, lengths, signal = map(np.array, zip(*rows, strict=True))
    timestamp = steps.cumsum()
    opened = trades.traded_rows(signal, trades.next_free_row(timestamp, timestamp + lengths))
    assert opened.tolist() == trades_by_loop(timestamp, timestamp + lengths, signal)


def test_a_signal_on_the_exit_bar_opens_the_next_trade():
    bars = np.arange(9)
    assert trades.traded_rows(np.ones(9, bool), trades.next_free_row(bars, bars + 4)).tolist() == [0, 4, 8]


def test_sortino_takes_the_downside_over_all_trades():
    net = np.array([0.09, 0.02, -0.03, -0.04])
    assert trades.expectancy(net) == pytest.approx(0.01)
    assert trades.sortino(net) == pytest.approx(0.01 / 0.025)


def test_expectancy_is_zero_at_the_break_even_cost_and_precision():
    gross, is_buy = np.array([0.015, -0.005, -0.005]), np.array([True, False, False])
    cost = trades.break_even_cost_bps(gross)
    assert trades.expectancy(gross - 2 * cost / 10_000) == pytest.approx(0)
    assert trades.break_even_precision(gross, is_buy) == pytest.approx(0.25)


def test_undefined_figures_are_none():
    none, gains = np.empty(0), np.array([0.01, 0.02])
    assert trades.expectancy(none) is None
    assert trades.break_even_cost_bps(none) is None
    assert trades.sortino(gains) is None
    assert trades.break_even_precision(gains, np.array([True, False])) is None
