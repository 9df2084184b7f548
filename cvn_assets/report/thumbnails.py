"""Small charts for Markdown metadata, drawn by the same macros as those of the reports."""

import base64
from collections.abc import Mapping

from numpy.typing import ArrayLike

from cvn_assets.report import palette
from cvn_assets.report.charts import LineChart
from cvn_assets.report.page import render_page


def line_chart(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x_label: str, y_label: str, diagonal: bool = False
) -> str:
    """A Markdown image of `LineChart.of` these arguments."""
    chart = LineChart.of(series, x_label=x_label, y_label=y_label, diagonal=diagonal)
    svg = render_page("thumbnail.svg.j2", chart=chart, palette=palette)
    return f"![chart](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
