"""Self-contained HTML pages from the templates beside this file. Every value is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from cvn_assets.forensics.probe import counted

UNDEFINED = "n/a"


def render_page(template: str, /, **context: object) -> str:
    """Render one of those templates."""
    return _environment().get_template(template).render(context)


def number(value: float | None, spec: str = ".4f", scale: float = 1) -> str:
    """A figure for a table, with a true minus sign."""
    return UNDEFINED if value is None else signs(format(value * scale, spec))


def signs(figure: str) -> str:
    return figure.replace("-", "−")


def interval(ends: tuple[float, float] | None, spec: str = "+.4f", scale: float = 1) -> str:
    return UNDEFINED if ends is None else " to ".join(number(end, spec, scale) for end in ends)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("cvn_assets.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, interval=interval, counted=counted, signs=signs)
    return environment
