"""The pipeline's own training code as a scikit-learn classifier."""

from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from cvn_assets.dataset.fold import GAP_WITHOUT_LABEL_END, Fold, Split, first_of_last, moments_of
from cvn_assets.dataset.fold_cryptos import find_cryptos
from cvn_assets.dataset.fold_source import open_source
from cvn_assets.errors import InputError, SettingsError
from cvn_assets.models.estimator_labels import BuyLabels
from cvn_assets.models.learners.booster import LEARNERS
from cvn_assets.models.model_file.provenance import Provenance
from cvn_assets.models.model_file.schema import FeatureSchema, as_rows
from cvn_assets.models.training.boosting import TrainingData
from cvn_assets.models.training.recipe import train_recipe
from cvn_assets.settings.training import Calibration, Loss, Recipe, Trees, Tuning

_RECIPE = Recipe()
_LOSS, _TREES, _CALIBRATION = _RECIPE.loss, _RECIPE.trees, _RECIPE.calibration
_NAME = "FocalClassifier"
_FEWEST_VAL_ROWS = 10


class FocalClassifier(ClassifierMixin, BaseEstimator):
    """Boosted trees under the focal loss, with calibrated probabilities.

    Val rows stop the boosting, and fit the calibrator and θ. They are the `eval_set` of `fit`, or else the
    last rows.

    Args:
        gamma: How much less well-classified rows count, from 0 to 10. With alpha 0.5, 0 gives log loss.
        alpha: The weight of BUY rows, between 0 and 1. The others weigh 1 − alpha.
        calibration: "focal_inverse", "isotonic", "platt" (or "sigmoid"), "temperature_scaling", "beta",
            "hybrid" or "none".
        learner: The library that grows the trees: "xgboost", "lightgbm" or "catboost".
        buy_class: The label that means BUY. It is needed unless the labels say so themselves, as 1 and 0 do,
            or BUY, HOLD and SELL. With three or more classes, it is told from all the rest.
        eps_buy: Smooths the label of a BUY row to 1 − eps_buy, in training only.
        eps_hold: Smooths the label of any other row to eps_hold.
        max_depth: The depth of each tree, from 1 to 16.
        learning_rate: The share of each tree's step that is taken.
        subsample: The share of the rows that each tree sees.
        colsample_bytree: The share of the features that each tree sees.
        min_child_weight: The least sum of Hessians in a leaf. None means 20, or less when the rows are too
            few to fill 16 leaves. CatBoost has no such limit.
        reg_lambda: The L2 penalty on leaf values.
        max_bin: The most bins that a feature is cut into.
        n_estimators: The most trees to grow.
        early_stopping_rounds: Boosting ends when the val loss has not fallen for this many rounds.
        validation_fraction: The share of the rows that is val when there is no `eval_set`.
        gap: The bars before those val rows that are left out, because their labels may reach into val. Set
            it to the labels' horizon. None means 48, or a quarter of the bars before val if that is less.
        trials: How many other tree settings to try. The one with the lowest val loss is kept.
        random_state: The seed of the sampling and of those trials.
        n_jobs: The most threads to use. None means one, and -1 one for each core.

    Attributes:
        classes_: The two labels, sorted, as are the columns of `predict_proba`. Where y has more, one label
            stands for the rest: "NOT_BUY" among words, and 0 among numbers (1, if 0 is BUY).
        buy_class_: The one that means BUY.
        theta_: The probability from which `predict` buys.
        best_iteration_: The number of trees kept.
        learning_curve_: The val loss after each round.
        model_: The `Model` that `save` writes.

    Example:
        >>> from sklearn.datasets import make_classification
        >>> from cvn_assets import FocalClassifier
        >>> X, y = make_classification(2000, weights=[0.8], random_state=0)
        >>> classifier = FocalClassifier(gamma=2, alpha=0.25).fit(X[:1500], y[:1500])
        >>> classifier.predict_proba(X[1500:]).shape
        (500, 2)
    """

    def __init__(
        self,
        gamma: float = _LOSS.gamma,
        alpha: float = _LOSS.alpha,
        calibration: str = _CALIBRATION.method,
        *,
        learner: str = _RECIPE.learner,
        buy_class: Any = None,
        eps_buy: float = _LOSS.eps_buy,
        eps_hold: float = _LOSS.eps_hold,
        max_depth: int = _TREES.max_depth,
        learning_rate: float = _TREES.learning_rate,
        subsample: float = _TREES.subsample,
        colsample_bytree: float = _TREES.colsample_bytree,
        min_child_weight: float | None = None,
        reg_lambda: float = _TREES.reg_lambda,
        max_bin: int = _TREES.max_bin,
        n_estimators: int = _TREES.n_estimators,
        early_stopping_rounds: int = _TREES.early_stopping_rounds,
        validation_fraction: float = 0.2,
        gap: int | None = None,
        trials: int = 0,
        random_state: Any = _TREES.seed,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.calibration = calibration
        self.learner = learner
        self.buy_class = buy_class
        self.eps_buy = eps_buy
        self.eps_hold = eps_hold
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.min_child_weight = min_child_weight
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.n_estimators = n_estimators
        self.early_stopping_rounds = early_stopping_rounds
        self.validation_fraction = validation_fraction
        self.gap = gap
        self.trials = trials
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, eval_set: Any = None) -> Self:
        """Boost on the train rows, then calibrate and choose θ on the val rows.

        Args:
            X: A frame of pandas or Polars, an array or sparse rows, in time order unless its index holds
                times.
            y: Each row's label.
            sample_weight: How many rows each row counts as.
            eval_set: `(X_val, y_val)`, or a list of such pairs of which the last is used, as in XGBoost.
        """
        params = self.get_params()
        loss = Loss.checked({key: params[key] for key in Loss.model_fields}, _NAME)
        calibration = Calibration.checked({"method": self.calibration}, f"{_NAME}: calibration")
        tuning = Tuning.checked({"trials": self.trials}, _NAME)
        learner = Recipe.checked({"learner": self.learner}, _NAME).learner
        rows = self._first_rows(as_rows(X), y, sample_weight)
        train, val = self._hold_out(rows) if eval_set is None else (rows, self._val_rows(eval_set))
        fold = Fold(self._schema.names, train, val, categories=self._schema.categories)
        recipe = Recipe(
            learner=learner,
            loss=loss,
            trees=self._trees(train, learner),
            tuning=tuning,
            calibration=calibration,
        )
        model = train_recipe(
            TrainingData(fold),
            recipe,
            Provenance.of(fold),
            weighted=True,
            threads=effective_n_jobs(self.n_jobs),
        ).model
        model.require_varying()
        self.model_, self.theta_ = model, model.theta
        self.best_iteration_, self.learning_curve_ = model.record.best_iteration, model.record.learning_curve
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The calibrated probability of each of `classes_`."""
        buy = self._buy_probability(X)[:, None]
        return np.where(self.classes_ == self.buy_class_, buy, 1 - buy)

    def predict(self, X: Any) -> NDArray:
        """`buy_class_` where its probability reaches `theta_`, the threshold with the best F1 on val."""
        is_buy = self._buy_probability(X) >= self.theta_
        return self.classes_[(is_buy == (self.classes_[1] == self.buy_class_)).astype(int)]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows that `predict` gets right, as BUY against the rest."""
        is_bought = self.predict(X) == self.buy_class_
        return accuracy_score(self._labels.is_buy(column_or_1d(y)), is_bought, sample_weight=sample_weight)

    def save(self, path: Path | str) -> None:
        """Write a file for `load_model` and `cvn predict`. It replaces no file but an earlier model."""
        check_is_fitted(self, "model_")
        self.model_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _buy_probability(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "model_")
        features = self._features(as_rows(X), self.model_.record.columns)
        return self.model_.probabilities(self.model_.booster.margins(features))

    def _features(self, X: Any, schema: FeatureSchema) -> NDArray[np.float32]:
        if isinstance(X, pd.DataFrame) and self._has_names:
            return schema.matrix(X)
        return validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite=False)

    def _first_rows(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> Split:
        """The rows given to `fit`, which also fix the columns and the classes."""
        self.__dict__.pop("model_", None)
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, y, skip_check_array=True)
            self._schema, self._has_names = FeatureSchema.of_table(X), True
        else:
            validate_data(self, X, y, dtype=np.float32, ensure_all_finite=False)
            self._schema, self._has_names = FeatureSchema.unnamed(self.n_features_in_), False
            if hasattr(self, "feature_names_in_"):
                self._schema = FeatureSchema(names=tuple(self.feature_names_in_), categories={})
        self._labels = BuyLabels.of(column_or_1d(y, warn=True), self.buy_class)
        self.classes_, self.buy_class_ = self._labels.classes, self._labels.buys[0]
        return self._rows(X, y, sample_weight)

    def _val_rows(self, eval_set: Any) -> Split:
        match eval_set:
            case [*_, tuple([X, y])] | [X, y]:
                return self._rows(as_rows(X), y, None)
        raise InputError("eval_set must be (X_val, y_val), or a list of such pairs")

    def _rows(self, X: Any, y: ArrayLike, weight: Any) -> Split:
        features, labels = self._features(X, self._schema), column_or_1d(y)
        if weight is not None:
            weight = column_or_1d(check_array(weight, ensure_2d=False, dtype=np.float64))
        check_consistent_length(features, labels, weight)
        if unknown := set(labels.tolist()) - set(self._labels.seen.tolist()):
            raise InputError(f"eval_set has the label {unknown.pop()!r}, which y lacks")
        index = X.index if isinstance(X, pd.DataFrame) else None
        if index is not None and isinstance(y, pd.Series) and _is_reordered(index, y.index):
            raise InputError("X and y hold the same index in different orders; pass y.loc[X.index]")
        times, crypto = (None, None) if index is None else (_times(index), _crypto(X))
        is_buy = self._labels.is_buy(labels).astype(np.float64)
        return Split(np.asfortranarray(features), is_buy, timestamp=times, weight=weight, crypto=crypto)

    def _hold_out(self, rows: Split) -> tuple[Split, Split]:
        """The last rows: by time where the index holds times, and otherwise by position. Train is purged."""
        if not 0 < self.validation_fraction < 1:
            raise SettingsError(f"{_NAME}: validation_fraction must lie between 0 and 1")
        if not (self.gap is None or (isinstance(self.gap, Integral) and self.gap >= 0)):
            raise SettingsError(f"{_NAME}: gap must be a whole number of bars, 0 or more")
        moments = moments_of(len(rows), rows.timestamp, rows.crypto)
        fraction = max(self.validation_fraction, min(0.5, _FEWEST_VAL_ROWS / len(rows)))
        is_late = moments >= first_of_last(moments, fraction)
        bars = np.unique(moments[~is_late])
        gap = min(GAP_WITHOUT_LABEL_END, len(bars) // 4) if self.gap is None else self.gap
        is_early = np.isin(moments, bars[: max(len(bars) - gap, 0)])
        for part, labels in (("last", rows.label[is_late]), ("first", rows.label[is_early])):
            if len(np.unique(labels)) < 2:
                raise InputError(
                    f"the last rows are held out as val, but the {part} {len(labels):,} lack a class;"
                    " put the rows in time order, change validation_fraction or gap, or pass eval_set"
                )
        return rows.take(is_early), rows.take(is_late)

    def _trees(self, train: Split, learner: str) -> Trees:
        given = {key: value for key, value in self.get_params().items() if key in Trees.model_fields}
        if self.min_child_weight is None:
            starting_hessian = len(train) * train.label.var()
            least = min(_TREES.min_child_weight, starting_hessian / 16)
            given["min_child_weight"] = 0 if "min_child_weight" in LEARNERS[learner].lacks else least
        seed = self.random_state
        given["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        return Trees.checked(given, _NAME)


def _times(index: pd.Index) -> NDArray[np.datetime64] | None:
    """From the index, or from a level of it, as in one of date and symbol."""
    levels = (index.get_level_values(level) for level in range(index.nlevels))
    return next(
        (each.to_numpy("datetime64[ns]") for each in levels if isinstance(each, pd.DatetimeIndex)), None
    )


def _crypto(X: pd.DataFrame) -> NDArray[np.int32] | None:
    with open_source(X) as source:
        return pool.codes if (pool := find_cryptos(source.columns, None)) else None


def _is_reordered(first: pd.Index, second: pd.Index) -> bool:
    """A fresh 0, 1, 2 … says nothing about which row is which."""
    is_fresh = any(index.equals(pd.RangeIndex(len(index))) for index in (first, second))
    return not is_fresh and not first.equals(second) and bool(first.isin(second).all())
