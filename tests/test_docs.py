"""Runs each page's examples in order, in a folder of their own."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from cvn_assets.dataset.fold_file import write_fold
from cvn_assets.settings.base import Section
from cvn_assets.settings.study import Settings
from tests.market import folds_of, made_up_candles
from tests.small_study import CVN

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\n)?```(\w+)\n(.*?)```", re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def examples(page, *languages):
    blocks = BLOCK.findall(page.read_text())
    return [(language, code) for skipped, language, code in blocks if language in languages and not skipped]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if examples(p, "sh", "python")], ids=lambda page: page.stem
)
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_released_pages_examples_still_work(release, tmp_path):
    for page in [release / "README.md", *sorted(release.glob("docs/*.md"))]:
        for _, code in examples(page, "toml"):
            Settings.checked(tomllib.loads(code))
        today = ROOT / page.relative_to(release)
        # A page whose examples are all still there has run them already.
        if not set(examples(page, "sh", "python")) <= set(examples(today, "sh", "python")):
            (tmp_path / page.stem).mkdir()
            run_examples(page, tmp_path / page.stem)


def run_examples(page, tmp_path):
    (tmp_path / "candles").mkdir()
    for coin, name in enumerate(("BTC_USDT", "ETH_USDT")):
        made_up_candles(coin, bars=6000).to_csv(tmp_path / "candles" / f"{name}-15m.csv")
    write_fold(folds_of(made_up_candles())[0], tmp_path / "fold.parquet")
    # One Python process for the page, so that a block can use the names of the one before.
    script = [
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for language, code in examples(page, "sh", "python")
    ]
    environment = os.environ | {"PATH": f"{CVN.parent}{os.pathsep}{os.environ['PATH']}"}

    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr


@each_page
def test_settings_examples_are_valid_and_links_lead_somewhere(page):
    for _, code in examples(page, "toml"):
        Settings.checked(tomllib.loads(code))

    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    text = (ROOT / "docs" / "settings.md").read_text()
    sections = [section for _, section in Settings() if isinstance(section, Section)]

    assert [key for section in sections for key, _ in section if not re.search(rf"\.{key}\b", text)] == []
