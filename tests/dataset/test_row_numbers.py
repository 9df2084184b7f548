import numpy as np
import pandas as pd
import pytest

from cvn_assets.dataset.fold_source import open_source
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.errors import InputError


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("a,b\n,\n,\n,\n1.5,2\n3.5,4\n", [4, 5]),
        ("a,b\r\n\r\n1.5,2\r\n\r\n3.5,4\r\n\r\n", [1, 2]),
        ("Title;\n;\na;b\n\n;\n1,5;2\na;b\n;\n3,5;4\n;\n", [2, 4]),
        ('a,b\n1.5,"x\n\ny"\n,\n\n3.5,z\n', [1, 3]),
        ('a\n""\n1.5\n3.5\n', [2, 3]),
        ("a,b\n" + ",\n" * 300 + "1.5,2\n3.5,4\n", [301, 302]),
        ('[{"a": null}, {"a": 1.5}, {}, {"a": 3.5}]', [2, 4]),
    ],
    ids=range(7),
)
def test_rows_of_empty_cells_count_and_blank_lines_do_not(tmp_path, text, numbers):
    (path := tmp_path / "table").write_bytes(text.encode())
    with open_source(path) as source:
        assert [column.name for column in source.columns] in (["a"], ["a", "b"])
        assert dict(zip(source.row_numbers, source.columns[0].load(), strict=True)) == dict(
            zip(numbers, [1.5, 3.5], strict=True)
        )


@pytest.mark.parametrize("kind", ["csv", "excel", "parquet"])
def test_a_row_has_one_number_in_every_format(tmp_path, kind):
    table = pd.DataFrame({"a": [np.nan, np.nan, 3.5, np.nan, 5.5]}).assign(b=lambda table: table["a"])
    getattr(table, f"to_{kind}")(path := tmp_path / "table.xlsx", index=False)
    with open_source(path) as source:
        assert list(source.row_numbers[source.columns[0].load().notna()]) == [3, 5]


@pytest.mark.parametrize("row", ["later,1,2024-01-02,2.5", "val,1,2024-02-30,2.5"])
def test_a_folds_errors_count_the_empty_rows_too(tmp_path, row):
    (path := tmp_path / "fold.csv").write_text(
        f"split,label,timestamp,x\n,,,\ntrain,0,2024-01-01,1.5\n{row}\n"
    )
    with pytest.raises(InputError, match="data row 3:"):
        read_fold(path)
