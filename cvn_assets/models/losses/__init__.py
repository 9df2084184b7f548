"""The focal loss, its derivatives as training uses them, and their proof.

All of it works on arrays of labels and margins. No boosting library belongs here.
"""
