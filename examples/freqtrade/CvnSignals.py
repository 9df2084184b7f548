"""A freqtrade strategy that buys where `cvn signals` says `trade`, and leaves at the label's barriers."""

import json
import math
import subprocess

import pandas as pd
from freqtrade.persistence import Trade
from freqtrade.strategy import IStrategy, stoploss_from_absolute, timeframe_to_seconds


class CvnSignals(IStrategy):
    INTERFACE_VERSION = 3
    # The barriers are each trade's own. This stop is only for a trade that has none.
    stoploss = -0.5
    use_custom_stoploss = use_custom_roi = True
    # cvn may get a candle later than the bot does, so the bot looks again, for two minutes.
    process_only_new_candles = False
    ignore_buying_expired_candle_after = 120

    def bot_start(self, **kwargs):
        self.signals, self.barriers = {}, {}
        self.bar = pd.Timedelta(seconds=timeframe_to_seconds(self.timeframe))

    def populate_indicators(self, dataframe, metadata):
        pair, dates = metadata["pair"], dataframe["date"]
        waited = pd.Timestamp.now("UTC") - dates.iloc[-1] - self.bar
        is_in_time = waited.total_seconds() < self.ignore_buying_expired_candle_after
        if pair not in self.signals or (is_in_time and dates.iloc[-1] not in self.signals[pair].index):
            self.signals[pair] = self.ask_cvn(pair, dates.iloc[0])
        return dataframe.join(self.signals[pair], on="date")

    def ask_cvn(self, pair, since):
        command = [*self.config["cvn_signals"], "--json", "--crypto", pair, "--since", since.isoformat()]
        # A running bot watches no stop while it waits.
        timeout = 20 if self.dp.runmode.value in ("live", "dry_run") else None
        rows = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=timeout).stdout)
        table = pd.DataFrame(rows, columns=["timestamp", "trade", "take_profit", "stop_loss", "hold_until"])
        times = pd.to_datetime(table.pop("timestamp"), utc=True)
        # The signal of a longer bar would be acted on before it is known.
        if times.count() > 1 and times.diff().min() != self.bar:
            raise ValueError(f"cvn's bars are not {self.timeframe} long; use the study's timeframe")
        return table.set_index(times)

    def populate_entry_trend(self, dataframe, metadata):
        return dataframe.assign(enter_long=dataframe["trade"].eq(True).astype(int))

    def populate_exit_trend(self, dataframe, metadata):
        return dataframe

    def confirm_trade_entry(self, pair, current_time, **kwargs):
        """One position at a time. One whose time is up is sold at this same open."""
        held = Trade.get_trades_proxy(pair=pair, is_open=True)
        return all(self.is_overdue(trade, current_time) for trade in held)

    def barriers_of(self, trade):
        """They move from the signal's close to the price that was paid, and are stored with the trade."""
        if trade.id not in self.barriers:
            if not trade.get_custom_data("barriers"):
                candles, _ = self.dp.get_analyzed_dataframe(trade.pair, self.timeframe)
                signal = candles[candles["trade"].eq(True)].iloc[-1]
                prices = signal[["take_profit", "stop_loss"]] + trade.open_rate - signal["close"]
                trade.set_custom_data("barriers", {**prices.to_dict(), "hold_until": signal["hold_until"]})
            self.barriers[trade.id] = trade.get_custom_data("barriers")
        return self.barriers[trade.id]

    def custom_stoploss(self, pair, trade, current_time, current_rate, current_profit, after_fill, **kwargs):
        # freqtrade rounds a stop up to a tick, where it would be hit before the label's is.
        stop = self.barriers_of(trade)["stop_loss"] - trade.price_precision
        return stoploss_from_absolute(stop, current_rate) if after_fill else None

    def custom_roi(self, pair, trade, **kwargs):
        tick = trade.price_precision
        target = math.ceil(self.barriers_of(trade)["take_profit"] / tick) * tick
        # A hair below, as freqtrade waits for a price above it.
        return trade.calc_profit_ratio(target - tick / 4)

    def custom_exit(self, pair, trade, current_time, current_rate, **kwargs):
        # freqtrade sets no stop that the price has passed already, and backtests a gap at the stop's price.
        if current_rate <= self.barriers_of(trade)["stop_loss"]:
            return "passed_stop"
        return "time_limit" if self.is_overdue(trade, current_time) else None

    def is_overdue(self, trade, now):
        return now >= pd.Timestamp(self.barriers_of(trade)["hold_until"])
