"""Validated, frozen settings. Secrets are never settings: they come from the environment."""
