"""`cvn rollback`."""

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption


def rollback(home: HomeOption = DEFAULT_HOME) -> None:
    """Undo the last `cvn lock`, restoring the baseline before it.

    Each use goes back one step, as far as the study's own baseline.

    \b
    Example:
      cvn rollback --home studies/15m
    """
    from cvn_assets.registry.adoption import describe_recipe
    from cvn_assets.registry.baseline import rollback_baseline
    from cvn_assets.settings.study import Settings
    from cvn_assets.store.following import changing_baseline
    from cvn_assets.store.opening import open_used_home
    from cvn_assets.store.stored_settings import StoredSettings

    opened = open_used_home(home)
    settings = StoredSettings.read(opened).settings if opened else Settings()
    with changing_baseline(opened):
        undone, restored = rollback_baseline(home)
    name = settings.gate.baseline
    now = restored or f"{name} ({describe_recipe(settings.recipe_of(name))})"
    print(f"Rolled back {undone.variant}. The baseline is now {now}.")
