"""From bytes to a typed table: formats, separators, numbers and written times.

It knows nothing of markets or folds. Which column is which belongs in `market` or `dataset`.
"""
