import csv
from pathlib import Path

import pytest

import estimand as es
from estimand.cli import run

# Markup, mathematics, formulas, a terminal's escape code and other scripts
NAMES = ("<b>x", "[/red]", "$a^$", "=1+1", "a\x1b[31mb", "日本語", "Ωμέγα", "</svg><script>")


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def fans(root):
    reading = es.read_groups(root / "examples/fans.csv")
    return es.estimate_groups(reading, es.Quantile(0.1), draws=79)


@pytest.fixture
def command(capsys):
    """Run `estimand estimate`, and return its status, output and errors."""

    def run_command(*arguments):
        status = run(["estimate", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run_command


@pytest.fixture(scope="session")
def awkward_names():
    return NAMES


@pytest.fixture(scope="session")
def awkward_file(tmp_path_factory):
    """The names are both the groups and each group's species."""
    path = tmp_path_factory.mktemp("private folder") / "&amp; names.csv"
    with path.open("w", encoding="utf-8", newline="") as stream:
        rows = [(g, s, 1.7**i + k) for k, g in enumerate(NAMES) for i, s in enumerate(NAMES)]
        csv.writer(stream).writerows([("<u>$lot^$", "species", "conc"), *rows])
    return path


@pytest.fixture(scope="session")
def awkward(awkward_file):
    reading = es.read_groups(awkward_file, by="<u>$lot^$")
    return es.estimate_groups(reading, es.Quantile(0.2), "lognormal", contrast="ratio", draws=39)


@pytest.fixture(scope="session")
def awkward_page(awkward):
    return awkward.to_html()
