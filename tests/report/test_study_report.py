import re
import shutil
from dataclasses import replace
from hashlib import sha256
from html import escape, unescape

import numpy as np
import pandas as pd
import pytest

from cvn_assets import compare
from cvn_assets.evaluation.outcome import MissingCell, evaluate_study
from cvn_assets.evaluation.results import Delta
from cvn_assets.forensics.checks import CHECKS
from cvn_assets.forensics.results import Finding, ForensicResult, InvariantVerdict
from cvn_assets.pipeline.adopting import adopt
from cvn_assets.pipeline.pruning import prune_home
from cvn_assets.pipeline.publishing import publish_study
from cvn_assets.report.sections.breakdown import by_crypto, by_fold
from cvn_assets.report.sections.equity import drawdown, equity_section, holding_curve
from cvn_assets.report.sections.importance import mean_shares
from cvn_assets.report.sections.leaderboard import delta_axes
from cvn_assets.report.study import render_report
from cvn_assets.report.study_inputs import Measured, ReportContext, ReportedCell
from cvn_assets.settings.file import load_settings
from cvn_assets.settings.limits import METRICS
from cvn_assets.settings.study import Settings
from cvn_assets.settings.training import CALIBRATIONS
from cvn_assets.store.history import manifests
from cvn_assets.store.opening import open_home
from cvn_assets.store.stored_settings import as_toml
from tests.evaluation.studies import ONE_VARIANT, OTHER_VARIANTS_OFF, SMALL, Market, scored_cells
from tests.market import made_up_candles

AWKWARD = "=<script>alert(1)</script>\"'|../{{7*7}}"
CONTEXT = ReportContext("some candles", False, "cvn run --home study", "f1n6e7", {"xgboost": "3.2"})
METHODS = dict.fromkeys(CALIBRATIONS, lambda probability: probability)
NEXT_STEP = "Mend it."
BARS = pd.date_range("2024-01-01", periods=SMALL.folds * SMALL.rows, freq="15min", tz="UTC")


def verdict(severity=None, text="", code="leak", columns=()):
    finding = severity and Finding(
        code=code, severity=severity, message=f"{text} {NEXT_STEP}", next_step=NEXT_STEP, columns=columns
    )
    is_blocked = severity == "ERROR"
    result = ForensicResult(
        check_label="F4_feature_label_correlation",
        status="FAIL" if is_blocked else "PASS",
        findings=[finding] if finding else [],
    )
    return InvariantVerdict(
        status="DIVERGENCE_LOCATED" if is_blocked else "NO_DIVERGENCE",
        first_divergence="F4" if is_blocked else None,
        implicated_hypothesis=["H5"] * is_blocked,
        results=[result],
        notes=text,
    )


def reported(outcome, cleared=None):
    return [ReportedCell(cell.crypto, cell.fold, {"": cleared or verdict()}) for cell in outcome.cells]


def dated(outcome):
    tests = [[BARS[start].isoformat(), BARS[start + 599].isoformat()] for start in (0, 600, 1200)]
    return [replace(cell, dates={"test": tests[cell.fold]}) for cell in reported(outcome)]


def page_of(outcome, cells=None, context=CONTEXT, settings=ONE_VARIANT, **measured):
    cells = reported(outcome) if cells is None else cells
    return render_report(outcome, cells, context, Measured(**measured), as_toml(settings))


def report(cells, blocked=(), cleared=None, settings=ONE_VARIANT, **others):
    missing = [MissingCell(one.crypto, one.fold, one.problem) for one in blocked]
    outcome = evaluate_study(cells, missing, settings)
    return page_of(outcome, [*reported(outcome, cleared), *blocked], settings=settings, **others)


def words(page, section=None):
    """Of one section, or of all that stands above the first."""
    part = page.partition(f'<h2 id="{section}">')[2] if section else page.partition("<main>")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", part.partition("<h2")[0])).split())


def on_paper(page):
    return re.sub(r'<details class="appendix">.*?</details>', "", page, flags=re.DOTALL)


@pytest.fixture(scope="module")
def cells():
    return scored_cells(SMALL.predictions(0, standard=0.6), METHODS)


@pytest.fixture(scope="module")
def outcome():
    return compare(SMALL.predictions(0, worse=0.0, better=0.6, same=0.15), cost_bps=1)


