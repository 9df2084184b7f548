from importlib.resources import files

import pytest

from cvn_assets.errors import SettingsError
from cvn_assets.settings.file import load_settings
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Loss


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "cvn.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "cvn.toml")

    return load_text


def test_the_starter_file_shows_the_defaults(load):
    assert load((files("cvn_assets.settings") / "starter.toml").read_text()) == Settings()


def test_paths_are_relative_to_the_file(load, tmp_path):
    settings = load('[data]\ncandles = "données"\n[features]\nextra = "mine.py:make"')

    assert settings.data.candles == tmp_path / "données"
    assert settings.features.extra == f"{tmp_path}/mine.py:make"


def test_a_file_from_notepad_reads_the_same(load):
    assert load("[trading]\r\ncost_bps = 5\r\n", "utf-8-sig") == load("[trading]\ncost_bps = 5\n")


def test_a_list_makes_one_variant_per_value(load):
    settings = load("[variants.next]\ngamma = 3\nalpha = [0.1, 0.9]\ntrees.max_depth = 2")

    assert settings.variant_names[5:] == ["next_alpha_0_1", "next_alpha_0_9"]
    assert settings.variants["next_alpha_0_9"].loss.alpha == 0.9
    assert settings.trees_of("next_alpha_0_9").max_depth == 2
    assert settings.trees_of("standard").max_depth == 4


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[trading]\ncost_bsp = 5", "trading: unknown key 'cost_bsp'; did you mean 'cost_bps'"),
        ("[Trading]\ncost_bps = 5", "did you mean 'trading'"),
        ("[trading]\ncost_bps = 1,5", "line 2"),
        ("[trading]\ncost_bps = -1", "trading.cost_bps"),
        ("[trading]\ncost_bps = true", "cost_bps takes a number"),
        ("[walk_forward]\nstart = 20240101", "walk_forward.start"),
        ("[walk_forward]\ntrain_share = 0.95", "leave nothing for test"),
        ('[data]\ncandles = "a"\nfolds = "b"', "not both"),
        ("[variants.x]\ngamma = 11", "variants.x.gamma"),
        ("[variants.x]\ngamma = -1", "variants.x.gamma"),
        ("[variants.x]\ngamma = nan", "variants.x.gamma"),
        ("[variants.x]\nalpha = 1.5", "variants.x.alpha"),
        ("[variants.x]\ngamma = 0\nalpha = 0.5", "the baseline under another name"),
        ("[variants.x]", "the baseline under another name"),
        ("[variants.x]\ntrees.max_depth = 4\neps_buy = 0", "the baseline under another name"),
        ("[variants.x]\ngamma = [1, 1]", "two variants are named 'x_gamma_1'"),
        ("[variants.x]\ntrees = 3", "must be a table"),
        ("synthetic.bars = 1", "synthetic.bars"),
        pytest.param("a = " + "[" * 5000 + "]" * 5000, "nested too deeply", id="deep lists"),
        pytest.param("a = " + "{a = " * 5000 + "1" + "}" * 5000, "nested too deeply", id="deep tables"),
        pytest.param("a.'b'." * 50_000 + "a = 1", "nested too deeply", id="deep key"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="huge"),
        pytest.param(
            "[variants.x]\n"
            + "".join(f"{key} = {[n / 200 for n in range(50)]}\n" for key in Loss.model_fields),
            "6,250,005 variants, and the limit is 1,000",
            id="four long lists",
        ),
        ("[variants.none]\ngamma = 1", "must stay at gamma 0"),
        ("[variants.x]\ntrees.depth = 1", "did you mean 'max_depth'"),
        ('[calibration]\nmethod = "magic"', "calibration.method"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(load, text, complaint):
    with pytest.raises(SettingsError, match=complaint) as raised:
        load(text)

    assert "\n" not in str(raised.value)
