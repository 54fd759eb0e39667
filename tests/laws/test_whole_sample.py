"""No part of a sample is dropped in silence.

Each function meets a sample with each part. It must agree with an independent answer, or raise an
InputError that names the part. The likelihood is written out again here, in SciPy.
"""

import inspect
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import estimand as es

ROWS = 40
RATES = 5e-5 * np.exp(0.09 * np.arange(131))
LIFE_TABLE = {"age": np.arange(131), "rate": RATES}


def cumulative_mortality(age):
    return np.interp(age, np.arange(RATES.size + 1), np.append(0, RATES.cumsum()))


@dataclass(frozen=True)
class Case:
    """The columns of a sample, and the words by which an error may name its part."""

    words: str
    lower: np.ndarray
    upper: np.ndarray
    counts: np.ndarray
    entry: np.ndarray
    ages: np.ndarray | None = None
    closed: np.ndarray | None = None
    inspections: np.ndarray | None = None
    family: str = "weibull"

    @cached_property
    def sample(self):
        sample = es.Sample.from_intervals(
            self.lower,
            self.upper,
            counts=self.counts,
            entry=self.entry,
            inspections=self.inspections,
            closed_left=self.closed,
        )
        if self.ages is None:
            return sample
        return es.with_background(sample, LIFE_TABLE, age=self.ages, unit="years")

    @property
    def units(self):
        """The row of each unit."""
        return np.repeat(np.arange(self.counts.size), self.counts)

    def at(self, rows):
        """With one unit from each of these rows."""
        names = ("lower", "upper", "entry", "ages", "closed")
        columns = {name: it[rows] for name in names if (it := getattr(self, name)) is not None}
        return replace(self, counts=np.ones(len(rows), int), **columns)

    @property
    def model(self):
        if self.family == "poisson":
            return es.Model(stats.poisson, {"mu": (0, None)})
        return es.Model(stats.weibull_min, {"c": (0, None), "scale": (0, None)})

    def terms(self, theta):
        """The log-likelihood of one unit in each row. A Weibull's scale may differ by row."""
        lower, upper = np.maximum(self.lower, self.entry), self.upper
        if self.family == "poisson":
            law, density = stats.poisson, stats.poisson.pmf(lower.clip(min=0), theta[0])
            arguments = {"mu": theta[0]}
            lower = lower - (self.closed & (upper == np.inf))  # >=k is >k-1
            upper = upper - self.closed  # and <k is <=k-1
        else:
            law, arguments = stats.weibull_min, {"c": theta[0], "scale": theta[1]}
            density = law.pdf(lower, **arguments)
        start, end, seen = (law.sf(x, **arguments) for x in (lower, upper, self.entry))
        if self.ages is not None:
            first, last = (self.ages + x.clip(0, 30) for x in (lower, upper))
            density = density + RATES[first.astype(int)] * start
            end = end * np.exp(cumulative_mortality(first) - cumulative_mortality(last))
        return np.log(np.where(self.lower == self.upper, density, start - end) / seen)

    @cached_property
    def maximum(self):
        start = [3.0] if self.family == "poisson" else [1.5, 4.0]
        return maximise(lambda theta: self.counts @ self.terms(theta), start)

    def sandwich(self, clusters=None):
        return sandwich(lambda theta: self.terms(theta)[self.units], self.maximum, clusters)


def maximise(function, start):
    options = {"xatol": 1e-8, "fatol": 1e-12, "maxfev": 5000}
    return optimize.minimize(lambda x: -function(x), start, method="Nelder-Mead", options=options).x


def slopes(function, theta, step=1e-4):
    """Central differences, with a column for each parameter."""
    steps = step * np.eye(len(theta))
    return np.transpose([function(theta + h) - function(theta - h) for h in steps]) / (2 * step)


def sandwich(terms, theta, clusters=None):
    scores = slopes(terms, theta)
    if clusters is not None:
        scores = np.column_stack([np.bincount(clusters, column) for column in scores.T])
    bread = np.linalg.inv(slopes(lambda at: slopes(terms, at).sum(axis=0), theta))
    return bread @ scores.T @ scores @ bread


