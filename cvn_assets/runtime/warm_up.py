"""Imported by the process that a pool is forked from, so that its workers start with this work done."""

from importlib import import_module

from cvn_assets.garbage import collect_garbage_seldom


def _warm_up() -> None:
    collect_garbage_seldom()
    for module in (
        "lightgbm",
        "xgboost",
        "cvn_assets.runtime.cell_process",
        "cvn_assets.runtime.warm_launcher",
    ):
        import_module(module)
    from cvn_assets.pipeline.stages import stages_of
    from cvn_assets.settings.study import Settings

    # They are cached for the process, and no setting changes them.
    for stage in stages_of(Settings()).values():
        _ = stage.code_version


_warm_up()
