"""`cvn lock`."""

from typing import Annotated

import typer

from cvn_assets.cli.options import DEFAULT_HOME, HomeOption


def lock(
    home: HomeOption = DEFAULT_HOME,
    variant: Annotated[
        str | None, typer.Option("--variant", metavar="NAME", help="Adopt this variant, not the best one.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Adopt it even if its verdict is not LOCK.")] = False,
) -> None:
    """Adopt the study's LOCK decision, so that `cvn train` uses that recipe.

    The choice and its evidence go into ftf_baseline.json in the home. `cvn rollback` undoes it.

    \b
    Examples:
      cvn lock
      cvn lock --variant mild_focus --force
    """
    from cvn_assets.pipeline.adopting import decided_study
    from cvn_assets.pipeline.deciding import load_outcome, study_fingerprint
    from cvn_assets.pipeline.names import DECISION
    from cvn_assets.registry.baseline import baseline_path, lock_baseline
    from cvn_assets.store.following import changing_baseline

    study = decided_study(home)
    with changing_baseline(study.home):
        adoption = lock_baseline(
            home,
            load_outcome(study.require(DECISION)),
            study.settings,
            fingerprint=study_fingerprint(study),
            source=study.source.description,
            synthetic=study.source.is_synthetic,
            force=force,
            variant=variant,
        )
    print(f"Locked {adoption} in {baseline_path(home)}.")
    if adoption.forced:
        print("This was forced: the study does not support it.")
    if adoption.synthetic:
        print("The evidence comes from the synthetic market and says nothing about real prices.")
    if not adoption.evidence["is_profitable"]:
        print("The study does not show that it makes money.")
    print("`cvn train` uses it unless a CVN_* variable overrides it. `cvn rollback` undoes it.")
