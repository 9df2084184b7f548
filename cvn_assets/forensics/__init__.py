"""Whether a fold is broken, and where: six checks, and one verdict from their results.

`measures` computes statistics, `checks` judges them, and `replay` retrains a captured trial. `diagnosis` runs
it all on one fold. Reading a fold belongs in `dataset`, showing a verdict in `report`, and storing a study's
verdicts in `pipeline`. Nothing here reads a test label.
"""
