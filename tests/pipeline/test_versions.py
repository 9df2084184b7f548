"""A stage's version changes with its own code and settings, and with nothing else."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cvn_assets
from cvn_assets.pipeline.stages import stages_of
from cvn_assets.settings.study import Settings

VERSIONS = {name: stage.version for name, stage in stages_of(Settings()).items()}
MODELS = {name for name in VERSIONS if name.startswith("model_")}
CHECKS = {name for name in VERSIONS if name.startswith("F")}
UPGRADE_SYMPY = """
import importlib.metadata
installed = importlib.metadata.version
importlib.metadata.version = lambda name: "99" if name == "sympy" else installed(name)
"""
PRINT_VERSIONS = """
import json
from cvn_assets.pipeline.stages import Settings, stages_of
print(json.dumps({name: stage.version for name, stage in stages_of(Settings()).items()}))
"""


@pytest.fixture(scope="module")
def unedited(tmp_path_factory):
    package, copy = Path(cvn_assets.__file__).parent, tmp_path_factory.mktemp("unedited") / "cvn_assets"
    shutil.copytree(package, copy, ignore=shutil.ignore_patterns("__pycache__"))
    assert changed_stages(copy) == set()
    return copy


@pytest.fixture
def source(unedited, tmp_path):
    """With the versions that were kept before the test's edit."""
    return shutil.copytree(unedited, tmp_path / "cvn_assets")


def changed_stages(source, first=""):
    environment = os.environ | {"PYTHONPATH": str(source.parent), "PYTHONDONTWRITEBYTECODE": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", first + PRINT_VERSIONS], cwd=source.parent, env=environment
    )
    return {name for name, version in json.loads(printed).items() if version != VERSIONS[name]}


def test_comments_docstrings_and_unused_code_change_no_version(source):
    for path in source.rglob("*.py"):
        text = (
            path.read_text().replace('    """', '    """Reworded. ', 1)
            if path.name == "trades.py"
            else path.read_text()
        )
        path.write_text(f"# A comment.\n\n{text}\n\ndef never_called():\n    return 1  # And another.\n")
    for path in source.rglob("*.j2"):
        path.write_text(f"{{# A comment. #}}\n{path.read_text()}")

    assert changed_stages(source) == set()


@pytest.mark.parametrize(
    ("old", "new", "stages"),
    [
        (
            "HESSIAN_FLOOR = 1e-7",
            "HESSIAN_FLOOR = 1e-6",
            {*MODELS, "focal_derivatives", "calibration_comparison"},
        ),
        ("MIN_TRADES = 10", "MIN_TRADES = 11", {"calibration_comparison"}),
        ("MIN_BLOCKS = 8", "MIN_BLOCKS = 9", {"gate_decision"}),
        ("entry = opens[rows + 1]", "entry = closes[rows]", {"captured_fold"}),
        ("Are the folds sound?", "Are they sound?", {"report"}),
        ("_MOST_GROUPS = 8", "_MOST_GROUPS = 9", set()),
    ],
)
def test_an_edit_changes_the_stages_that_run_it(source, old, new, stages):
    files = (path for path in source.rglob("*.*") if path.parent.name != "__pycache__")
    (path,) = [path for path in files if old in path.read_text()]
    path.write_text(path.read_text().replace(old, new))

    assert changed_stages(source) == stages


def test_kept_versions_are_used_unless_they_are_damaged(source):
    kept = {path: path.read_bytes() for path in sorted(source.glob("pipeline/__pycache__/*.txt"))}
    emptied, garbled, altered, *others = kept
    emptied.write_bytes(b"")
    garbled.write_bytes(b"\xff\xfe")
    altered.write_bytes(b"0" * 20 + kept[altered][20:])
    written = [path.stat().st_mtime_ns for path in others]

    assert changed_stages(source) == set()

    assert {path: path.read_bytes() for path in kept} == kept
    assert [path.stat().st_mtime_ns for path in others] == written != []


def test_a_new_release_of_a_library_changes_the_stages_that_use_it(source):
    assert changed_stages(source, UPGRADE_SYMPY) == {"focal_derivatives"}


@pytest.mark.parametrize(
    ("settings", "stages"),
    [
        ({"trading": {"cost_bps": 1}}, {"calibration_comparison", "predictions", "gate_decision"}),
        ({"calibration": {"method": "beta"}}, {"calibration_comparison", "gate_decision"}),
        ({"variants": {"standard": {"gamma": 3}}}, {"model_standard", "gate_decision"}),
        ({"forensics": {"nan_ratio_threshold": 0.1}}, {*CHECKS, "gate_decision"}),
        ({"label": {"horizon_bars": 8}}, {"captured_fold", "gate_decision"}),
        ({"alerts": {"warnings": True}}, set()),
    ],
)
def test_a_setting_changes_the_stages_that_read_it(settings, stages):
    changed = {
        name
        for name, stage in stages_of(Settings.checked(settings)).items()
        if stage.version != VERSIONS[name]
    }

    assert changed == {*stages, "report"}
