"""What the checks return. Every value is plain JSON data, so `model_dump_json` round-trips."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

_LEAK_CODES = {"look_ahead_suspected", "combined_leak", "tree_leak", "missingness_leak"}


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Finding(_Frozen):
    code: str
    severity: Literal["ERROR", "WARN"]
    message: str
    """The value, the limit and what to do."""
    columns: list[str] = Field(default_factory=list)
    hypotheses: list[str] = Field(default_factory=list)
    next_step: str = ""
    trusted: list[str] = Field(default_factory=list)
    """Those `columns` of a suspicion that the user vouches for."""

    @property
    def is_suspicion(self) -> bool:
        """Whether it warns of look-ahead or a leak, on evidence too weak to block."""
        return self.severity == "WARN" and self.code in _LEAK_CODES

    @property
    def suspected(self) -> list[str]:
        return [column for column in self.columns if self.is_suspicion and column not in self.trusted]


class ForensicResult(_Frozen):
    check_label: str
    status: Literal["PASS", "FAIL", "SKIPPED"]
    notes: str = ""
    metrics: dict[str, Any] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)
    not_checked: dict[str, str] = Field(default_factory=dict)
    """Finding codes that were not looked for, each with the reason."""
    undecided: bool = False
    """The check ran but could not decide. Its status is SKIPPED and the verdict INCONCLUSIVE."""


class InvariantVerdict(_Frozen):
    status: Literal["DIVERGENCE_LOCATED", "NO_DIVERGENCE", "INCONCLUSIVE"]
    first_divergence: str | None
    implicated_hypothesis: list[str]
    results: list[ForensicResult]
    notes: str

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]

    @property
    def suspected_columns(self) -> list[str]:
        """Columns that may look ahead or leak, and that nobody has vouched for."""
        return list(dict.fromkeys(column for finding in self.findings for column in finding.suspected))

    @property
    def trusted_columns(self) -> list[str]:
        """Columns that would be suspected, had the user not vouched for them."""
        return list(dict.fromkeys(column for finding in self.findings for column in finding.trusted))
