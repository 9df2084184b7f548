"""The six checks on a captured fold, and their verdict. No figures, no Dagster."""
