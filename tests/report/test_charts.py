import base64
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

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


@pytest.mark.parametrize("line", [([0, 1, 2], [3, 1, 2]), ([1], [1]), ([0, 1], [0.4, 0.4])])
def test_a_thumbnail_is_a_png_that_shows_its_line(line):
    markdown = line_chart({"γ](x)": line}, x_label="round", y_label="loss")
    content = markdown.removeprefix("![chart](data:image/png;base64,").removesuffix(")")
    image = Image.open(io.BytesIO(base64.b64decode(content, validate=True))).convert("RGB")
    colours = {colour for _, colour in image.crop((54, 26, 380, 226)).getcolors()}
    assert ImageColor.getrgb(SERIES[0]) in colours
