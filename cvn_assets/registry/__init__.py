"""What has been adopted: the locked recipe, with its evidence and all that came before it.

It records decisions, which `evaluation` makes.
"""

BASELINE_FILE = "ftf_baseline.json"
