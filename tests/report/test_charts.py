import base64
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvn_assets.report.charts import Axis, LineChart
from cvn_assets.report.palette import SERIES
from cvn_assets.report.thumbnails import line_chart


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5))
def test_an_axis_holds_its_values_and_a_few_ticks(values):
    axis = Axis.around(values)
    assert 1 <= len(axis.labels) <= 6
    assert axis.share([*values, *axis.labels]) == pytest.approx(0.5, abs=0.5 + 1e-6)


def test_points_run_from_the_bottom_left_and_skip_what_is_not_finite():
    chart = LineChart.of({"a": ([0, 1, 2], [0, np.nan, 5])}, x_label="", y_label="")
    assert chart.points(chart.lines[0], 108, 108) == pytest.approx(np.array([[4, 104], [104, 4]]))


def thumbnail(series, label="loss"):
    markdown = line_chart(series, x_label=label, y_label=label)
    content = markdown.removeprefix("![chart](data:image/svg+xml;base64,").removesuffix(")")
    return ElementTree.fromstring(base64.b64decode(content, validate=True))


@pytest.mark.parametrize("line", [([0, 1, 2], [3, 1, 2]), ([1], [1]), ([0, 1], [0.4, 0.4])])
def test_a_thumbnail_shows_its_line(line):
    (drawn,) = thumbnail({"val": line}).findall(".//{*}polyline")
    points = np.array(drawn.get("points").split(), int).reshape(-1, 2)
    assert drawn.get("stroke") == SERIES[0]
    assert len(np.unique(points, axis=0)) == len(line[0])
    assert ((points > 0) & (points < 1000)).all()


def test_a_thumbnails_text_stays_text():
    name = 'γ](x) <b>"R&D"</b> 币'
    svg = thumbnail({name: ([0, 1], [0, 1])}, label=name)
    assert [text.text for text in svg.findall(".//{*}text")].count(name) == 3
    assert svg.find(".//{*}b") is None
