import numpy as np
import pytest

from cvn_assets.metrics.trade_threshold import trade_threshold
from cvn_assets.metrics.trades import Exits

ROWS = np.arange(20_000)
RANDOM = np.random.default_rng(0)
PROBABILITY, NOISE = RANDOM.random(len(ROWS)), 0.005 * RANDOM.standard_normal(len(ROWS))


def threshold(returns, probability=PROBABILITY, cost=0.003):
    return trade_threshold(Exits(ROWS, ROWS + 1, returns), probability, cost)


def test_it_lies_above_the_point_where_trades_pay_their_cost():
    assert 0.75 <= threshold(0.004 * PROBABILITY + NOISE) < 0.95


@pytest.mark.parametrize("returns", [NOISE, 0.002 * PROBABILITY + NOISE, None])
def test_where_val_shows_no_profit_the_model_stands_aside(returns):
    assert threshold(returns) is None


@pytest.mark.parametrize("probability", [PROBABILITY, np.full(len(ROWS), 0.2)])
def test_when_every_bar_pays_every_bar_is_bought(probability):
    assert threshold(0.01 + NOISE, probability) == probability.min()


def test_rows_without_a_return_are_left_out():
    returns = 0.004 * PROBABILITY + NOISE
    assert threshold(np.where(ROWS % 50, returns, np.nan)) == threshold(returns)


def test_each_crypto_holds_a_position_of_its_own():
    time, crypto = np.repeat(np.arange(100), 5), np.tile(np.arange(5), 100)
    columns, everywhere = (time, time + 4, np.ones(500)), np.ones(500, bool)
    trades = Exits(*columns, crypto).play(everywhere)
    assert np.bincount(trades["crypto"]).tolist() == [25] * 5
    assert set(trades["time_held"]) == {4}
    assert "no crypto column" in Exits(*columns).why_no_trades
