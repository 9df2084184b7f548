"""Recording a user's own training call as a fold, with `capture` and `save_fold`.

It runs inside users' programs, so it must leave their training as it was. Replaying belongs in `forensics`.
"""