def test_the_decision_comes_first_and_then_its_evidence(cells):
    page = report(cells)
    assert re.findall(r"<h1>(.*?)</h1>", page) == ["Adopt standard"]
    sections = re.findall(r'<h2 id="(\w+)"', page.partition("</h1>")[2])
    assert sections == re.findall(r'<a href="#(\w+)"', page)
    assert (sections[0], sections[-1]) == ("leaderboard", "reproduce")
    assert all(text in page for text in ("cvn lock", "cvn run --home study", "f1n6e7", "xgboost 3.2"))
    assert re.search(r"Written on 20\d\d-\d\d-\d\d", words(page))
    assert not re.search(r"\bnan\b|\bNone\b|Synthetic", page)
    assert not re.search(r'(src|href)="(?!#|data:)|url\(|<script', page)


def test_the_leaderboard_ranks_the_variants_and_gives_all_four_intervals(outcome):
    context = replace(CONTEXT, differences={"better": {"learner": "lightgbm", "weights.half_life": None}})
    board = words(page_of(outcome.model_copy(update={"tries": 12}), context=context), "leaderboard")

    assert re.findall(r"\d\. (\w+) [A-Z]{4}", board) == ["better", "same", "worse"]
    assert f'1. better {outcome.decision} learner = "lightgbm" weights.half_life = false' in board
    assert "12 variants have been tried" in board
    for variant in outcome.variants:
        for metric, delta in variant.deltas.items():
            measure = outcome.measure(metric)
            assert f"{measure.number(delta.value)} {measure.span(delta.ci95)}".replace("-", "−") in board


def test_a_lower_log_loss_is_drawn_left_of_zero_and_coloured_as_better():
    found = compare(SMALL.predictions(0, better=0.6), limits={"metric": "log_loss"})
    value = found.best.deltas["log_loss"].value

    assert value < 0
    assert delta_axes(found)["log_loss"].share(value) < 0.5
    assert re.findall(r'class="delta (\w+) decides" data-title="([^"]+)', page := page_of(found)) == [
        ("better", "Δ log loss")
    ]
    assert 'class="worse">−0.0' not in page


def test_models_that_both_stand_aside_get_no_interval_and_a_variant_called_none_is_no_headline_of_nothing():
    page = page_of(compare(SMALL.predictions(0, other=0.01).assign(trade=0), "other"))
    assert "no trades both stand aside" in words(page, "leaderboard")
    assert "+0.0 to +0.0" not in page
    assert "the variant 'none'" in unescape(re.findall(r"<h1>(.*?)</h1>", page)[0]).lower()


def test_curves_end_in_the_order_of_the_leaderboard(outcome):
    names = [one.name for one in equity_section(outcome, None, {"none": "red"}).models]
    assert names == ["none", "better", "same", "worse"]
    backwards = outcome.model_copy(update={"variants": outcome.variants[::-1]})
    assert [one.name for one in equity_section(backwards, None, {"none": "red"}).models] == names


def test_an_outlier_runs_off_the_scale_and_squeezes_no_interval(outcome):
    far = dict.fromkeys(METRICS, Delta(value=-50, ci95=(-60, -40)))
    outlier = outcome.best.model_copy(update={"deltas": far})
    same = outcome.variant("same")
    stretched = outcome.model_copy(update={"variants": [same, outlier]})

    assert np.ptp(delta_axes(stretched)["auc"].share(same.deltas["auc"].ci95)) > 0.09
    assert page_of(stretched).count('<svg class="off"') == len(METRICS)


def test_results_by_crypto_and_by_fold_are_the_means_of_their_cells(outcome):
    lifts = pd.DataFrame([{**dict(cell), **cell.delta_f1} for cell in outcome.cells])
    for breakdown, key in ((by_crypto(outcome), "crypto"), (by_fold(outcome), "fold")):
        (table,) = breakdown.deltas["f1"]
        assert {row.name: row.values for row in table.rows} == {
            name: pytest.approx(lifts.groupby(key)[name].mean().tolist())
            for name in ("better", "same", "worse")
        }
        assert np.mean([row.values[1] for row in breakdown.baseline]) == pytest.approx(outcome.baseline.auc)


