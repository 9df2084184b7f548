"""The count of tries, on studies whose cells are captured and then taken as scored."""

from datetime import UTC, datetime
from itertools import count, takewhile

import numpy as np
import pytest

from cvn_assets import compare
from cvn_assets.errors import InputError, StaleError
from cvn_assets.evaluation.tries import WiderSearch
from cvn_assets.pipeline.adopting import decided_study
from cvn_assets.pipeline.capturing import load_table
from cvn_assets.pipeline.deciding import load_outcome
from cvn_assets.pipeline.names import DECISION, FOLD, PREDICTIONS
from cvn_assets.pipeline.pruning import prune_home
from cvn_assets.pipeline.publishing import current_files
from cvn_assets.pipeline.study import Study
from cvn_assets.pipeline.tries import enter_study, judged_cells
from cvn_assets.settings.study import Settings
from cvn_assets.settings.tables import laid_over
from cvn_assets.settings.training import BASELINE, BUILT_IN_VARIANTS
from cvn_assets.store.artefacts import Output
from cvn_assets.store.bucket import Listed
from cvn_assets.store.history import Manifest, add_study, list_studies
from cvn_assets.store.home import Home
from cvn_assets.store.joining import join_bucket
from cvn_assets.store.judged_rows import JudgedRows, are_same_rows
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import StoredSettings

SMALL = {
    "synthetic": {"cryptos": 2, "bars": 3000},
    "walk_forward": {"folds": 2},
    "trees": {"n_estimators": 3},
    "variants": {name: {"enabled": False} for name in BUILT_IN_VARIANTS if name != BASELINE},
}
NUMBERS = count()


def settings_with(variants, **others):
    return Settings.checked(laid_over(SMALL, {**others, "variants": variants}))


def scored(home, variants, **others):
    study = Study(home, settings_with(variants, **others))
    nothing = home.store.put("scores", Output({"scores.bin": b""}))
    for cell in study.source.cells:
        for stage in study.stages_in("cell"):
            if stage.kind == FOLD:
                study.make(stage.name, cell)
            else:
                study.assume(stage.name, cell, nothing)
    return study


def tries(home, variants, **others):
    enter_study(study := scored(home, variants, **others), None)
    return judged_cells(study, None).value.tries


def finish(home, variants):
    """Put it in the history alone, as a release without a ledger did."""
    study = scored(home, variants)
    manifest = Manifest(
        study=str(next(NUMBERS)),
        finished=datetime.now(UTC),
        decision="ABANDON",
        summary="",
        settings=study.settings.model_dump(mode="json"),
        files={path: stored for path, stored in current_files(study).items() if path.startswith("cells")},
    )
    add_study(home, manifest)


@pytest.fixture
def home(tmp_path):
    return open_home(tmp_path / "home")


def test_a_variant_is_its_recipe_and_removed_ones_count(home):
    assert tries(home, {"a": {"gamma": 1}, "b": {"gamma": 2}}) == 2
    assert tries(home, {"renamed": {"gamma": 1}, "twin": {"gamma": 1.0, "alpha": 0.25}}) == 2
    assert tries(home, {"a": {"gamma": 3}}) == 3
    assert tries(home, {"a": {"label": {"horizon_bars": 8}}}) == 4
    assert tries(home, {}) == 4


def test_what_all_variants_share_neither_clears_the_count_nor_adds_to_it_except_a_seed(home):
    one = {"a": {"gamma": 1}}
    tries(home, {**one, "b": {"gamma": 2}})
    assert tries(home, one, trees={"max_depth": 2}, tuning={"trials": 2}) == 2
    assert (
        tries(home, one, calibration={"method": "beta"}, trading={"cost_bps": 1}, gate={"metric": "auc"}) == 2
    )
    assert tries(home, one, trees={"seed": 1}) == 3


def test_each_baseline_has_a_count_of_its_own_under_any_name(home):
    off, deep = {BASELINE: {"enabled": False}}, {"trees": {"max_depth": 6}}
    assert tries(home, {"a": {"gamma": [1, 2, 3]}}) == 3
    assert tries(home, {"deep": deep}, gate={"baseline": "deep"}) == 1
    assert tries(home, {**off, "other": deep, "a": {"gamma": 1}}, gate={"baseline": "other"}) == 2
    assert tries(home, {}) == 3


def wider(home, variants, **others):
    enter_study(study := scored(home, variants, **others), None)
    return judged_cells(study, None).value.wider


def test_every_edit_of_the_baseline_is_one_more_model(home):
    edits = [
        {},
        {"label": {"take_profit_atr": 6, "stop_loss_atr": 0.2, "horizon_bars": 48}},
        {"trees": {"max_depth": 2}},
        {"trees": {"seed": 1}},
        {"calibration": {"method": "beta"}},
    ]
    assert [wider(home, {}, **edit).models for edit in edits] == [0, 1, 2, 3, 4]
    assert wider(home, {}, trading={"cost_bps": 1}) == WiderSearch(models=4)


def test_naming_another_baseline_forgets_no_model_and_counts_none_twice(home):
    variants = {"a": {"gamma": 1}, "b": {"gamma": 2}}
    assert wider(home, variants) == WiderSearch()
    assert wider(home, {"a": {"gamma": 1}}, gate={"baseline": "a"}) == WiderSearch(variants=2, models=1)
    assert wider(home, {}, synthetic={"seed": 1}) == WiderSearch()


