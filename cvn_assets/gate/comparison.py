"""`compare`: the gate, for anyone's predictions."""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cvn_assets.errors import InputError
from cvn_assets.gate.cell import CellScores, MissingCell
from cvn_assets.gate.outcome import decide
from cvn_assets.gate.results import Outcome
from cvn_assets.gate.scores import Exits, Forecast, score_forecasts
from cvn_assets.gate.validation import as_flags, check_probability, check_times, refuse
from cvn_assets.metrics.ranking import roc_auc
from cvn_assets.settings.limits import GateLimits, Trading

REQUIRED_COLUMNS = ("crypto", "fold", "variant", "label", "probability", "signal")
_EXIT_COLUMNS = ("timestamp", "label_end", "trade_return")
_AS_GIVEN = "as given"
_WHERE = "predictions"


def compare(
    predictions: pd.DataFrame,
    baseline: str = "none",
    *,
    cost_bps: float = 15.0,
    limits: GateLimits | Mapping[str, float] | None = None,
    cells: Iterable[tuple[str, int | str]] | None = None,
) -> Outcome:
    """Judge each variant against `baseline`, on the same test rows.

    Args:
        predictions: One row per crypto, fold, variant and timestamp, in any order, with the columns
            `crypto, fold, variant, timestamp, label, probability, signal, trade_return, label_end`.
            Without `timestamp`, `trade_return` or `label_end`, the criteria that need them are not
            checked and nothing is locked.
        baseline: The variant to beat.
        cost_bps: The cost of each side of a trade.
        limits: Changes to the gate's limits, such as `{"min_delta_f1": 0.01}`.
        cells: The (crypto, fold) pairs that the study should have. By default every crypto is expected
            in every fold. A cell that is absent, or lacks a variant, makes the decision INCONCLUSIVE.

    Raises:
        InputError: A value is unusable, a row is repeated, or a cell's variants differ in their rows.
    """
    trading = Trading.checked({"cost_bps": cost_bps}, "compare")
    gate = limits if isinstance(limits, GateLimits) else GateLimits.checked(limits or {}, "limits")
    columns = _read_values(predictions)
    (crypto, cryptos), (fold, folds), (variant, names) = (
        _read_names(predictions, column) for column in ("crypto", "fold", "variant")
    )
    baseline = str(baseline)
    if baseline not in names:
        raise InputError(
            f"{_WHERE}: there is no variant '{baseline}'; pass baseline= one of {', '.join(names)}"
        )
    if len(names) < 2:
        raise InputError(f"{_WHERE}: there is no variant to compare with the baseline '{baseline}'")

    group = (crypto * len(folds) + fold) * len(names) + variant
    order = np.argsort(group, kind="stable")
    rows_of: dict[tuple[str, int | str], dict[str, NDArray]] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        key = cryptos[crypto[rows[0]]], folds[fold[rows[0]]]
        if "timestamp" in columns:
            rows = rows[np.argsort(columns["timestamp"][rows], kind="stable")]
        rows_of.setdefault(key, {})[names[variant[rows[0]]]] = rows

    expected = product(cryptos, folds) if cells is None else {(str(c), _fold_name(f)) for c, f in cells}
    missing = [MissingCell(*key, "it has no rows") for key in expected if key not in rows_of]
    scored = (_score(*key, rows, columns, trading) for key, rows in rows_of.items())
    variants = [name for name in names if name != baseline]
    return decide(scored, missing, baseline, variants, _AS_GIVEN, gate, trading)


