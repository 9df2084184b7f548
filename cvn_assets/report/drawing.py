"""The shared Matplotlib style, and figures as images inside a page. No pyplot, so no window and no leaks."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from cvn_assets.report.palette import GRID, INK, MUTED, SERIES

_STYLE: dict[Any, Any] = {
    # Names come from users: `$x$` in one is text, not a formula.
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": MUTED,
    "axes.edgecolor": GRID,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=SERIES),
    "grid.color": GRID,
    "xtick.color": GRID,
    "ytick.color": GRID,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "date.converter": "concise",
    # Text stays text, so the browser's fonts cover any script, and equal figures give equal bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "cvn",
}
_STYLE_IN_USE = threading.RLock()


@contextmanager
def drawing(width_inches: float, height_inches: float) -> Iterator[Figure]:
    """A figure in the shared style, whatever the user's own. Draw and call `data_uri` inside the block."""
    with _STYLE_IN_USE, matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield Figure(figsize=(width_inches, height_inches), layout="constrained")


def data_uri(figure: Figure) -> str:
    """The figure as the `src` of an `<img>`, where an SVG can run no script."""
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def short_label(name: str, limit: int = 32) -> str:
    """A user's name, fit for an axis: printable, and cut in the middle if it is long."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= limit else f"{name[: limit // 2]}…{name[-(limit // 2 - 1) :]}"