def make_cases():
    rng = np.random.default_rng(7)
    x, k = 4 * rng.weibull(1.6, ROWS), rng.poisson(3, ROWS).astype(float)
    counts, ages = rng.integers(1, 4, ROWS), rng.uniform(60, 90, ROWS)
    is_third = np.arange(ROWS) % 3 == 0
    plain = Case("", x, x, np.ones(ROWS, int), np.full(ROWS, -np.inf))
    censored = replace(plain, words="censored")
    mixed = replace(
        plain,
        lower=np.select([x < 1.5, x > 6, is_third], [-np.inf, 6, np.floor(x)], x),
        upper=np.select([x < 1.5, x > 6, is_third], [1.5, np.inf, np.ceil(x)], x),
        entry=np.where(np.arange(ROWS) % 4 == 0, x / 8, -np.inf),
    )
    closed = replace(
        censored,
        family="poisson",
        lower=np.where(k < 3, -np.inf, np.minimum(k, 5)),
        upper=np.where(k >= 5, np.inf, np.maximum(k, 3)),
        closed=(k < 3) | (k >= 5),
    )
    return {
        "right": replace(censored, lower=np.minimum(x, 5), upper=np.where(x > 5, np.inf, x)),
        "left": replace(censored, lower=np.where(x < 2, -np.inf, x), upper=np.maximum(x, 2)),
        "interval": replace(censored, lower=np.floor(x), upper=np.ceil(x)),
        "inspections": replace(
            censored, lower=np.floor(x), upper=np.ceil(x), inspections=np.arange(1.0, 20)
        ),
        "counts": replace(plain, words="counts", counts=counts),
        "entry": replace(plain, words="entered late", entry=np.where(is_third, x / 3, -np.inf)),
        "closed_left": closed,
        "closed_left with entry": replace(closed, entry=np.where(k > 0, 0.0, -np.inf)),
        "background": replace(plain, words="background mortality", ages=ages),
        "everything": replace(mixed, words="censored|background", counts=counts, ages=ages),
    }


CASES = make_cases()
each_part = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def values(result):
    return np.array([*result.params.values()])


def test_the_cases_have_every_field_of_a_sample():
    """A new field needs a case above and, if it has an item for each row, a line in `take`."""
    parts = {"lower", "upper", "counts", "entry", "inspections", "closed_left", "background"}
    assert {it.name for it in fields(es.Sample)} == parts | {"row_numbers", "notes", "terms"}


MAXIMISERS = {
    "fit": lambda case: es.fit(case.sample, case.family),
    "fit of a family's Model": lambda case: es.fit(case.sample, es.Model(case.family)),
    "mle": lambda case: es.mle(case.family, case.sample),
    "mle from a start": lambda case: es.mle(case.family, case.sample, start=case.maximum * 1.3),
    "mle of a Model": lambda case: es.mle(case.model, case.sample),
}


@each_part
@pytest.mark.parametrize("name", MAXIMISERS)
def test_the_likelihood_has_every_part(name, case):
    found = MAXIMISERS[name](case)
    assert values(found) == approx(case.maximum, rel=1e-5)
    assert found.loglik == approx(case.counts @ case.terms(case.maximum), abs=1e-7)


@each_part
def test_a_fitted_model_has_every_part_or_names_the_background(case):
    if case.ages is None:
        assert values(es.fit(case.sample, case.model)) == approx(case.maximum, rel=1e-5)
    else:
        with pytest.raises(es.InputError, match="background mortality"):
            es.fit(case.sample, case.model)


@pytest.mark.parametrize("model", ["normal", "poisson", stats.norm, CASES["closed_left"].model])
def test_a_background_needs_a_model_of_lifetimes(model):
    sample = es.with_background(es.Sample([1, 2, 4, 7]), LIFE_TABLE, age=70, unit="years")
    with pytest.raises(es.InputError, match="background mortality"):
        es.mle(model, sample)


@each_part
@pytest.mark.parametrize("kind", ["family", "model"])
def test_a_sandwich_has_the_scores_of_the_whole_likelihood(kind, case):
    model, clusters = getattr(case, kind), np.arange(ROWS) // 2
    assert es.mle(model, case.sample, cov="HC0").cov == approx(case.sandwich(), rel=1e-3)
    expected = case.sandwich(clusters[case.units])
    for labels in (clusters, clusters[case.units]):
        found = es.mle(model, case.sample, cov="CR0", cluster=labels)
        assert found.cov == approx(expected, rel=1e-3)