def test_the_calendar_gives_dates_and_says_which_cryptos_are_in_which_folds(outcome):
    cells = [cell for cell in dated(outcome) if (cell.crypto, cell.fold) != ("COIN2", 0)]
    page = page_of(outcome, [*cells, ReportedCell("COIN0", 3, {}, "failed")], timeframes=["15m"])

    calendar = words(page, "calendar")
    assert "3 cryptos in 4 folds, on 15m bars" in words(page)
    assert "fold 0 2 cryptos test 2024-01-01 to 2024-01-07" in calendar
    assert "fold 3 1 crypto None of its cells was scored" in calendar
    assert calendar.endswith("In folds 0–3: COIN0 In folds 0–2: COIN1 In folds 1–2: COIN2")
    assert "Its rows have no dates" in words(page_of(outcome), "calendar")


def test_holding_has_the_stake_the_cost_and_the_cells_of_the_models(outcome):
    rising = pd.Series(np.linspace(100, 200, len(BARS)), BARS)
    closes = {"COIN0": rising, "COIN1": rising * 0 + 7, "COIN2": rising}
    kept = [cell for cell in outcome.cells if (cell.crypto, cell.fold) != ("COIN2", 1)]

    curve = holding_curve(outcome.model_copy(update={"cells": kept}), dated(outcome), closes.get)

    around_the_gap = rising.iloc[599] / 100 - 1 + 200 / rising.iloc[1200] - 1
    assert curve[0] == pytest.approx(-0.0002)
    assert curve[-1] == pytest.approx((1 + 0 + around_the_gap - 4 * 0.0002) / 3)
    assert "this study has no candles" in words(page_of(outcome), "money")
    assert "holding +6,665 −2" in words(page_of(outcome, dated(outcome), closes_of=closes.get), "money")


def test_a_drawdown_is_the_fall_from_the_highest_point_or_from_the_start():
    assert drawdown(np.array([-1.0, 2, 1, 3, -1])).tolist() == [-1, 0, -1, 0, -4]


def test_the_costs_of_buying_on_every_bar_flatten_no_other_curve(outcome):
    ruin = np.linspace(0, -500, len(outcome.equity.steps)).tolist()
    ruined = outcome.model_copy(update={"equity": outcome.equity.model_copy(update={"always_buy": ruin})})

    section = equity_section(ruined, None, {"better": "blue"})

    assert np.ptp(section.equity.y.share(section.equity.lines[-1].y)) > 0.5
    assert re.search("runs off the scale.*buying on every bar −5,000,000", words(page_of(ruined), "money"))
    assert not equity_section(outcome, None, {"better": "blue"}).always_buy_leaves


def test_importance_is_the_mean_share_over_the_cells_that_split(outcome):
    shares = mean_shares(
        [{"none": {"a": 0.25, "b": 0.75}, "same": {"a": 0}}, {"none": {"b": 1}}, {"none": {"a": 0, "b": 0}}]
    )
    assert shares == {"none": {"b": 0.875, "a": 0.125}}
    assert "b 87.5% a 12.5%" in words(page_of(outcome, importance=shares), "features")


def test_the_baseline_alone_has_scores_and_no_ranking(cells):
    alone = Settings(variants={**OTHER_VARIANTS_OFF, "standard": {"enabled": False}})
    page = report(cells, settings=alone)
    assert "<h1>The baseline alone</h1>" in page
    assert "no variant to set against the baseline" in words(page, "leaderboard")
    assert "COIN2 0." in words(page, "crypto")


def test_a_cell_whose_probes_mostly_could_not_run_is_not_called_clean(cells):
    result = ForensicResult(check_label=CHECKS[3].label, status="PASS", partial=True)
    page = report(cells, cleared=verdict().model_copy(update={"results": [result]}))
    assert "partly checked: 9" in words(page, "forensics")
    assert "✓" not in words(page, "forensics")


def test_the_findings_of_every_set_of_rows_are_shown(outcome):
    suspicion = verdict("WARN", "It peeks.", "look_ahead_suspected", ["btc_4h"])
    cell = ReportedCell("COIN0", 0, {"": verdict("WARN", "It drifts."), "the rows of wide": suspicion})
    forensics = words(page_of(outcome, [cell]), "forensics")
    assert re.search("LEAK SUSPECTED.*In the rows of wide: It peeks.*btc_4h.*WARN.*It drifts", forensics)
    both = replace(cell, verdicts={"": suspicion, "the rows of wide": suspicion})
    assert "first rows and in the rows of wide" in words(on_paper(page_of(outcome, [both])), "forensics")


def test_the_synthetic_market_is_labelled_before_the_decision(cells):
    page = report(cells, context=replace(CONTEXT, synthetic=True))
    assert page.index("Synthetic market") < page.index("<h1>")


