"""One fold's verdict in the words that the terminal and the page share."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from cvn_assets.dataset.fold import Fold
from cvn_assets.forensics.probe import HYPOTHESES, listing
from cvn_assets.forensics.replay.early_stop import REPLAY_PROBES
from cvn_assets.forensics.results import Finding, ForensicResult, InvariantVerdict
from cvn_assets.forensics.verdict import VOUCH

_REPLAY_CODES = {probe.code for probe in REPLAY_PROBES}
_STOPS_EARLY = "training stops early"


@dataclass(frozen=True)
class CheckLine:
    name: str
    state: str
    tone: str
    findings: list[Finding]
    remark: str


@dataclass(frozen=True)
class Diagnosis:
    file_name: str
    fold: Fold
    verdict: InvariantVerdict

    @property
    def size(self) -> str:
        rows = f"{len(self.fold.train):,} train rows, {len(self.fold.val):,} val rows"
        return f"{rows}, {len(self.fold.feature_names):,} features"

    @property
    def tone(self) -> str:
        if self.verdict.status == "NO_DIVERGENCE":
            return "warn" if self.verdict.findings else "good"
        return "bad" if self.verdict.first_divergence else "neutral"

    @property
    def headline(self) -> str:
        """Only a corrupt feature comes before an open suspicion, which makes every score doubtful."""
        suspects = listing(self.verdict.suspected_columns, 3)
        parts = [suspects and f"{suspects} may look ahead or leak", self._trouble]
        if "H5" in self.verdict.implicated_hypothesis:
            parts.reverse()
        if parts == ["", _STOPS_EARLY]:
            return f"no fault in the data, but {_STOPS_EARLY}"
        if any(parts):
            return ", and ".join(filter(None, parts))
        count = len(self.verdict.findings)
        return (
            f"nothing blocks training, but read the warning{'s' * (count > 1)}" if count else "no fault found"
        )

    @property
    def answer(self) -> list[str]:
        """What to do next. In a cleared fold, open suspicions come first, and then why training stops."""
        if self.verdict.status != "NO_DIVERGENCE":
            return [self.verdict.notes]
        paragraphs = [finding.message for finding in self.verdict.findings if finding.suspected]
        if paragraphs:
            paragraphs.append(VOUCH)
        return [*paragraphs, *(finding.message for finding in self._early_stop)] or [self.verdict.notes]

    @property
    def checks(self) -> list[CheckLine]:
        return [_check_line(result) for result in self.verdict.results]

    @property
    def not_checked(self) -> dict[str, list[str]]:
        """Finding codes by the reason why they were not looked for, in the checks that ran."""
        codes = defaultdict(list)
        for result in self.verdict.results:
            if result.status != "SKIPPED":
                for code, reason in result.not_checked.items():
                    codes[reason].append(code)
        if lacking := self.metric("not_replayed"):
            codes["no part of the replays"] += lacking
        return codes

    def metric(self, key: str) -> Any:
        """From whichever check measured it. None if that check did not run."""
        return next((each.metrics[key] for each in self.verdict.results if key in each.metrics), None)

    @property
    def _trouble(self) -> str:
        if self.verdict.first_divergence:
            causes = " or ".join(HYPOTHESES[each] for each in self.verdict.implicated_hypothesis)
            return f"{self.verdict.first_divergence} points to {causes}"
        if self.verdict.status == "INCONCLUSIVE":
            return "the checks cannot decide"
        return _STOPS_EARLY if self._early_stop else ""

    @property
    def _early_stop(self) -> list[Finding]:
        return [finding for finding in self.verdict.findings if finding.code in _REPLAY_CODES]


def _check_line(result: ForensicResult) -> CheckLine:
    name = result.check_label.replace("_", " ")
    if result.status == "SKIPPED":
        remark = result.notes if result.undecided else ""
        return CheckLine(
            name, "UNDECIDED" if result.undecided else "SKIPPED", "neutral", result.findings, remark
        )
    state, tone = ("WARN", "warn") if result.findings else ("PASS", "good")
    if result.status == "FAIL":
        state, tone = "FAIL", "bad"
    return CheckLine(name, state, tone, result.findings, "")
