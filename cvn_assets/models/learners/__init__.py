"""The boosting libraries, each behind the `Learner` interface and listed in `booster.LEARNERS`.

`bins` cuts features alike for all of them, and `forest` stores and scores trees without their library.
Only a learner's own files may import its library or read its format. The loss, tuning and calibration are
the same for every learner, and belong elsewhere.
"""
