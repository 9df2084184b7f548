from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvn_assets.dataset.fold import Fold, Split
from cvn_assets.dataset.pooling import pool_folds
from cvn_assets.errors import InputError

HOUR, HORIZON = np.timedelta64(1, "h"), 4


def fold_at(val, test, names=("a", "b"), has_label_end=True):
    """Hourly rows from 0 to 400, in which the feature `a` is the hour and `b` its negative."""

    def split(start, end):
        hours = np.arange(start, end - HORIZON)
        times = np.datetime64("2024-01-01", "ns") + hours * HOUR
        features = np.array([hours if name == "a" else -hours for name in names], np.float32).T
        ends = times + HORIZON * HOUR if has_label_end else None
        return Split(features, hours % 2.0, times, label_end=ends)

    return Fold(names, split(0, val), split(val, test), split(test, 400))


@given(
    st.lists(st.tuples(st.integers(100, 150), st.integers(200, 300)), min_size=2, max_size=4), st.booleans()
)
def test_no_label_of_a_pool_reaches_any_cryptos_later_split(cuts, has_label_end):
    folds = {f"C{n}": fold_at(*cut, has_label_end=has_label_end) for n, cut in enumerate(cuts)}

    pool = pool_folds(folds)

    first_val, first_test = map(min, zip(*cuts, strict=True))
    for crypto in range(len(cuts)):
        assert pool.train.features[pool.train.crypto == crypto, 0].max() + HORIZON == first_val - 1
        assert pool.val.features[pool.val.crypto == crypto, 0].max() + HORIZON == first_test - 1
    assert len(pool.test) == sum(len(fold.test) for fold in folds.values())
    assert bool(pool.notes) == (len(set(cuts)) > 1)


def test_columns_and_text_levels_are_matched_by_name():
    def with_text(fold, levels):
        for split in fold.splits.values():
            split.features[:, fold.feature_names.index("b")] = 0
        return replace(fold, categories={"b": levels})

    one, other = with_text(fold_at(100, 200), ("up",)), with_text(fold_at(100, 200, ("b", "a")), ("down",))

    pool = pool_folds({"X": one, "Y": other})

    assert (pool.cryptos, pool.categories) == (("X", "Y"), {"b": ("down", "up")})
    assert pool.train.features[:, 0].tolist() == 2 * list(range(96))
    assert pool.train.features[:, 1].tolist() == [1] * 96 + [0] * 96


def test_folds_that_cannot_be_pooled_are_refused_with_the_cause():
    usual = fold_at(100, 200)
    undated = replace(usual, train=replace(usual.train, timestamp=None))

    for other, cause in [
        (undated, "Y have no times"),
        (fold_at(100, 200, ("a", "c")), "feature 'b' differs"),
    ]:
        with pytest.raises(InputError, match=cause):
            pool_folds({"X": usual, "Y": other})
