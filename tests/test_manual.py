"""The examples in the README and in the library's pages run as they stand."""

import re
import shlex
from pathlib import Path

import pytest

from estimand.cli import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(name, language):
    text = (ROOT / name).read_text(encoding="utf-8")
    return "".join(re.findall(f"```{language}\n(.*?)```", text, re.DOTALL))


@pytest.mark.parametrize(
    "name", ["README.md", "docs/library.md", "docs/families.md", "docs/data-files.md"]
)
def test_python_examples_run(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(blocks(name, "python"), names)
    assert "es" in names


def test_commands_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = blocks("docs/command-line.md", "console").splitlines()
    assert [run(shlex.split(line)[2:]) for line in lines] == [0, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"(?m)^#+ (.*)", (page.parent / target).read_text(encoding="utf-8")
            )
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for line in blocks("README.md", "sh").splitlines() if "pytest" in line]
    assert command in (ROOT / ".ci" / "run").read_text()