def _read_values(predictions: pd.DataFrame) -> dict[str, NDArray]:
    if not isinstance(predictions, pd.DataFrame):
        raise InputError(f"{_WHERE} must be a pandas DataFrame, not {type(predictions).__name__}")
    if lacking := [column for column in REQUIRED_COLUMNS if column not in predictions]:
        raise InputError(f"{_WHERE}: add the missing columns: {', '.join(lacking)}")
    repeated = predictions.columns[predictions.columns.duplicated()]
    if twice := [column for column in (*REQUIRED_COLUMNS, *_EXIT_COLUMNS) if column in repeated]:
        raise InputError(f"{_WHERE}: keep one column of each name; repeated: {', '.join(twice)}")
    if predictions.empty:
        raise InputError(f"{_WHERE}: the table has no rows")

    columns = {name: as_flags(_numbers(predictions[name]), _WHERE, name) for name in ("label", "signal")}
    columns |= {
        name: _numbers(predictions[name]) for name in ("probability", "trade_return") if name in predictions
    }
    columns |= {name: _times(predictions[name]) for name in ("timestamp", "label_end") if name in predictions}
    check_probability(columns["probability"], _WHERE)
    check_times(columns.get("timestamp"), columns.get("label_end"), _WHERE)
    if (returns := columns.get("trade_return")) is not None:
        unknown = ~np.isfinite(returns) & columns["signal"]
        refuse(unknown, returns, _WHERE, "trade_return", "a finite number wherever there is a signal")
    return columns


def _numbers(column: pd.Series) -> NDArray:
    try:
        return column.astype("float64").to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"{_WHERE}: '{column.name}' must hold numbers ({error})") from None


def _times(column: pd.Series) -> NDArray:
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float"):
        return _numbers(column)
    if column.dtype.kind != "M":
        parsed = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
        refuse(parsed.isna().to_numpy(), column.to_numpy(), _WHERE, str(column.name), "an ISO 8601 time")
        column = parsed
    return column.to_numpy("datetime64[ns]")


def _read_names(predictions: pd.DataFrame, column: str) -> tuple[NDArray, list[Any]]:
    """Each row's position among the column's sorted names, and those names."""
    codes, found = pd.factorize(predictions[column])
    if (codes < 0).any():
        raise InputError(f"{_WHERE}: '{column}' is empty in {(codes < 0).sum()} rows; fill or drop them")
    spelt = [_fold_name(name) if column == "fold" else str(name) for name in found]
    names = sorted(set(spelt), key=lambda name: (isinstance(name, str), name))
    position = {name: index for index, name in enumerate(names)}
    return np.array([position[name] for name in spelt])[codes], names


def _fold_name(given: object) -> int | str:
    text = str(given).removesuffix(".0")
    return int(text) if text.isdecimal() else str(given)


def _score(
    crypto: str, fold: int | str, rows_of: dict[str, NDArray], columns: dict[str, NDArray], trading: Trading
) -> CellScores:
    taken = {name: {key: values[rows] for key, values in columns.items()} for name, rows in rows_of.items()}
    _check_paired(taken, f"{crypto} fold {fold}")
    forecasts = [
        Forecast(
            name,
            _AS_GIVEN,
            roc_auc(own["label"], own["probability"]),
            own["probability"],
            own["signal"],
            Exits(*(own.get(column) for column in _EXIT_COLUMNS)),
        )
        for name, own in taken.items()
    ]
    is_buy = next(iter(taken.values()))["label"]
    return score_forecasts(crypto, fold, is_buy, forecasts, calibration=_AS_GIVEN, trading=trading)


def _check_paired(taken: dict[str, dict[str, NDArray]], where: str) -> None:
    for name, own in taken.items():
        if "timestamp" in own and (repeats := own["timestamp"][1:] == own["timestamp"][:-1]).any():
            raise InputError(
                f"{where}: '{name}' has {repeats.sum()} duplicate rows, the first at timestamp "
                f"{own['timestamp'][1:][repeats][0]}; keep one row per variant and timestamp"
            )
    (first, reference), *others = taken.items()
    for name, own in others:
        pair = f"{where}: '{first}' and '{name}'"
        if len(own["label"]) != len(reference["label"]):
            counts = f"{len(reference['label'])} and {len(own['label'])}"
            raise InputError(f"{pair} have {counts} rows; give every variant the same test rows")
        for column in ("timestamp", "label"):
            if column in own and (differing := np.count_nonzero(own[column] != reference[column])):
                raise InputError(
                    f"{pair} differ in '{column}' on {differing} rows; give every variant the same test rows"
                )
