"""The colours of every chart. The series stay apart for colour-blind readers."""

INK = "#1c2430"
MUTED = "#667085"
GRID = "#e4e7ec"
BAD = "#b42318"
SERIES = ("#475467", "#0072b2", "#e69f00", "#cc79a7", "#009e73", "#d55e00", "#56b4e9", "#7a5195", "#8c6d31")


def series_colour(index: int) -> str:
    return SERIES[index % len(SERIES)]
