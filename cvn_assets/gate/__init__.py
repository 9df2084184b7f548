"""Scores, paired statistics, criteria, the decision and the locked baseline."""
