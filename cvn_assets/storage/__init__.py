"""The home: stored settings, fingerprinted artefacts and the results table."""