@pytest.mark.parametrize("kept", [0, 1, 9])
def test_blocked_and_failed_cells_are_named_above_the_comparison(cells, kept):
    blocked = ReportedCell("BAD", 1, {"": verdict("ERROR", "'future' leaks")}, "blocked by forensics")
    page = report(cells[:kept], [blocked, ReportedCell("BAD", 2, {}, "failed: disk full")])
    assert "This study cannot decide" in words(page)
    assert "BAD fold 1: blocked by forensics" in words(page)
    assert "BAD fold 2: failed: disk full" in words(page)
    assert re.search("ERROR F4 leak in 1 cell BAD fold 1: 'future'.*BAD 1 ✗ 2 –", words(page, "forensics"))
    assert ('id="leaderboard"' in page) == bool(kept)


@pytest.mark.parametrize("column", ["timestamp", "trade_return"])
def test_what_was_not_checked_says_so(column):
    page = report(scored_cells(SMALL.predictions(0, standard=0.6), without=[column]))
    assert "standard is not proven" in page
    assert f"n/a there is no {column} column" in words(page, "leaderboard")
    assert "Equity" not in page
    assert ('class="delta better' in page) == (column != "timestamp")


def test_a_study_too_small_to_test_claims_nothing_about_chance(cells):
    page = report(cells[:2])
    assert "no interval too few cells" in words(page, "leaderboard")
    assert not re.search('class="delta (better|worse)', page)


def test_a_lift_is_not_put_down_to_the_loss_when_the_trees_differ_too(cells):
    deeper = Settings(variants={**OTHER_VARIANTS_OFF, "standard": {"trees": {"max_depth": 8}}})
    assert "not that of the loss alone" in words(report(cells, settings=deeper))
    assert "loss alone" not in report(cells)


def test_130_cryptos_are_all_named_and_their_like_findings_are_said_once():
    names = Settings().variant_names[1:]
    table = Market(cryptos=1, rows=200).predictions(0, **dict.fromkeys(names, 0.3))
    cells = [replace(cell, crypto=f"C{n}") for cell in scored_cells(table) for n in range(130)]
    long = "is far too high, " * 50
    cells, blocked = cells[:-40], cells[-40:]
    statuses = [
        ReportedCell(one.crypto, one.fold, {"": verdict("WARN", f"{at} {long[:200]}")})
        for at, one in enumerate(cells)
    ]
    statuses += [
        ReportedCell(one.crypto, one.fold, {"": verdict("ERROR", f"{at} {long}")}, f"AUC 0.9{at} is a leak")
        for at, one in enumerate(blocked)
    ]
    missing = [MissingCell(one.crypto, one.fold, one.problem) for one in statuses if one.problem]

    page = page_of(evaluate_study(cells, missing, Settings()), statuses)

    top, forensics = words(on_paper(page)), words(on_paper(page), "forensics")
    # Once as the summary's commonest cause, and once for the group of missing cells.
    assert (top.count("is a leak"), forensics.count(f"Next step. {NEXT_STEP}")) == (2, 2)
    assert {cell.crypto for cell in blocked} == set(re.findall(r"C\d+", top))
    assert long.strip() in forensics
    assert len(set(re.findall(r"C\d+", words(page, "crypto")))) == 130
    assert not re.search(r"and \d+ more", page)
    assert len(page.encode()) < 500_000


def test_a_colleague_gets_the_same_study_from_the_page_and_the_data_files(tmp_path):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    (mine / "prices").mkdir(parents=True)
    made_up_candles(bars=3000).to_csv(mine / "prices" / "BTC.csv")
    (mine / "own.py").write_text(
        "def make(candles):\n    return candles[['close']].pct_change(3).add_suffix('_3')"
    )
    off = "\n".join(f"{name}.enabled = false" for name in Settings().variant_names[1:])
    (mine / "cvn.toml").write_text(
        'data.candles = "prices"\nfeatures.extra = "own.py:make"\nwalk_forward.folds = 1\n'
        f"trees.n_estimators = 5\n[variants]\n{off}\nwide.label.take_profit_atr = 3"
    )
    page = finish(mine)

    shutil.copytree(mine / "prices", theirs / "candles")
    (theirs / "features").mkdir()
    shutil.copy(mine / "own.py", theirs / "features")
    shown = dict(re.findall(r'<pre id="(\w+)">(.*?)</pre>', unescape(page), re.DOTALL))
    (theirs / "cvn.toml").write_text(shown["settings"])

    digest, name = shown["checksums"].split()
    assert sha256((theirs / name).read_bytes()).hexdigest() == digest
    assert "features/own.py" in words(page, "reproduce")
    assert str(mine) not in shown["settings"]
    assert load_settings(theirs / "cvn.toml").features.extra.startswith(str(theirs))
    again = finish(theirs)
    for section in ("leaderboard", "money", "calendar", "features"):
        assert words(again, section) == words(page, section)
    assert "on 15m bars" in words(page)
    assert words(page, "leaderboard").count("n/a") == 3
    assert re.findall(r'decides" data-title="([^"]+)', page) == ["Δ net return, bps a day"]
    assert re.search(r"holding [+−]\d", words(page, "money"))
    assert re.search(r"train 20\S+ to \S+ val 20.* test 20", words(page, "calendar"))


