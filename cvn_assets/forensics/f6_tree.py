"""F6: what does one tree make of the fold?"""

from cvn_assets.forensics.evidence import Evidence
from cvn_assets.forensics.probe import Check, Probe, Sheet
from cvn_assets.settings.limits import ForensicLimits
