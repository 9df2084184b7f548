"""What the checks return. Every value is plain JSON data, so `model_dump_json` round-trips."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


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
