"""Today's model as Dagster sees it. Its assets are no stages, so nothing here bears on a study."""
