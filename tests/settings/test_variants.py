import pytest
import tomli_w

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
