"""From files to folds: candles, features, labels, walk-forward dates and the captured-fold table."""
