"""The files for an economic model."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import estimand as es
from estimand.cli import run

EXAMPLES = Path(__file__).parents[2] / "examples"
TRIAL = [str(EXAMPLES / "trial.csv"), "--where", "PARAMCD=OS", "--by", "ARM"]
MATCHED = {"background": EXAMPLES / "life-table.csv", "age": "AGE", "sex": "SEX", "unit": "months"}
OPTIONS = [f"--{name}={value}" for name, value in MATCHED.items()]


def control(**options):
    where = {"PARAMCD": "OS", "ARM": "Control"}
    return es.read_sample(EXAMPLES / "trial.csv", where=where, **options)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.lstrip("\ufeff"))))


def test_the_command_writes_cycles_and_independent_draws(command, tmp_path):
    files = tmp_path / "curve.csv", tmp_path / "draws.csv"
    status, printed, errors = command(
        *TRIAL, *OPTIONS, "--restricted-mean=480", "--step=12", "--draws=1000",
        f"--curve={files[0]}", f"--curve-draws={files[1]}",
    )  # fmt: skip
    assert (status, errors) == (0, "")
    cycles, draws = (rows_of(file.read_text(encoding="utf-8")) for file in files)
    drawn = []
    for arm in ("Control", "Treatment"):
        own = np.array([list(row.values())[1:] for row in cycles if row["group"] == arm], float)
        _, time, survival, lower, upper, transition, population = own.T
        assert time.tolist() == list(range(0, 481, 12))
        assert np.cumprod(1 - transition) == approx(survival)
        assert ((lower <= survival) & (survival <= upper) & (upper <= population)).all()
        drawn += [np.array([list(row.values())[2:] for row in draws if row["group"] == arm], float)]
        assert np.median(drawn[-1], axis=0) == approx(survival, abs=1e-3)
        area = re.search(rf"([\d.]+) \({arm}\)", " ".join(printed.split()))[1]
        assert float(area) == approx(12 * (drawn[-1].mean(axis=0)[1:-1].sum() + 0.5), rel=0.002)
        relative = drawn[-1] / population
        assert (np.diff(relative) <= 1e-7).all()
    assert abs(np.corrcoef(drawn[0][:, 2], drawn[1][:, 2])[0, 1]) < 0.12


@pytest.mark.parametrize("strategy", ["flexible", "nonparametric", "average", "select"])
@pytest.mark.parametrize("matched", [{}, MATCHED], ids=["plain", "background"])
def test_a_row_is_the_estimate_at_its_time(strategy, matched):
    sample, options = control(**matched), {"strategy": strategy, "draws": 1000}
    table = es.survival_table(es.estimate(sample, es.RestrictedMean(100), **options), 1)
    alone, row = es.estimate(sample, es.Survival(29), **options), table.rows[29]
    assert row["survival"] == approx(alone.value)
    assert (row["lower"], row["upper"]) == approx((alone.lower, alone.upper), abs=2e-3)
    if strategy == "nonparametric":
        assert rows_of(table.to_csv())[100]["survival"] == ""
        with pytest.raises(es.NoEstimateError, match="no drawn curves"):
            table.draws()
    else:
        assert np.median(table.draws(200)[None][:, 29]) == approx(alone.value, abs=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--curve=c.csv"], "needs --step"),
        (["--step=1"], "go with --curve"),
        (["--curve=c.csv", "--step=0"], "--step must be"),
        (["--curve=c.csv", "--step=1e-6"], "limit of 16,000 cycles"),
        ([f"--curve={MATCHED['background']}", "--step=1"], "it is the input file"),
    ],
)
def test_an_export_that_cannot_be_made_is_refused(command, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    status, _, errors = command(*TRIAL, *OPTIONS, "--quantile=0.5", "--draws=99", *words)
    assert status == 2 and message in errors and not list(tmp_path.iterdir())


def test_the_unbounded_covariance_is_flexsurvs():
    rows = rows_of(es.compare(control(**MATCHED), "gengamma,exponential").to_csv())
    assert [row["transform"] for row in rows] == ["none", "log", "none", "log"]
    estimates = [float(row["unbounded_estimate"]) for row in rows[:3]]
    assert estimates == approx([3.1070533, -0.2362452, 1.0024765], abs=1e-5)
    cov, factor = (
        np.array([[row[f"unbounded_{name}_{j}"] for j in (1, 2, 3)] for row in rows[:3]], float)
        for name in ("cov", "cholesky")
    )
    lower = [0.00840925, -0.0067137, 0.0112948, 0.01748202, -0.02094277, 0.05436428]
    assert cov[np.tril_indices(3)] == approx(lower, rel=1e-3)
    assert factor @ factor.T == approx(cov) and not np.triu(factor, 1).any()


def test_fit_writes_every_group_and_the_report_has_the_criteria(command, tmp_path):
    file, page = tmp_path / "fits.csv", tmp_path / "page.html"
    assert not run(["fit", *TRIAL, "--families=weibull,spline(knots=1)", f"--csv={file}"])
    rows = rows_of(file.read_text(encoding="utf-8"))
    assert [row["group"] for row in rows] == ["Control"] * 5 + ["Treatment"] * 5
    assert float(rows[2]["log_knot"]) == approx(-1.71479842809)
    command(*TRIAL, "--quantile=0.5", "--draws=99", "--no-band", f"--report={page}")
    for criterion in ("aic", "bic"):
        assert f"{float(rows[0][criterion]):.2f}" in page.read_text(encoding="utf-8")
