"""The boosting libraries, each behind the `Learner` interface and listed in `booster.LEARNERS`.

Only a learner's own files may import its library or read its format. The loss, tuning and calibration are
the same for every learner, and belong elsewhere.
"""
