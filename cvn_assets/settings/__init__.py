"""Validated, frozen settings, and the file that they are read from.

Secrets are never settings: they come from the environment.
"""
