"""`features.extra` may import the modules beside it, and always gets their present source."""

import importlib
import os
import sys

import pandas as pd
import pytest

from cvn_assets.dataset.extra_features import extra_features
from cvn_assets.errors import InputError

CANDLES = pd.DataFrame({"close": [1.0, 2.0]})
LAYOUTS = {
    "module": ("import helper", "helper.py", []),
    "package": ("from kit import helper", "kit/helper.py", ["kit/__init__.py"]),
    "bare folder": ("from kit import helper", "kit/helper.py", []),
    "by name": ("import importlib; helper = importlib.import_module('helper')", "helper.py", []),
    "own path": (
        "import os, sys; sys.path.insert(0, os.path.dirname(__file__) + '/lib'); import helper",
        "lib/helper.py",
        [],
    ),
}


def write(path, text=""):
    """Always in the same second, which a `.pyc` file cannot tell apart."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def function(folder, statement="import helper"):
    write(folder / "mine.py", f"def make(candles):\n    {statement}\n    return candles * helper.FACTOR\n")
    return f"{folder / 'mine.py'}:make"


def factor(extra):
    return extra_features(CANDLES, extra)["close"][0]


def import_state():
    return list(sys.path), list(sys.meta_path), dict(sys.modules)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_sibling_is_found_and_current(tmp_path, layout):
    statement, helper, others = LAYOUTS[layout]
    extra = function(tmp_path, statement)
    for name in others:
        write(tmp_path / name)
    before = import_state()

    for value in (2, 3):
        write(tmp_path / helper, f"FACTOR = {value}")
        assert factor(extra) == value

    assert import_state() == before


def test_a_module_on_the_path_has_current_imports(tmp_path, monkeypatch):
    function(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    for value in (2, 3):
        write(tmp_path / "helper.py", f"FACTOR = {value}")
        assert factor("mine:make") == value


@pytest.mark.parametrize("folder", ["study", "elsewhere"])
def test_the_callers_own_import_is_neither_used_nor_changed(tmp_path, monkeypatch, folder):
    write(tmp_path / folder / "helper.py", "FACTOR = 2")
    monkeypatch.syspath_prepend(tmp_path / folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    theirs = importlib.import_module("helper")
    write(tmp_path / "study" / "helper.py", "FACTOR = 3")

    found = factor(function(tmp_path / "study"))

    assert (found, sys.modules.pop("helper"), theirs.FACTOR) == (3, theirs, 2)


@pytest.mark.parametrize("library", ["lightgbm", "pandas", "colorsys", "tomli_w", "cvn_assets"])
def test_a_sibling_hides_no_library(tmp_path, library):
    write(tmp_path / f"{library}.py", "raise SystemExit('hidden')")
    write(tmp_path / "helper.py", f"import {library}\nFACTOR = 2")

    assert factor(function(tmp_path)) == 2
    assert not sys.modules[library].__file__.startswith(str(tmp_path))


def test_a_failure_leaves_nothing_behind(tmp_path):
    write(tmp_path / "helper.py", "import second, missing")
    write(tmp_path / "second.py")
    before = import_state()

    with pytest.raises(InputError, match="No module named 'missing'"):
        factor(function(tmp_path))

    assert import_state() == before
