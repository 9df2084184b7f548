"""A user who tries many variants against one baseline, and stops at the first LOCK."""

from dataclasses import dataclass, replace

from cvn_assets.evaluation.evidence import Evidence, contrast, gather_evidence
from cvn_assets.evaluation.judging import judge
from cvn_assets.evaluation.labels import LabelGroup, group_by_label
from cvn_assets.evaluation.tries import least_errors
from cvn_assets.settings.limits import GateLimits
from tests.evaluation.studies import scored_cells

SKILL = 0.3
"""With this, and no costs, every model has skill and makes money, so those guards hide no false lock."""


@dataclass(frozen=True)
class Trials:
    """Models that are measured once, and then judged in any company."""

    evidence: Evidence
    group: LabelGroup
    baseline: str = "none"

    @classmethod
    def of(cls, market, seed, skills):
        """The variants are `v0`, `v1` and so on."""
        named = {"none": SKILL} | {f"v{number}": skill for number, skill in enumerate(skills)}
        cells = scored_cells(market.predictions(seed, **named))
        groups, _ = group_by_label(cells, [], [*named], cells[0].calibration)
        return cls(gather_evidence([*named], groups, cost=0, max_auc=GateLimits().max_auc), groups[0])

    def against(self, baseline):
        models = self.evidence.resamples
        contrasts = {
            n: contrast(own, models[baseline], self.group) for n, own in models.items() if n != baseline
        }
        return Trials(replace(self.evidence, contrasts=contrasts), self.group, baseline)

    def locks(self, variants, metric, tries):
        """Whether a study of only these variants ends in LOCK."""
        if not any(self._stands_a_chance(name, metric, tries) for name in variants):
            return False
        names, evidence = (self.baseline, *variants), self.evidence
        study = replace(
            evidence,
            models={name: evidence.models[name] for name in names},
            profits={name: evidence.profits[name] for name in names},
            contrasts={name: evidence.contrasts[name] for name in variants},
        )
        return any(one.verdict == "LOCK" for one in judge(study, GateLimits(metric=metric), tries)[1])

    def ever_locks(self, order, metric, *, keep):
        """With each earlier variant kept in the study, or removed from it."""
        steps = range(1, len(order) + 1)
        return any(self.locks(order[0 if keep else step - 1 : step], metric, step) for step in steps)

    def _stands_a_chance(self, variant, metric, tries):
        """Only saves time: no 95% interval is narrower than 1.9 standard errors a side."""
        found = self.evidence.contrasts[variant].changes[metric].estimate
        gain = -found.mean if metric == "log_loss" else found.mean
        return gain > 1.9 * found.error and gain >= least_errors(metric, 0.05, tries) * found.error
