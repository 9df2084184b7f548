import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvn_assets.errors import InputError, StaleError
from cvn_assets.settings.study import Settings
from cvn_assets.store.artefact import Artefact
from cvn_assets.store.home import Home, crypto_of, key_of
from cvn_assets.store.stored_settings import StoredSettings


@given(st.text(min_size=1))
def test_any_name_becomes_one_safe_folder_and_comes_back(name):
    assert crypto_of(key_of(name)) == name
    assert not set(key_of(name)) & set("/\\.|,[]<>\"'\n\0")


def test_a_home_from_a_newer_release_is_refused(tmp_path):
    (tmp_path / "home.json").write_text('{"format": 2}')

    with pytest.raises(InputError, match="newer release"):
        Home.open(tmp_path)


def test_an_artefact_is_made_once_for_each_fingerprint(tmp_path):
    first, second = (Artefact(tmp_path / "work", made_from) for made_from in "ab")

    assert not first.ensure(lambda: b"1").reused
    assert first.ensure(lambda: b"2").reused
    assert first.read() == b"1"
    assert not second.ensure(lambda: b"3").reused
    assert not first.is_current()


@pytest.mark.parametrize("damage", [b"", b"who", b"whale"])
def test_a_damaged_artefact_is_never_used(tmp_path, damage):
    stored = Artefact(tmp_path / "work", "a")
    stored.write(b"whole")
    assert stored.is_current()

    stored.path.write_bytes(damage)

    assert not stored.is_current()
    with pytest.raises(StaleError):
        stored.read()


def test_an_edit_switches_the_data_only_if_it_names_other_data(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('data.folds = "first"')
    stored = StoredSettings(Settings()).updated(config, tmp_path / "candles", None)

    config.write_text('data.folds = "first"\ntrading.cost_bps = 1')
    assert stored.updated(None, None, None).settings.data.candles == tmp_path / "candles"

    config.write_text('data.folds = "second"')
    assert stored.updated(None, None, None).settings.data.folds == tmp_path / "second"


def test_a_home_remembers_its_data_and_follows_its_settings_file(tmp_path):
    home, config = Home.open(tmp_path / "home"), tmp_path / "mine.toml"
    config.write_text("trading.cost_bps = 5")
    StoredSettings.read(home).updated(config, tmp_path / "candles", None).write(home)

    config.write_text("trading.cost_bps = 7")
    settings = StoredSettings.read(home).updated(None, None, None).settings

    assert (settings.trading.cost_bps, settings.data.candles) == (7, tmp_path / "candles")