@pytest.mark.parametrize("part", [name for name in CASES if "closed" not in name])
def test_a_regressions_sandwich_has_every_part(part):
    """`regress` reads the parts from a table."""
    case, z = CASES[part], np.cos(np.arange(ROWS))
    columns = {"lower": case.lower, "upper": case.upper, "count": case.counts, "entry": case.entry}
    table = {name: np.where(np.isfinite(it), it, np.nan) for name, it in columns.items()}
    options = {name: name for name in columns}
    if not case.sample.late.any():
        del table["entry"], options["entry"]
    if case.ages is not None:
        table["age"] = case.ages
        options |= {"background": LIFE_TABLE, "age": "age", "unit": "years"}

    def terms(theta):
        return case.terms([np.exp(-theta[2]), np.exp(theta[0] + theta[1] * z)])[case.units]

    found = es.regress("~ z", table | {"z": z}, "weibull", cov="HC0", **options)
    expected = maximise(lambda theta: terms(theta).sum(), [1.4, 0.1, -0.4])
    assert values(found) == approx(expected, abs=1e-5)
    assert found.cov == approx(sandwich(terms, expected), rel=1e-3, abs=1e-7)


@each_part
@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize(
    ("resample", "options"), [(es.jackknife, {}), (es.bootstrap, {"draws": 20, "method": "basic"})]
)
def test_a_resampled_unit_keeps_every_part(resample, options, is_clustered, case):
    """The same draws are made of plain row numbers, from which each sample is built afresh."""

    def statistic(sample):
        fit = es.fit(sample, case.family)
        return [*values(fit), fit.survival(4), np.size(sample.inspections)]

    def afresh(rows):
        return statistic(case.at(rows).sample)

    labels = np.arange(ROWS) // 2
    by_row, by_unit = (labels, labels[case.units]) if is_clustered else (None, None)
    found = resample(statistic, case.sample, cluster=by_row, **options)
    expected = resample(afresh, case.units, cluster=by_unit, **options)
    assert found.replicates == approx(expected.replicates, rel=1e-7)


@pytest.mark.parametrize("pack", [tuple, lambda parts: dict(enumerate(parts))])
def test_a_sample_beside_other_columns_keeps_its_rows_or_names_its_counts(pack):
    def mismatch(data):
        return abs(data[0].background.ages - data[1]).max()

    case = CASES["background"]
    assert not es.jackknife(mismatch, pack([case.sample, case.ages])).replicates.any()
    counted = pack([CASES["counts"].sample, case.ages])
    with pytest.raises(es.InputError, match="counts"):
        es.jackknife(mismatch, counted)
    with pytest.raises(es.InputError, match="counts"):
        es.solve(lambda theta, data: data[0].lower - theta[0] * data[1], counted, [1])


def test_covariates_that_do_not_match_the_counts_are_refused():
    z = np.linspace(1, 2, ROWS)
    model = es.Model(lambda b: stats.expon(scale=b * z), {"b": (0, None)})
    with pytest.raises(es.InputError, match="counts"):
        es.mle(model, CASES["counts"].sample)


@each_part
def test_a_users_function_is_given_every_part(case):
    def terms(theta, sample):
        ages = sample.background and sample.background.ages
        columns = sample.lower, sample.upper, sample.counts, sample.entry, ages, sample.closed_left
        return Case("", *columns, family=case.family).terms(theta)

    def scores(theta, sample):
        return slopes(lambda at: terms(at, sample), np.array(theta))

    start, cov = case.maximum * 1.05, case.sandwich()
    spaces = dict.fromkeys(case.model.names, (0, None))
    for found in (
        es.solve(scores, case.sample, start),
        es.m_estimate(terms, case.sample, spaces, start=start),
        es.composite(terms, case.sample, start, bounds=[*spaces.values()]),
    ):
        assert values(found) == approx(case.maximum, rel=1e-5)
        assert found.cov == approx(cov, rel=1e-3)
    found = es.godambe(scores, case.sample, case.maximum)
    assert found.cov == approx(case.units.size * cov, rel=1e-3)


EXPONENTIAL = es.Model("exponential")
LOG_DENSITY = es.Model(lambda y, a: np.log(a) - a * y, {"a": (0, None)}, support=(0, None))
OF_PLAIN_VALUES = {
    "mle of a log-density": lambda x: es.mle(LOG_DENSITY, x).cov,
    "mle with expected information": lambda x: es.mle("exponential", x, cov="expected").cov,
    "cox_snell": lambda x: es.cox_snell(EXPONENTIAL, x).value,
    "firth": lambda x: es.firth(EXPONENTIAL, x).value,
    "moments": lambda x: es.moments(EXPONENTIAL, x).cov,
    "median": lambda x: es.median(x).interval(),
    "huber": lambda x: es.huber(x).interval(),
    "posterior": lambda x: es.posterior(EXPONENTIAL, x, "flat").value,
    "risk.posterior": lambda x: es.risk.posterior(EXPONENTIAL, x, "flat").n,
    "risk.information": lambda x: es.risk.information(EXPONENTIAL, 0.3, x).observed,
    "risk.umvue": lambda x: es.risk.umvue(x, "exponential"),
    "risk.conditional_draws": lambda x: es.risk.conditional_draws(x, "exponential", draws=5),
    "risk.conditional_mean": lambda x: es.risk.conditional_mean(np.max, x, "exponential").value,
    "submodels.variance": lambda x: es.submodels.variance(x, [3, 4]).value,
    "submodels.posterior": lambda x: es.submodels.posterior(x, [3, 4]).weights,
}


