import pytest

from cvn_assets.errors import InputError
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.placement import home_for_study
from tests.market import made_up_candles
from tests.small_study import SmallStudy


@pytest.fixture
def candles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for coin, name in enumerate(["AAA_USDT-15m.parquet", "more/BBB_USDT-15m.parquet"]):
        (tmp_path / "candles" / name).parent.mkdir(exist_ok=True)
        made_up_candles(coin, bars=12_000).to_parquet(tmp_path / "candles" / name)
    (tmp_path / "link").symlink_to("candles")
    return tmp_path / "candles"


def adopted(root, candles=None, folds=None):
    return adopt(home_for_study(root, None, candles, folds), None, candles, folds)


@pytest.mark.parametrize("root", ["candles", "link", "candles/more", "candles/more/.."])
def test_a_home_on_top_of_candles_is_refused_and_leaves_nothing(candles, tmp_path, root):
    before = set(tmp_path.rglob("*"))

    with pytest.raises(InputError, match="a folder of its own"):
        adopted(tmp_path / root, candles)

    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("root", [".", "candles/.cvn", "candles/study"])
def test_a_home_around_or_inside_the_candles_never_reads_itself(candles, tmp_path, root):
    first = adopted(tmp_path / root, candles).source

    assert len(first.files) == 2
    assert adopted(tmp_path / root).source.files == first.files


@pytest.mark.parametrize(
    ("root", "option", "data"),
    [
        ("study", "candles", "study"),
        ("study", "candles", "study/cells"),
        ("study", "folds", "study/cells/AAA_USDT/1"),
        ("other", "candles", "study"),
    ],
)
def test_a_used_homes_copies_are_refused_as_data(candles, tmp_path, root, option, data):
    adopted(tmp_path / "study", candles)

    with pytest.raises(InputError, match="home"):
        adopted(tmp_path / root, **{option: tmp_path / data})


@pytest.mark.parametrize("name", ["what?", "my%20study", "two\nlines", "\udcff"])
def test_a_path_that_a_database_cannot_have_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="rename that folder"):
        home_for_study(tmp_path / name / ".cvn", None, None, None)

    assert not any(tmp_path.iterdir())


def test_any_other_path_holds_the_whole_study(tmp_path):
    study, home = SmallStudy.create(tmp_path, ["AAA"]), tmp_path / "a b#c 5% [d]*@e:f'é&;$HOME{g}\\+"

    assert study.run("--home", home)["cells"]["cleared"] == 2

    assert {path.name for path in tmp_path.iterdir()} == {"folds", "cvn.toml", home.name}
    assert (home / "dagster" / "history" / "runs.db").stat().st_size
