import pandas as pd
import pytest

from cvn_assets.events import log_event
from cvn_assets.files import replacing, spreadsheet_csv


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