def test_an_edit_of_the_baselines_own_function_is_one_more_model(home, tmp_path):
    counts = []
    for bars in (5, 7, 5):
        code = f"def make(candles):\n    return candles['close'].pct_change({bars}).rename('mine')\n"
        (tmp_path / "mine.py").write_text(code)
        counts.append(wider(home, {}, features={"extra": f"{tmp_path / 'mine.py'}:make"}).models)
    assert counts == [0, 1, 1]


def test_only_other_data_starts_afresh(home):
    one = {"a": {"gamma": 1}}
    tries(home, {"b": {"gamma": 2}})
    assert tries(home, one, synthetic={"cryptos": 3}) == 2
    assert tries(home, one, data={"exclude": ["SYNTH_ALDER"]}) == 2
    assert tries(home, one, walk_forward={"folds": 3, "train_share": 0.4}) == 2
    assert tries(home, one, synthetic={"seed": 1}) == 1


def test_rows_are_other_rows_in_another_period_coin_or_timeframe_but_not_after_a_revision():
    random = np.random.default_rng(0)
    times, is_buy = np.arange(8000) * 900, random.random(8000) < 0.15

    def rows(span, crypto="A", labels=is_buy):
        return {crypto: JudgedRows.of([(times[span], labels[span])])}

    first = rows(slice(4000))
    assert are_same_rows(first, rows(slice(1500, 5500)))
    assert are_same_rows(first, rows(slice(4000), labels=is_buy ^ (random.random(8000) < 0.05)))
    assert not are_same_rows(first, rows(slice(3500, 8000)))
    assert not are_same_rows(first, rows(slice(4000), "B"))
    assert not are_same_rows(first, rows(slice(0, 4000, 4)))


def test_a_function_of_features_is_known_by_its_values(home, tmp_path):
    def with_function(name, bars, remark=""):
        code = f"def make(candles):{remark}\n    return candles['close'].pct_change({bars}).rename('mine')\n"
        (tmp_path / name).write_text(code)
        return tries(home, {"a": {"features": {"extra": f"{tmp_path / name}:make"}}})

    assert with_function("first.py", 5) == 1
    assert with_function("moved.py", 5, "  # momentum") == 1
    assert with_function("first.py", 7) == 2


def test_a_study_with_no_scored_cell_counts_nothing(home):
    enter_study(unjudged := Study(home, settings_with({"b": {"gamma": 2}})), None)
    assert judged_cells(unjudged, None).value.tries == 0
    assert tries(home, {"a": {"gamma": 1}}) == 1


@pytest.mark.parametrize("is_pruned", [False, True])
def test_studies_from_before_the_ledger_count_even_once_pruned(home, is_pruned):
    finish(home, {"a": {"gamma": [1, 2]}})
    finish(home, {"a": {"gamma": 3}})
    if is_pruned:
        prune_home(home, 1, dry_run=False)
        assert len(list_studies(home)) == 1
    assert tries(home, {"a": {"gamma": 4}}) == 4


class BucketInMemory:
    def __init__(self):
        self.objects = {}
        self.get = self.objects.get

    def put(self, key, content, **_):
        self.objects[key] = content

    def delete(self, key):
        self.objects.pop(key, None)

    def listing(self, start):
        return {key: Listed(len(one), "") for key, one in self.objects.items() if key.startswith(start)}


def test_a_home_takes_its_tries_and_its_older_studies_into_a_bucket(home, tmp_path):
    tries(home, {"a": {"gamma": 1}})
    finish(older := open_home(tmp_path / "older"), {"a": {"gamma": 2}})
    bucket = BucketInMemory()
    for root in (home.root, older.root, tmp_path / "new"):
        join_bucket(shared := Home(root, bucket))
    assert tries(shared, {"a": {"gamma": 3}}) == 3


def test_a_damaged_entry_is_mended_from_the_history_or_reported(home, caplog):
    finish(home, {"a": {"gamma": 1}})
    tries(home, {"a": {"gamma": 2}})
    entries = list(home.root.glob("store/tries/*/*.json"))
    for path in entries:
        path.write_text("{")
    assert tries(home, {"a": {"gamma": 3}}) == 2
    assert caplog.text.count("study_not_counted") == 1
    entries[0].write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer release"):
        tries(home, {})


def test_a_decision_that_later_tries_have_outdated_is_neither_locked_nor_reused(home):
    def decide(gamma):
        study = Study(home, settings_with({"a": {"gamma": gamma}}, synthetic={"cryptos": 1}))
        StoredSettings(study.settings).write(home)
        for stage in takewhile(lambda stage: stage.name != DECISION, study.stages.values()):
            for partition in study.partitions(stage.scope):
                study.make(stage.name, partition)
        return study, study.make(DECISION).reused

    first, _ = decide(1)
    assert decide(1)[1]
    decide(2)
    StoredSettings(first.settings).write(home)
    with pytest.raises(StaleError):
        decided_study(home.root)
    again, is_reused = decide(1)
    assert not is_reused
    assert [load_outcome(study.require(DECISION)).tries for study in (first, again)] == [1, 2]
    assert compare(load_table(again.require(PREDICTIONS))).tries == 2
    assert decided_study(home.root).require(DECISION) == again.require(DECISION)
