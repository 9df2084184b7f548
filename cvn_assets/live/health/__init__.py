"""Whether a crypto's current model still does what its study led one to expect.

`expectation` fixes the terms at a refit. From then on, `health_of` is a function of the bars and the
studies alone, so asking more often cannot make it fail more often.
"""

from cvn_assets.live.health.refitting import expectation
from cvn_assets.live.health.status import Health, health_of
from cvn_assets.live.health.studied import later_record

__all__ = ["Health", "expectation", "health_of", "later_record"]
