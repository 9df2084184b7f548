"""The tests of skill and drift, on invented scores and features."""

import numpy as np
import pytest

from cvn_assets.live.health.drift import CALM_BARS, SHIFTED_BARS, Drift
from cvn_assets.live.health.skill import SPAN_BARS, TrackRecord, Watch
from cvn_assets.metrics.ranking import roc_auc
from tests.live.invented_scores import live, scored

NAMES = ("fast", "daily", "trend")


def record_of(random, skill, rows=1_800, horizon=4):
    return TrackRecord.of([scored(random, rows, skill, horizon) for _ in range(5)], horizon)


def first_loss(record, values):
    watch = Watch(standard=record.standard())
    return next((at for at, one in watch.follow(values, record) if one.is_lost), np.inf)


def test_a_folds_lift_is_its_auc_less_a_half_even_with_ties():
    labels, scores = scored(np.random.default_rng(0), 500, 0.3)

    assert TrackRecord.of([(labels, scores.round())], 4).lift == pytest.approx(
        roc_auc(labels, scores.round()) - 0.5
    )
    assert TrackRecord.of([(np.zeros(500), scores)], 4) is None


@pytest.mark.parametrize(("skill", "horizon"), [(0.2, 4), (0.45, 24)])
def test_false_failures_are_rare_and_a_loss_shows_within_the_stated_bars(skill, horizon):
    random, false, shares = np.random.default_rng(101), 0, []
    for _ in range(60):
        record = record_of(random, skill, horizon=horizon)
        false += first_loss(record, live(random, SPAN_BARS, skill, horizon)) < np.inf
        shares.append(first_loss(record, live(random, 15_000, 0, horizon)) / record.standard().bars_to_notice)

    assert false <= 2
    assert np.median(shares) > 0.2 and np.quantile(shares, 0.95) < 1


def test_the_evidence_is_the_same_however_the_labels_are_cut():
    random = np.random.default_rng(102)
    record, values = record_of(random, 0.3), np.append(live(random, 4_000, 0), live(random, 300, 0.3))
    watch = start = Watch(standard=record.standard())

    for week in np.array_split(values, 70):
        *_, (_, watch) = watch.follow(week, record)

    *_, (_, whole) = start.follow(values, record)
    assert watch.is_lost and whole.is_lost and watch.labels == whole.labels
    assert watch.evidence == pytest.approx(whole.evidence) and whole.evidence > 0


def test_skill_that_a_small_study_cannot_show_is_watched_once_live_labels_show_it():
    random = np.random.default_rng(103)
    record = TrackRecord(labels=600, lift=0.04, variance=0.9, luck=0.01)
    assert record.standard() is None

    assert (
        10_000 < first_loss(record, np.append(live(random, 10_000, 0.25), live(random, 25_000, 0))) < np.inf
    )
    assert first_loss(record, live(random, SPAN_BARS, 0)) == np.inf


def test_labels_that_passed_without_a_standard_do_not_count_towards_ok():
    standard = record_of(np.random.default_rng(105), 0.3).standard()

    assert [Watch(standard=one, labels=6_000).held_to(standard).labels for one in (None, standard)] == [
        0,
        6_000,
    ]


def features():
    random, bars = np.random.default_rng(104), 96 * 80
    columns = random.standard_normal(bars), random.standard_normal(80).repeat(96), np.arange(bars)
    return np.array(columns, np.float32).T


def failures(rows, refit=5_000):
    return Drift.of(rows[2_000:refit], rows[:refit]).failures(rows, NAMES, refit)


def test_slow_and_trending_features_are_no_drift():
    assert failures(features()) == []


@pytest.mark.parametrize(
    ("column", "fault", "within", "words"),
    [
        (0, lambda values: 0, 48, "'fast' was unchanged for 48 bars"),
        (0, lambda values: values + 100, SHIFTED_BARS, "'fast' was above its usual range"),
        (0, lambda values: np.where(np.arange(len(values)) % 20, np.nan, values), 480, "'fast' was empty in"),
        (1, lambda values: values + 100, SHIFTED_BARS, "'daily' was above its usual range"),
        (1, lambda values: np.nan, 4 * 96, "'daily' was empty for 384 bars"),
    ],
)
def test_a_broken_feature_fails_once_and_is_named(column, fault, within, words):
    rows = features()
    rows[6_000:7_000, column] = fault(rows[6_000:7_000, column])

    ((stretch, reason),) = failures(rows)

    assert 6_000 < stretch.start < 6_000 + within and stretch.stop >= 6_999 + CALM_BARS
    assert words in reason


def test_a_feature_that_seldom_changes_or_never_did_in_training_is_not_stuck():
    rows = features()
    rows[:, 1] = np.digitize(np.arange(len(rows)), [*range(100, 1_900, 300), 2_100])
    rows[1_500:, 0] = 0

    assert failures(rows) == []


def test_a_refit_cures_a_shift_and_not_a_dead_series():
    shifted, dead = features(), features()
    shifted[5_500:, 0] += 100
    dead[5_500:, 0] = np.nan

    assert failures(shifted) and not failures(shifted, refit=6_500)
    assert failures(dead, refit=6_500)[0][0].start == 6_500
