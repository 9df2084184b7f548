"""From predictions to a decision: scores, trades, paired statistics, criteria and their wording.

It sees what models predicted, and never a model. A formula that others share belongs in `metrics`.
"""
