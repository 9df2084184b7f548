"""The home on disk: immutable artefacts by fingerprint, finished studies, settings and the results table.

It keeps bytes without knowing what they mean. What goes into a fingerprint belongs in `pipeline`.
"""
