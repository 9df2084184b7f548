import pytest

from cvn_assets.errors import InputError, StaleError
from cvn_assets.store.artefacts import Output
from cvn_assets.store.latest_files import show
from cvn_assets.store.opening import open_home


@pytest.fixture
def home(tmp_path):
    return open_home(tmp_path)


def test_each_fingerprint_keeps_its_own_artefact_and_equal_files_are_kept_once(home):
    home.store.put("a", Output({"work.bin": b"1", "shared.bin": b"same"}, {"rows": 3}))
    home.store.put("b", Output({"work.bin": b"2", "other.bin": b"same"}))

    assert (home.store.find("a").read(), home.store.find("b").read(), home.store.find("c")) == (
        b"1",
        b"2",
        None,
    )
    assert home.store.find("a").facts == {"rows": 3}
    assert len(list(home.store.objects())) == 3


@pytest.mark.parametrize("damage", [b"", b"who", b"whale"])
def test_a_damaged_artefact_is_never_used_and_is_mended_by_making_it_again(home, damage):
    stored = home.store.put("a", Output({"work.bin": b"whole"}))
    stored.path().chmod(0o644)
    stored.path().write_bytes(damage)

    assert home.store.find("a") is None
    with pytest.raises(StaleError):
        stored.read()
    assert home.store.put("a", Output({"work.bin": b"whole"})).read() == b"whole"


def test_stale_files_go_and_a_users_files_stay(home):
    old, new = (home.store.add(content, "m.cvn") for content in (b"old", b"new"))
    show(home, {"cells/A/1/models/m.cvn": old, "cells/A/2/models/m.cvn": old, "cells/A/3/m.cvn": old})
    (home.cells / "A/2/models/mine.cvn").write_text("mine")
    (home.cells / "A/1/models/m.cvn").unlink()
    (home.cells / "A/1/models/m.cvn").write_text("edited")

    show(home, {"cells/A/1/models/m.cvn": new}, clearing=home.cells)

    left = {path.read_text() for path in home.cells.rglob("*.cvn")}
    assert left == {"new", "mine", "edited"}
    assert not (home.cells / "A/3").exists()


def test_a_users_file_never_gives_way_to_a_top_file(home):
    (home.root / "report.html").write_text("mine")

    with pytest.raises(InputError, match="did not write"):
        show(home, {"report.html": home.store.add(b"ours", "report.html")})

    assert (home.root / "report.html").read_text() == "mine"
