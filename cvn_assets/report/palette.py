"""The colours of every chart. The series stay apart for colour-blind readers, and show on a dark page."""

INK = "#1c2430"
MUTED = "#667085"
GRID = "#e4e7ec"
BAD = "#d92d20"
SERIES = ("#6f7b90", "#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#9163b0", "#8c6d31")
ALWAYS_BUY_COLOUR = BAD
HOLDING_COLOUR = "#9163b0"


def series_colour(index: int) -> str:
    return SERIES[index % len(SERIES)]
