"""A study's stages over its home: what each needs, what is current, what to redo. No Dagster."""
