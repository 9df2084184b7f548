"""Which features the models lean on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from cvn_assets.report.charts import Axis, Bar, BarChart

Shares = Mapping[str, float]
"""Of a model's gain, by feature."""
_MOST_BARS = 10


def mean_shares(cells: Iterable[Mapping[str, Shares]]) -> dict[str, dict[str, float]]:
    """Each model's features, largest first. A cell whose trees made no split has no gain to share out."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        for model, shares in cell.items():
            totals[model].update(shares)
    return {
        model: {feature: share / whole for feature, share in total.most_common() if share}
        for model, total in totals.items()
        if (whole := total.total())
    }


def importance_charts(importance: Mapping[str, Shares], colours: Mapping[str, str]) -> dict[str, BarChart]:
    """For the models in `colours`, on one scale."""
    bars = {
        model: [
            Bar(feature, share, f"{share:.1%}", colour)
            for feature, share in list(importance[model].items())[:_MOST_BARS]
        ]
        for model, colour in colours.items()
        if model in importance
    }
    axis = Axis(0, max((some[0].end for some in bars.values()), default=1))
    return {model: BarChart(some, axis) for model, some in bars.items()}
