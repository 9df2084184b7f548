"""Small charts for Markdown metadata. They are drawn for every cell, so each takes only milliseconds."""

import base64
import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw, ImageFont

from cvn_assets.report.charts import LineChart
from cvn_assets.report.palette import GRID, INK, MUTED

_LEFT, _TOP, _RIGHT, _BOTTOM = 54, 26, 380, 226
_HEIGHT = 264
_LINE_HEIGHT = 16
_LETTER_WIDTH = 6


def line_chart(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x_label: str, y_label: str, diagonal: bool = False
) -> str:
    """A Markdown image of `LineChart.of` these arguments."""
    chart = LineChart.of(series, x_label=x_label, y_label=y_label, diagonal=diagonal)
    width, height = _RIGHT - _LEFT, _BOTTOM - _TOP
    legend_width = _LETTER_WIDTH * max(map(len, series), default=0) + 44
    size = _RIGHT + legend_width, max(_HEIGHT, _TOP + _LINE_HEIGHT * len(series))
    # A palette image compresses several times faster than RGB, and the bitmap font needs no shades.
    image = Image.new("P", size, ImageColor.getrgb("white"))
    pen, font = ImageDraw.Draw(image), ImageFont.load_default_imagefont()

    def write(text: str, x: float, y: float, align: float = 0, colour: str = MUTED) -> None:
        text = text.encode("latin-1", "replace").decode("latin-1")
        pen.text((round(x - align * font.getlength(text)), round(y - 5)), text, colour, font)

    for tick, label in chart.x.labels.items():
        x = _LEFT + float(chart.x.share(tick)) * width
        pen.line([x, _TOP, x, _BOTTOM], GRID)
        write(label, x, _BOTTOM + 10, align=0.5)
    for tick, label in chart.y.labels.items():
        y = _BOTTOM - float(chart.y.share(tick)) * height
        pen.line([_LEFT, y, _RIGHT, y], GRID)
        write(label, _LEFT - 5, y, align=1)
    write(x_label, _LEFT + width / 2, _BOTTOM + 27, align=0.5, colour=INK)
    write(y_label, 8, 11, colour=INK)
    if diagonal:
        pen.line([_LEFT, _BOTTOM, _RIGHT, _TOP], MUTED)
    for index, line in enumerate(chart.lines):
        pixels = np.add(chart.points(line, width, height), (_LEFT, _TOP)).ravel().tolist()
        if len(line.x) == 1:
            pen.circle(pixels, 3, line.colour)
        pen.line(pixels, line.colour, width=2)
        y = _TOP + 6 + index * _LINE_HEIGHT
        pen.line([_RIGHT + 12, y, _RIGHT + 28, y], line.colour, width=2)
        write(line.name, _RIGHT + 34, y, colour=INK)

    png = io.BytesIO()
    image.save(png, "PNG")
    return f"![chart](data:image/png;base64,{base64.b64encode(png.getvalue()).decode()})"
