"""The forensic stages: F1 to F6 on a cell's captured fold, and its verdict."""

from cvn_assets.forensics.checks import CHECKS, run_check
from cvn_assets.forensics.measures.fold_statistics import FoldStatistics
from cvn_assets.forensics.results import ForensicResult, InvariantVerdict
from cvn_assets.forensics.verdict import conclude
from cvn_assets.pipeline.last_value import LastValue
from cvn_assets.pipeline.pooling import load_rows
from cvn_assets.pipeline.stage import Given
from cvn_assets.settings.limits import ForensicLimits
from cvn_assets.store.artefacts import Artefact, Output

VERDICT_FILE = "verdict.json"
_STATISTICS = LastValue[FoldStatistics]()


def examine(given: Given, label: str, limits: ForensicLimits) -> Output:
    """One check. If it fails, no later stage runs, so it gives the verdict itself."""
    (fold, *earlier), check = given.inputs.values(), next(check for check in CHECKS if check.label == label)
    result = run_check(check, _STATISTICS.get(fold.digest, lambda: FoldStatistics(load_rows(fold))), limits)
    files = {f"checks/{label}.json": result.model_dump_json(indent=1).encode()}
    if result.status != "FAIL":
        return Output(files)
    verdict = _verdict_output([*map(load_result, earlier), result])
    return Output({**files, **verdict.files}, blocks=verdict.blocks)


def give_verdict(given: Given) -> Output:
    return _verdict_output([load_result(stored) for stored in given.inputs.values()])


def _verdict_output(results: list[ForensicResult]) -> Output:
    verdict = conclude(results)
    blocks = None if verdict.status == "NO_DIVERGENCE" else f"blocked by forensics: {verdict.notes}"
    return Output({VERDICT_FILE: verdict.model_dump_json(indent=1).encode()}, blocks=blocks)


def load_result(stored: Artefact) -> ForensicResult:
    return ForensicResult.model_validate_json(stored.read())


def load_verdict(stored: Artefact) -> InvariantVerdict:
    return InvariantVerdict.model_validate_json(stored.read(VERDICT_FILE))
