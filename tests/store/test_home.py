import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvn_assets.errors import InputError
from cvn_assets.settings.study import Settings
from cvn_assets.store.home import crypto_of, key_of
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import StoredSettings


@given(st.text(min_size=1))
def test_any_name_becomes_one_safe_folder_and_comes_back(name):
    assert crypto_of(key_of(name)) == name
    assert not set(key_of(name)) & set("/\\.|,[]<>\"'\n\0")


def test_a_home_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "home.json").write_text('{"format": 3}')

    with pytest.raises(InputError, match="newer release"):
        open_home(tmp_path)


def test_an_edit_switches_the_data_only_if_it_names_other_data(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('data.folds = "first"')
    stored = StoredSettings(Settings()).updated(config, tmp_path / "candles", None)

    config.write_text('data.folds = "first"\ntrading.cost_bps = 1')
    assert stored.updated(None, None, None).settings.data.candles == tmp_path / "candles"

    config.write_text('data.folds = "second"')
    assert stored.updated(None, None, None).settings.data.folds == tmp_path / "second"


def test_a_home_remembers_its_data_and_follows_its_settings_file(tmp_path):
    home, config = open_home(tmp_path / "home"), tmp_path / "mine.toml"
    config.write_text("trading.cost_bps = 5")
    StoredSettings.read(home).updated(config, tmp_path / "candles", None).write(home)

    config.write_text("trading.cost_bps = 7")
    settings = StoredSettings.read(home).updated(None, None, None).settings

    assert (settings.trading.cost_bps, settings.data.candles) == (7, tmp_path / "candles")


@pytest.mark.parametrize("damage", ["", '{"for', None])
def test_a_damaged_stamp_is_set_aside_and_written_again(tmp_path, damage):
    home = open_home(tmp_path)
    home.store.add(b"work", "scores.bin")
    home.stamp.unlink() if damage is None else home.stamp.write_text(damage)

    assert open_home(tmp_path).stamp.read_text() == '{"format": 2}'
    assert [path.read_text() for path in tmp_path.glob("cvn-kept/*")] == [damage] * bool(damage)


@pytest.mark.parametrize("home", [".cvn", "studies/15m"])
def test_a_copied_project_uses_its_own_settings_and_data(tmp_path, home):
    first, second = tmp_path / "a", tmp_path / "b"
    (first / "candles").mkdir(parents=True)
    (first / "mine.py").touch()
    (first / "cvn.toml").write_text('features.extra = "mine.py:make"')
    opened = open_home(first / home)
    StoredSettings.read(opened).updated(first / "cvn.toml", first / "candles", None).write(opened)
    shutil.copytree(first, second)

    assert StoredSettings.read(open_home(second / home)).settings.features.extra == f"{second}/mine.py:make"
    (second / "cvn.toml").write_text("trading.cost_bps = 1")
    settings = StoredSettings.read(open_home(second / home)).updated(None, None, None).settings

    assert (settings.trading.cost_bps, settings.data.candles) == (1, second / "candles")


def test_a_home_that_is_moved_alone_keeps_its_data(tmp_path):
    (tmp_path / "a" / "candles").mkdir(parents=True)
    home = open_home(tmp_path / "a" / ".cvn")
    StoredSettings.read(home).updated(None, tmp_path / "a" / "candles", None).write(home)

    moved = open_home(Path(shutil.move(home.root, tmp_path / ".cvn")))

    assert StoredSettings.read(moved).settings.data.candles == tmp_path / "a" / "candles"


def test_a_copy_keeps_data_from_outside_and_never_falls_back_on_the_original(tmp_path):
    first, second = tmp_path / "x" / "project", tmp_path / "y" / "project"
    for folder in (first, tmp_path / "x" / "data", tmp_path / "y" / "data"):
        folder.mkdir(parents=True)
    (first / "mine.py").touch()
    (first / "cvn.toml").write_text('features.extra = "mine.py:make"')
    home = open_home(first / ".cvn")
    StoredSettings.read(home).updated(first / "cvn.toml", tmp_path / "x" / "data", None).write(home)
    shutil.copytree(first, second)
    (second / "cvn.toml").unlink()
    (first / "cvn.toml").write_text("trading.cost_bps = 1")

    settings = StoredSettings.read(open_home(second / ".cvn")).updated(None, None, None).settings

    assert (settings.data.candles, settings.trading.cost_bps) == (tmp_path / "x" / "data", 15)
