import os

import pandas as pd
import pytest

from cvn_assets.errors import InputError
from cvn_assets.events import log_event
from cvn_assets.files import output_path, replacing, spreadsheet_csv


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_behind(tmp_path):
    path = tmp_path / "kept"
    path.write_text("old")

    with pytest.raises(RuntimeError), replacing(path) as scratch:
        scratch.write_text("half")
        raise RuntimeError

    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]


def test_text_never_opens_as_a_formula_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "plain"], "value": [-1, 2, 3]})

    assert spreadsheet_csv(frame) == "'=name,value\n'=1+1,-1\n'@x,2\nplain,3\n"


def test_text_cannot_forge_a_log_field_or_line(capsys):
    log_event("seen", column='a b=1\nevent="forged"', value=0.5)

    assert capsys.readouterr().err == 'event=seen column="a b=1\\nevent=\\"forged\\"" value=0.5\n'


def is_ours(path):
    return path.read_text() == "ours"


def test_only_a_new_name_or_our_own_output_may_be_written(tmp_path):
    (tmp_path / "earlier").write_text("ours")
    (tmp_path / "link").symlink_to("earlier")

    assert output_path(tmp_path / "new", "model", is_ours) == tmp_path / "new"
    assert output_path(tmp_path / "earlier", "model", is_ours) == tmp_path / "earlier"
    assert output_path(tmp_path / "link", "model", is_ours) == tmp_path / "earlier"


@pytest.mark.parametrize("name", ["theirs", "link", "loop", "pipe", "folder"])
def test_anything_else_is_left_alone(tmp_path, name):
    (tmp_path / "theirs").write_text("theirs")
    (tmp_path / "link").symlink_to("theirs")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(InputError, match="not a model that cvn wrote"):
        output_path(tmp_path / name, "model", is_ours)
