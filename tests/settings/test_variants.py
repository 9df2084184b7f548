import tomllib

import pytest
import tomli_w

from cvn_assets.errors import SettingsError
from cvn_assets.settings.file import load_settings
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import Loss
from cvn_assets.store.home import Home
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import StoredSettings


@pytest.mark.parametrize(
    ("named", "description"),
    [
        ({"eps_buy": 0.15, "trees": {"max_depth": 3}}, "log loss with labels smoothed by eps_buy 0.15"),
        ({"trees": {"max_depth": 3}}, "plain log loss"),
        ({"gamma": 0, "alpha": 0.5, "trees": {"max_depth": 3}}, "plain log loss"),
        ({"gamma": 1}, "focal loss at gamma 1, alpha 0.25"),
        (
            {"alpha": 0.5, "eps_hold": 0.1},
            "focal loss at gamma 2, alpha 0.5 with labels smoothed by eps_hold 0.1",
        ),
    ],
)
def test_only_what_is_named_changes(named, description):
    settings = Settings(variants={"mine": named})

    assert settings.variants["mine"].loss.description == description
    assert settings.trees_of("mine") == settings.trees.changed(**named.get("trees", {}))


def test_added_variants_follow_a_changed_baseline_which_is_not_plain_log_loss(tmp_path):
    baseline = {"eps_buy": 0.1, "trees": {"max_depth": 3}}
    settings = Settings(variants={"none": baseline, "plain": {"eps_buy": 0}, "class_balanced": {"gamma": 3}})

    assert not settings.variants["none"].is_log_loss
    assert settings.variants["none"].function == "smoothed_log_loss"
    assert settings.variants["plain"].is_log_loss
    assert settings.variants["class_balanced"].loss == Loss(gamma=3, alpha=0.75)
    assert [settings.trees_of(name).max_depth for name in ("none", "plain", "standard")] == [3, 3, 4]
    StoredSettings(settings).write(Home(tmp_path))
    assert StoredSettings.read(Home(tmp_path)).settings == settings


def test_settings_stored_in_format_1_keep_their_meaning(tmp_path):
    home, stored = Home(tmp_path), Settings().model_dump(mode="json", exclude_none=True)
    stored["variants"]["none"] |= {"eps_hold": 0.1, "trees": {"max_depth": 2}}
    stored["variants"]["smooth"] = stored["variants"]["standard"] | {"eps_buy": 0.15}
    stamp = {"format": 1, "config": "", "config_digest": "", "config_source": ""}
    home.settings_file.write_text(tomli_w.dumps({"stored": stamp, **stored}))
    home.stamp.write_text('{"format": 1}')

    read = StoredSettings.read(open_home(tmp_path))

    assert read.settings.variants["smooth"].loss == Loss(gamma=2, alpha=0.25, eps_buy=0.15)
    assert [read.settings.trees_of(name).max_depth for name in ("none", "standard", "smooth")] == [2, 4, 4]
    read.write(home)
    assert StoredSettings.read(home) == read


IDEAS = {
    "pooled": {"pooled": True, "features": {"series": {"funding": "f.csv"}}, "weights": {"half_life": "60d"}},
    "context": {"base": "pooled", "features": {"market": ["ETH", "BTC"]}, "weights": {"half_life": False}},
    "light": {"learner": "LightGBM"},
    "wide": {"label": {"take_profit_atr": [1.5, 2, 3]}},
    "focused": {"base": "class_balanced", "gamma": 1},
}


def test_a_variant_is_its_base_with_what_it_names_changed(tmp_path):
    settings = Settings(variants=IDEAS, trees={"max_depth": 3})

    assert settings.differences("context") == {
        "pooled": True,
        "features.market": ["BTC", "ETH"],
        "features.series.funding": "f.csv",
    }
    assert settings.differences("light") == {"learner": "lightgbm"}
    assert settings.differences("focused") == {"gamma": 1, "alpha": 0.75}
    assert [name for name in settings.variant_names if "wide" in name] == [
        "wide_take_profit_atr_2",
        "wide_take_profit_atr_3",
    ]
    StoredSettings(settings).write(Home(tmp_path))
    assert StoredSettings.read(Home(tmp_path)).settings == settings


def test_added_variants_start_from_the_gates_baseline():
    settings = Settings(variants=IDEAS, gate={"baseline": "context"})

    assert settings.differences("light") == {"learner": "lightgbm"}
    assert settings.recipe_of("light").pooled
    assert settings.differences("pooled") == {"features.market": [], "weights.half_life": "60d"}


def test_false_switches_off_what_the_base_has(tmp_path):
    text = 'features = {market = "BTC", series.rate = "r.csv"}\n'
    (path := tmp_path / "cvn.toml").write_text(
        text + "variants.x.features = {market = false, series = false}"
    )

    assert load_settings(path).differences("x") == {"features.market": [], "features.series.rate": None}


def test_a_built_in_variant_that_equals_the_baseline_is_left_out():
    settings = Settings(variants={"a": {"trees": {"max_depth": [3, 4]}}}, gate={"baseline": "a_max_depth_4"})

    assert "none" not in settings.variant_names


def test_only_a_list_of_lists_sweeps_a_key_that_takes_a_list():
    settings = Settings(variants={"slow": {"features": {"timeframes": [["4h"], ["4h", "1d"]]}}})

    assert settings.variant_names[5:] == ["slow_timeframes_4h", "slow_timeframes_4h_1d"]


def test_a_variants_files_are_found_beside_the_settings_file(tmp_path):
    path = tmp_path / "cvn.toml"
    path.write_text('[variants.x.features]\nextra = "my.py:make"\nseries.rate = "rates/{crypto}.csv"')

    features = load_settings(path).recipe_of("x").features

    assert features.extra == f"{tmp_path}/my.py:make"
    assert features.series == {"rate": f"{tmp_path}/rates/{{crypto}}.csv"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('variants.x.base = "y"', "the base of 'x' is 'y', which is no variant"),
        ('variants = {x.base = "y", y.base = "x"}', "x → y → x"),
        ('gate.baseline = "pooled"', "gate.baseline is 'pooled', which is no variant"),
        ('weights.half_life = "1d"\nvariants.x.weights.half_life = "24h"', "under another name"),
        ("variants.none.enabled = false", "must stay enabled"),
        ('variants.x.learner = "forest"', "variants.x.learner"),
        ('variants.x.weights.half_life = "3M"', "no length of time"),
        ("variants.x.label.take_profit = 2", "did you mean 'take_profit_atr'"),
        ('data.folds = "f"\nvariants.x.label.horizon_bars = 8', "'x' needs candles"),
    ],
)
def test_a_variant_that_cannot_be_made_is_refused(text, complaint):
    with pytest.raises(SettingsError, match=complaint):
        Settings.checked(tomllib.loads(text))
