"""`compare`: the gate, for anyone's predictions."""

from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Integral

import pandas as pd

from cvn_assets.dataset.fold import ClassName
from cvn_assets.dataset.fold_source import as_pandas
from cvn_assets.errors import InputError
from cvn_assets.evaluation.cell import CellScores, MissingCell
from cvn_assets.evaluation.outcome import decide
from cvn_assets.evaluation.predictions import EXIT_COLUMNS, SOURCE, CellKey, Columns, Predictions, fold_name
from cvn_assets.evaluation.predictions_file import NO_ROWS, StudyTerms
from cvn_assets.evaluation.results import Outcome
from cvn_assets.evaluation.scores import Forecast, score_forecasts
from cvn_assets.metrics.trades import Exits
from cvn_assets.settings.limits import GateLimits, Metric, Trading

MAX_TRIES = 1_000_000
_AS_GIVEN = "as given"


def compare(
    predictions: pd.DataFrame,
    baseline: str | None = None,
    *,
    metric: Metric | None = None,
    tries: int | None = None,
    other_label: Iterable[str] | None = None,
    cost_bps: float | None = None,
    limits: GateLimits | Mapping[str, float] | None = None,
    cells: Iterable[tuple[str, int | str]] | None = None,
    buy_class: ClassName | None = None,
) -> Outcome:
    """Judge each variant against `baseline`, on the same test rows.

    Args:
        predictions: One row per crypto, fold, variant and timestamp, in any order, with the columns
            `crypto, fold, variant, timestamp, label, probability, signal, trade_return, label_end`.
            `trade_return` is gross, and a fraction: 0.01 is 1%.
            Without `timestamp`, `trade_return` or `label_end`, the criteria that need them are not
            checked and nothing is locked. Money is judged on the rows where the optional column `trade`
            is 1, and without that column on `signal`.
        baseline: The variant to beat: by default `none`.
        metric: What decides: `f1` (the default), `auc`, `log_loss` or `net_return`.
        tries: How many variants you have judged against this baseline on these rows, counting those in the
            table and those that you dropped. By default, those in the table.
        other_label: The variants that have a label of their own. They are judged on `net_return`.
        cost_bps: The cost of each side of a trade: by default 15.
        limits: Changes to the gate's limits, such as `{"min_delta_f1": 0.01}`.
        cells: The (crypto, fold) pairs that the study should have. By default every crypto is expected
            in every fold. A cell that is absent, or lacks a variant, makes the decision INCONCLUSIVE.
        buy_class: The label's class that means BUY, where the classes do not say so themselves. A `signal`
            of 1 and 0 still buys at 1.

    A study's own `predictions` carry all these, and its suspected columns, in `attrs`, and those are then
    the defaults. A variant that you add to them is one more try.

    Returns:
        The decision, with each variant's verdict, scores and profit.

    Raises:
        InputError: A value is unusable, a row is repeated or no test row, or a cell's variants differ in
            their rows.

    Example:
        >>> outcome = compare(pd.read_parquet(".cvn/cells/predictions.parquet"), baseline="standard")
        >>> print(outcome.decision, outcome.profitable)
    """
    predictions = as_pandas(predictions)
    table, terms = Predictions.read(predictions, buy_class), StudyTerms.of(predictions)
    trading = Trading.checked({"cost_bps": terms.cost_bps if cost_bps is None else cost_bps}, "compare")
    changes = (
        limits.model_dump(include=set(GateLimits.model_fields)) if isinstance(limits, GateLimits) else limits
    )
    limits = GateLimits.checked({**terms.limits.model_dump(), **(changes or {})}, "limits")
    if metric is not None:
        limits = GateLimits.checked({**limits.model_dump(), "metric": metric}, "compare")
    baseline = _known_variant(terms.baseline if baseline is None else baseline, table, "baseline")
    variants = [name for name in table.variants if name != baseline]
    if not variants and not terms.model_fields_set:
        raise InputError(f"{SOURCE}: there is no variant to compare with the baseline '{baseline}'")
    if other_label is None:
        apart = set(terms.other_label)
    else:
        named = (
            other_label
            if isinstance(other_label, Iterable) and not isinstance(other_label, str)
            else [other_label]
        )
        apart = {_known_variant(name, table, "other_label") for name in named}
    if tries is not None and not (isinstance(tries, Integral) and len(variants) <= tries <= MAX_TRIES):
        raise InputError(
            f"tries= is {tries!r}; give a whole number from {len(variants)}, which counts the variants in "
            f"the table, to {MAX_TRIES:,}"
        )

    expected = _expected_cells(table, cells, terms)
    why = terms.why_missing
    missing = [MissingCell(*key, why.get(key, NO_ROWS)) for key in expected - table.rows.keys()]
    intact = {name for name, count in terms.rows.items() if table.count_rows(name) == count}
    scored = (_score(key, cell, trading) for key, cell in table.cells(baseline, apart, intact))
    if tries is None and terms.tries is not None:
        tries = terms.tries + sum(name not in terms.rows for name in table.variants)
    outcome = decide(
        scored,
        missing,
        baseline,
        variants,
        _AS_GIVEN,
        limits,
        trading,
        terms.suspected_columns,
        tries and int(tries),
        terms.wider,
    )
    return outcome.noting(*table.notes)


def _known_variant(name: object, table: Predictions, argument: str) -> str:
    if str(name) not in table.variants:
        names = ", ".join(table.variants[:20])
        raise InputError(f"{SOURCE}: there is no variant '{name}'; pass {argument}= one of {names}")
    return str(name)


def _expected_cells(table: Predictions, cells: Iterable[CellKey] | None, terms: StudyTerms) -> set[CellKey]:
    if cells is None:
        return {*product(table.cryptos, table.folds), *terms.why_missing} - {*terms.holes}
    try:
        expected = {(str(crypto), fold_name(fold)) for crypto, fold in cells}
    except (TypeError, ValueError):
        raise InputError("cells= takes (crypto, fold) pairs, such as [('BTC', 1), ('BTC', 2)]") from None
    for crypto, fold in table.rows:
        if (crypto, fold) not in expected:
            raise InputError(f"{SOURCE}: {crypto} fold {fold} is not in cells=; list it, or drop its rows")
    return expected


def _score(key: CellKey, cell: dict[str, Columns], trading: Trading) -> CellScores:
    forecasts = [
        Forecast(
            variant,
            _AS_GIVEN,
            own.get("raw_margin"),
            own["probability"],
            own["signal"],
            own.get("trade", own["signal"]),
            Exits(*(own.get(column) for column in (*EXIT_COLUMNS, "pooled_crypto"))),
        )
        for variant, own in cell.items()
    ]
    is_buy = next(iter(cell.values()))["label"]
    return score_forecasts(*key, is_buy, forecasts, calibration=_AS_GIVEN, trading=trading)