@each_part
@pytest.mark.parametrize("name", OF_PLAIN_VALUES)
def test_an_estimator_of_plain_values_takes_counts_and_names_any_other_part(name, case):
    function = OF_PLAIN_VALUES[name]
    if case is CASES["counts"]:
        assert function(case.sample) == approx(function(case.lower[case.units]), rel=1e-6)
    else:
        with pytest.raises(es.InputError, match=case.words):
            function(case.sample)


OF_NO_SAMPLE = {
    "fit_many": lambda x: es.fit_many(x, "weibull"),
    "james_stein": lambda x: es.james_stein(x, 1),
    "james_stein_proportions": lambda x: es.james_stein_proportions(x, 10),
    "linear_estimator": lambda x: es.linear_estimator(np.ones(ROWS), x, 1),
    "regress": lambda x: es.regress("y ~ 1", x),
    "regress_average": lambda x: es.regress_average("y ~ x", x),
    "omitted_variable_bias": lambda x: es.omitted_variable_bias("y ~ x", x, {"z": 1}),
}


@pytest.mark.parametrize("name", OF_NO_SAMPLE)
def test_a_function_of_arrays_or_tables_refuses_a_sample_as_a_whole(name):
    with pytest.raises(es.InputError):
        OF_NO_SAMPLE[name](CASES["everything"].sample)


@each_part
def test_the_main_job_fits_the_whole_likelihood(case):
    fit = es.fit(case.sample, case.family)
    found = es.estimate(case.sample, es.Mean(), [case.family], "select", interval="wald")
    assert found.value == approx(fit.mean(), rel=1e-6)
    (row,) = es.compare(case.sample, [case.family]).to_dict()["fits"]
    assert row["loglik"] == approx(case.counts @ case.terms(case.maximum), abs=1e-7)


@each_part
def test_a_background_is_added_to_the_other_parts(case):
    matched = es.with_background(case.sample, LIFE_TABLE, age=70, unit="years")
    for name in ("lower", "upper", "counts", "entry", "inspections", "closed_left"):
        assert np.array_equal(getattr(matched, name), getattr(case.sample, name))


def test_every_public_function_of_data_is_under_the_law():
    covered = {*MAXIMISERS, *OF_PLAIN_VALUES, *OF_NO_SAMPLE, "with_background"}
    covered |= {"bootstrap", "jackknife", "solve", "m_estimate", "composite", "godambe"}
    covered |= {"estimate", "compare"}
    # These fit a sample through the same analysis as `estimate`.
    covered |= {"assess", "curves", "forecast", "p_value"}
    of_data = {
        prefix + name
        for prefix, module in (("", es), ("risk.", es.risk), ("submodels.", es.submodels))
        for name in module.__all__
        if inspect.isfunction(function := getattr(module, name))
        and {"sample", "data", "values", "x", "y"} & inspect.signature(function).parameters.keys()
    }
    assert of_data <= covered


def test_rows_are_taken_by_a_mask_with_their_counts_and_names():
    case, mask = CASES["everything"], np.arange(ROWS) >= 10
    expected = maximise(lambda theta: (case.counts * mask) @ case.terms(theta), case.maximum)
    assert case.sample.n == case.counts.sum()  # a cached value, which the part must not inherit
    part = case.sample.take(mask)
    assert (part.n, part.row_name(0)) == (case.counts[10:].sum(), "row 11")
    assert values(es.fit(part, "weibull")) == approx(expected, rel=1e-5)
    ages = case.ages[10:]
    alive = np.exp(cumulative_mortality(ages) - cumulative_mortality(ages + 5))
    expected = np.average(alive, weights=case.counts[10:])
    assert part.background.expected.survival(5) == approx(expected, rel=1e-4)


@pytest.mark.parametrize("rows", [[], [ROWS], [0.5], [True], 3, [[0, 1]], np.zeros(ROWS, bool)])
def test_rows_that_cannot_be_taken(rows):
    with pytest.raises(es.InputError, match="rows must pick"):
        CASES["right"].sample.take(rows)
