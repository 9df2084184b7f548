"""The rows that a model sees: features, labels, the walk-forward calendar, and the fold with its file.

It describes a fold and never judges one, which is the work of `forensics`.
"""
