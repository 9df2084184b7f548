"""Small charts for Markdown metadata. Drawn once per cell, so with Pillow in milliseconds, not Matplotlib."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from cvn_assets.report.palette import GRID, INK, MUTED, series_colour

_LEFT, _TOP, _RIGHT, _BOTTOM = 54, 26, 380, 226
_HEIGHT = 264
_LINE_HEIGHT = 16


def line_chart(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]], *, x_label: str, y_label: str, diagonal: bool = False
) -> str:
    """A Markdown image. `diagonal` puts both axes on one scale and draws y = x."""
    lines = {name: np.array(line, dtype=float).T for name, line in series.items()}
    lines = {name: points[np.isfinite(points).all(axis=1)] for name, points in lines.items()}
    low, high = _limits(list(lines.values()), diagonal)

    def pixels(points: ArrayLike) -> list[float]:
        share = (np.asarray(points) - low) / (high - low)
        return (share * [_RIGHT - _LEFT, _TOP - _BOTTOM] + [_LEFT, _BOTTOM]).ravel().tolist()

    # A palette image compresses several times faster than RGB, and the bitmap font needs no shades.
    font = ImageFont.load_default_imagefont()
    legend_width = 6 * max(map(len, lines), default=0) + 44
    size = _RIGHT + legend_width, max(_HEIGHT, _TOP + _LINE_HEIGHT * len(lines))
    image = Image.new("P", size, ImageColor.getrgb("white"))
    pen = ImageDraw.Draw(image)

    def write(text: str, x: float, y: float, align: float = 0, colour: str = MUTED) -> None:
        text = text.encode("latin-1", "replace").decode("latin-1")
        pen.text((round(x - align * font.getlength(text)), round(y - 5)), text, colour, font)

    for tick in _ticks(low[0], high[0]):
        x, _ = pixels([tick, low[1]])
        pen.line([x, _TOP, x, _BOTTOM], GRID)
        write(f"{tick:g}", x, _BOTTOM + 10, align=0.5)
    for tick in _ticks(low[1], high[1]):
        _, y = pixels([low[0], tick])
        pen.line([_LEFT, y, _RIGHT, y], GRID)
        write(f"{tick:g}", _LEFT - 5, y, align=1)
    write(x_label, (_LEFT + _RIGHT) / 2, _BOTTOM + 27, align=0.5, colour=INK)
    write(y_label, 8, 11, colour=INK)
    if diagonal:
        pen.line(pixels([low, high]), MUTED)
    for index, (name, points) in enumerate(lines.items()):
        colour, y = series_colour(index), _TOP + 6 + index * _LINE_HEIGHT
        if len(points) == 1:
            pen.circle(pixels(points), 3, colour)
        pen.line(pixels(points), colour, width=2)
        pen.line([_RIGHT + 12, y, _RIGHT + 28, y], colour, width=2)
        write(name, _RIGHT + 34, y, colour=INK)

    png = io.BytesIO()
    image.save(png, "PNG")
    return f"![chart](data:image/png;base64,{base64.b64encode(png.getvalue()).decode()})"


def _limits(lines: Sequence[NDArray], square: bool) -> tuple[NDArray, NDArray]:
    points = np.concatenate([np.empty((0, 2)), *lines])
    if not len(points):
        return np.zeros(2), np.ones(2)
    low, high = points.min(axis=0), points.max(axis=0)
    if square:
        low, high = np.full(2, low.min()), np.full(2, high.max())
    margin = np.where(high > low, (high - low) * 0.04, 0.5)
    return low - margin, high + margin


def _ticks(low: float, high: float) -> list[float]:
    """Up to six round numbers."""
    least = (high - low) / 6
    unit = 10 ** np.floor(np.log10(least))
    step = next(unit * multiple for multiple in (1, 2, 5, 10, 20) if unit * multiple >= least)
    return [count * step for count in range(int(np.ceil(low / step)), int(np.floor(high / step)) + 1)]
