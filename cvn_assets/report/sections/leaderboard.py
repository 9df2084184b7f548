"""What each variant changes, and the scales on which its four intervals are drawn."""

import json
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import Any

from cvn_assets.evaluation.results import Delta, Outcome
from cvn_assets.report.charts import Axis
from cvn_assets.settings.limits import METRICS, Metric

_MOST_STRETCH = 5
"""How many times further from zero than the typical interval a column's scale may reach."""


def spell_changes(differences: Mapping[str, Any]) -> list[str]:
    """As in a settings file, where `false` switches off."""
    return [
        f"{key} = {json.dumps(False if value is None else value, ensure_ascii=False)}"
        for key, value in differences.items()
    ]


def delta_axes(outcome: Outcome) -> dict[Metric, Axis]:
    """Zero is in the middle of each. None is mirrored, so a drawing reads like the figures above it."""
    axes = {}
    for metric in METRICS:
        reach = _reach([one.deltas[metric] for one in outcome.variants])
        axes[metric] = Axis(-reach, reach)
    return axes


def _reach(deltas: Sequence[Delta]) -> float:
    """An outlier runs off the scale, so that it squeezes no other interval."""
    reaches = [far for delta in deltas if (far := max(map(abs, delta.ci95 or [delta.value or 0])))]
    return 1.1 * min(max(reaches), _MOST_STRETCH * median_low(reaches)) if reaches else 1
