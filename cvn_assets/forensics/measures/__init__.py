"""Statistics of a fold, each with the limits of its own statistical test.

`FoldStatistics` keeps those that several checks share. Finding codes, severities and the user's limits belong
in `checks`, which nothing here imports.
"""
