"""F1 to F6 on one fold, from Python and without Dagster."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from cvn_assets.dataset.fold import Fold
from cvn_assets.dataset.fold_rows import SplitAt
from cvn_assets.dataset.fold_table import read_fold
from cvn_assets.errors import InputError, NoDivergenceError
from cvn_assets.events import log_event
from cvn_assets.files import output_path, write_atomically
from cvn_assets.forensics.checks import CHECKS, run_check
from cvn_assets.forensics.evidence import Evidence
from cvn_assets.forensics.results import ForensicResult, InvariantVerdict
from cvn_assets.forensics.tree import checked_tree_params
from cvn_assets.forensics.verdict import conclude
from cvn_assets.settings.limits import ForensicLimits

_DEFAULTS = ForensicLimits.checked({})


def diagnose(
    fold: Path | str | pd.DataFrame | Fold,
    *,
    stop_at_first: bool = True,
    label: str | None = None,
    time: str | None = None,
    split: str | None = None,
    split_at: SplitAt | None = None,
    val_fraction: float | None = None,
    leak_corr_threshold: float = _DEFAULTS.leak_corr_threshold,
    nan_ratio_threshold: float = _DEFAULTS.nan_ratio_threshold,
    drift_sigma_threshold: float = _DEFAULTS.drift_sigma_threshold,
    iter1_grid_params: Mapping[str, Any] | None = None,
    trusted_columns: Sequence[str] = (),
) -> InvariantVerdict:
    """Say whether a training fold is broken, and where. Raises `InputError` if it cannot be read.

    `label`, `time` and `split` name columns that the table calls something else. `split_at` (val's first
    time) or `val_fraction` cuts train and val afresh. `iter1_grid_params` are LightGBM parameters that
    override those of F6's tree. `trusted_columns` are features that you vouch for, which lifts a suspicion.
    """
    limits = _limits(leak_corr_threshold, nan_ratio_threshold, drift_sigma_threshold, trusted_columns)
    tree_params = checked_tree_params(iter1_grid_params or {})
    read = read_fold(fold, label=label, time=time, split=split, split_at=split_at, val_fraction=val_fraction)
    return conclude(list(_run_checks(Evidence(read, tree_params), limits, stop_at_first)))


def run_step4_invariants(
    crypto: str,
    fold_id: int,
    parquet_path: Path | str,
    artifact_dir: Path | str,
    leak_corr_threshold: float = _DEFAULTS.leak_corr_threshold,
    nan_ratio_threshold: float = _DEFAULTS.nan_ratio_threshold,
    drift_sigma_threshold: float = _DEFAULTS.drift_sigma_threshold,
    iter1_grid_params: Mapping[str, Any] | None = None,
    raise_on_no_divergence: bool = True,
    trusted_columns: Sequence[str] = (),
) -> InvariantVerdict:
    """Diagnose a fold that is believed to be broken, log each step and store the verdict as JSON.

    Then raises `NoDivergenceError` unless a divergence was located or `raise_on_no_divergence` is false.
    """
    cell: dict[str, Any] = {"crypto": crypto, "fold_id": fold_id}
    limits = _limits(leak_corr_threshold, nan_ratio_threshold, drift_sigma_threshold, trusted_columns)
    tree_params = checked_tree_params(iter1_grid_params or {})
    # Quoted, because a pair such as BTC/USDT would otherwise name a folder.
    path = Path(artifact_dir) / quote(f"verdict-{crypto}-{fold_id}.json", safe="")
    target = output_path(path, "verdict", _is_verdict)
    log_event("s18_step4_start", **cell, path=parquet_path)
    results = []
    for result in _run_checks(Evidence(read_fold(parquet_path), tree_params), limits, stop_at_first=True):
        results.append(result)
        _log_result(result, cell)
    verdict = conclude(results)
    try:
        write_atomically(target, verdict.model_dump_json(indent=1).encode())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another artifact_dir") from None
    log_event(
        "s18_step4_verdict",
        **cell,
        status=verdict.status,
        first_divergence=verdict.first_divergence,
        hypotheses=",".join(verdict.implicated_hypothesis) or None,
        path=path,
    )
    if raise_on_no_divergence and verdict.status != "DIVERGENCE_LOCATED":
        raise NoDivergenceError(f"{verdict.status} for {crypto}, fold {fold_id}. {verdict.notes}")
    return verdict


def _is_verdict(path: Path) -> bool:
    """A verdict to which the user has added keys of their own is theirs."""
    try:
        stored = path.read_bytes()
        known = InvariantVerdict.model_validate_json(stored).model_dump(exclude_unset=True)
        return bool(known == json.loads(stored))
    except (OSError, ValueError):
        return False


def _limits(leak_corr: float, nan_ratio: float, drift_sigma: float, trusted: Sequence[str]) -> ForensicLimits:
    given = {
        "leak_corr_threshold": leak_corr,
        "nan_ratio_threshold": nan_ratio,
        "drift_sigma_threshold": drift_sigma,
        "trusted_columns": trusted,
    }
    return ForensicLimits.checked(given, "limits")


def _run_checks(evidence: Evidence, limits: ForensicLimits, stop_at_first: bool) -> Iterator[ForensicResult]:
    for check in CHECKS:
        result = run_check(check, evidence, limits)
        yield result
        if stop_at_first and result.status == "FAIL":
            return


def _log_result(result: ForensicResult, cell: Mapping[str, Any]) -> None:
    where = {**cell, "check": result.check_label}
    log_event("s18_step4_check", **where, status=result.status)
    for finding in result.findings:
        level = logging.ERROR if finding.severity == "ERROR" else logging.WARNING
        details = finding.model_dump(include={"code", "severity", "message"})
        log_event("s18_step4_finding", level=level, **where, **details)
    for code, reason in result.not_checked.items():
        log_event("s18_step4_not_checked", **where, code=code, reason=reason)