def finish(folder):
    study = adopt(open_home(folder / ".cvn"), folder / "cvn.toml", None, None)
    for stage in (*study.stages_in("cell"), *study.roll_up):
        for partition in study.partitions(stage.scope):
            study.make(stage.name, partition)
    publish_study(study)
    return (folder / ".cvn" / "report.html").read_text()


def test_the_report_says_what_changed_and_is_not_written_again(finished):
    home, first = open_home(finished.home), finish(finished.folder)
    assert "no earlier study" in words(first, "changes")
    finished.configure("gate.min_delta_f1 = 0.5")

    second = finish(finished.folder)

    assert "gate.min_delta_f1: 0.005 → 0.5" in words(second, "changes")
    assert next(old for at, (_, old) in enumerate(manifests(home)) if at).summary in words(second, "changes")
    entered = list(manifests(home))
    assert (finish(finished.folder), list(manifests(home))) == (second, entered)

    finished.configure()
    back = finish(finished.folder)
    assert "gate.min_delta_f1: 0.5 → 0.005" in words(back, "changes")
    prune_home(home, 1, dry_run=False)
    entered = list(manifests(home))
    assert (finish(finished.folder), list(manifests(home))) == (back, entered)


@pytest.fixture(scope="module")
def awkward_page():
    """Of many variants, with long names."""
    names = [f"a_long_name_for_a_variant_{n}" for n in range(11)]
    table = Market(cryptos=7, folds=3, rows=300).predictions(0, **dict.fromkeys(names, 0.4))
    table["crypto"] = AWKWARD + table["crypto"].astype(str)
    settings = Settings(
        variants={name: {"enabled": False} for name in Settings().variant_names[1:]}
        | {name: {"trees": {"seed": n + 1}} for n, name in enumerate(names)}
    )
    blocked = ReportedCell(
        AWKWARD, 1, {AWKWARD: verdict("ERROR", AWKWARD, columns=[AWKWARD])}, AWKWARD, [AWKWARD]
    )
    texts = {AWKWARD: AWKWARD}
    context = ReportContext(
        AWKWARD, False, AWKWARD, AWKWARD, texts, [AWKWARD], AWKWARD, dict.fromkeys(names, texts), texts
    )
    importance = {name: {AWKWARD: 1.0} for name in ("none", *names)}
    cleared = verdict("WARN", AWKWARD, columns=[AWKWARD])
    return report(
        scored_cells(table, METHODS), [blocked], cleared, settings, context=context, importance=importance
    )


def test_users_text_stays_text(awkward_page):
    assert "<script" not in awkward_page
    assert escape("<script>alert(1)</script>") + "&#34;&#39;|../{{7*7}}" in awkward_page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_the_page_fits_a_phone_and_paper_and_loads_nothing(awkward_page):
    from playwright.sync_api import sync_playwright

    off = ("gpu", "quic", "background-networking", "component-update", "sync")
    arguments = ["--no-first-run", *(f"--disable-{feature}" for feature in off)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        page, events = browser.new_page(), []
        for event in ("request", "console", "pageerror"):
            page.on(event, lambda happened: events.append(happened))
        page.set_content(awkward_page.replace("<details", "<details open"))
        assert AWKWARD in page.inner_text(".grid")
        for media, width in (("screen", 375), ("print", 700)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.locator("polyline").last.bounding_box()["width"] > 100
        assert page.locator(".finding").last.is_visible()
        legend = page.locator(".legend i").first
        assert legend.evaluate("mark => getComputedStyle(mark).printColorAdjust") == "exact"
        assert events == []
