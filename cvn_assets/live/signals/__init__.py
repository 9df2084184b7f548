"""What each crypto's current model says of a bar, and all that forbids a trade on it."""

from cvn_assets.live.signals.finding import find_signals, open_inputs, signals

__all__ = ["find_signals", "open_inputs", "signals"]
