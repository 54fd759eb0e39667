"""The sampler draws from the posterior that it is given."""

import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, interpolate, optimize, special, stats

import estimand as es
from estimand.data.recording import Recording
from estimand.inference.flexible import convergence, sampler
from estimand.inference.flexible.laplace import approximate
from estimand.inference.flexible.pieces import Observations, Pieces
from estimand.inference.flexible.prior import Departure
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import options_from

NONE = Departure((1e-4,), (1.0,), outward=0, event_noise=0, hidden_noise=0, freedom=math.inf)


def posterior_of(sample, families, **options):
    return SampleModel(sample, options_from(families, **options)).posterior


def limits_with_no_departure(sample, family, p):
    curves = replace(posterior_of(sample, family, draws=40_000), departure=NONE).draw().curves
    return np.quantile(curves.quantile(p), [0.025, 0.5, 0.975])


@pytest.mark.parametrize("p", [0.001, 0.05, 0.5, 0.99])
@pytest.mark.parametrize("n", [8, 60])
def test_with_no_departure_a_normal_quantile_has_its_noncentral_t_limits(n, p):
    x = np.random.default_rng(n).normal(5, 2, n)
    factors = stats.nct(n - 1, stats.norm.ppf(p) * math.sqrt(n)).ppf([0.025, 0.5, 0.975])
    exact = x.mean() + factors * x.std(ddof=1) / math.sqrt(n)
    found = limits_with_no_departure(es.Sample(x), "normal", p)
    # The curve is straight between the values, which shows when they are few.
    assert found == approx(exact, abs=(0.05 if n < 10 else 0.025) * np.ptp(exact))


@pytest.mark.parametrize("p", [0.01, 0.3, 0.95])
def test_with_no_departure_a_censored_weibull_has_lawless_conditional_limits(p):
    x = np.sort(np.random.default_rng(1).weibull(1.5, 25))
    y, r = np.log(np.minimum(x, x[14])), 15

    def density(shape):
        return shape ** (r - 2) * math.exp(shape * y[:r].sum()) / np.exp(shape * y).sum() ** r

    def cdf(point):
        def given_shape(shape):
            total = -math.log1p(-p) * np.exp(shape * (y - point)).sum()
            return density(shape) * special.gammaincc(r, total)

        return (
            integrate.quad(given_shape, 0, 12, epsabs=0)[0]
            / integrate.quad(density, 0, 12, epsabs=0)[0]
        )

    exact = [optimize.brentq(lambda at, q=q: cdf(at) - q, -12, 6) for q in (0.025, 0.5, 0.975)]
    sample = es.Sample(np.exp(y), censored=np.arange(25) >= r)
    found = np.log(limits_with_no_departure(sample, "weibull", p))
    assert found == approx(exact, abs=0.025 * np.ptp(exact))


def test_simulation_based_calibration():
    """Draw a curve from the prior and data from the curve: its rank among the draws is uniform."""
    rng, recording = np.random.default_rng(0), Recording(None)
    posterior = posterior_of(es.Sample(stats.norm.ppf(np.linspace(0.1, 0.9, 6))), "real")
    pilot, knots = posterior.pilot, posterior.pilot.pieces.knots
    centres, size = posterior.centres[::2] * 2, knots.size - 1
    distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    covariances = [0.1 + s**2 * 0.6**distance for s in (0.2, 0.2, 0.7, 0.7)]
    template, start = pilot.model(centres, np.linalg.inv(covariances))
    log_constants = -np.linalg.slogdet(covariances)[1] / 2
    anchor, ranks = template.anchor, []
    # The flat prior on z is made logistic by two made-up rows at the anchor.
    made_up = np.zeros_like(template.nodes)
    made_up[:, anchor * (made_up.shape[1] - 1) // size] = 1
    grid = np.linspace(-32, 31.5, 128)
    z_grid = np.linspace(-14, 14, 5601)
    z_priors = [stats.logistic.pdf(np.interp(z_grid, table[0], grid)) for table in template.tables]
    log_priors = log_constants - np.log([prior.sum() for prior in z_priors])
    template = template._replace(means=np.full((4, size), -0.7), largest_log_scale=50.0)
    for seed in range(300):
        component = rng.integers(4)
        slopes = rng.multivariate_normal(template.means[component], covariances[component])
        z = np.append(0, np.cumsum(np.diff(knots) * np.exp(-slopes)))
        z += rng.choice(z_grid, p=z_priors[component] / z_priors[component].sum()) - z[anchor]
        logits = interpolate.make_interp_spline(template.tables[component, 0], grid, k=1)(z)
        drawn = rng.logistic(size=20)
        x = np.interp(drawn, logits, knots)
        binned = (np.arange(20) % 3 == 0) & (logits[0] < drawn) & (drawn < logits[-1])
        above = knots.searchsorted(x).clip(1, size)
        lower = np.where(drawn <= logits[0], -np.inf, np.where(binned, knots[above - 1], x))
        upper = np.where(drawn >= logits[-1], np.inf, np.where(binned, knots[above], x))
        pieces = Pieces.of(
            Observations.of(es.Sample.from_intervals(lower, upper), recording), knots
        )
        model = template._replace(
            pieces=np.array((np.diff(knots), pieces.exact, np.zeros(size))),
            nodes=pieces.nodes + made_up,
            pairs=pieces.pairs,
        )
        draws = sampler.sample(model, approximate(model, start), log_priors, 400, seed, 1)
        ranks.append(
            [
                *np.mean(draws.logits[:, [0, anchor, -1]] < logits[[0, anchor, -1]], axis=0),
                np.mean(draws.points[:, 2] < slopes[1]),
                np.mean(draws.components + rng.random(400) < component + rng.random()),
            ]
        )
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.002


def test_efficiency_is_that_of_an_autoregression():
    rng, chains = np.random.default_rng(0), np.zeros((4, 20_000))
    for step in range(1, 20_000):
        chains[:, step] = 0.8 * chains[:, step - 1] + rng.standard_normal(4)
    assert convergence.efficiency_of(chains) == approx(0.2 / 1.8, rel=0.2)
    assert convergence.efficiency_of(chains + np.arange(4)[:, None]) < 0.05


def test_chains_that_differ_in_place_or_spread_or_drift_have_not_converged():
    chains = np.random.default_rng(0).standard_cauchy((4, 2000))
    assert convergence.r_hat(chains) == approx(1, abs=0.005)
    assert convergence.have_converged(chains)
    last = np.array([[0], [0], [0], [1]])
    for spoilt in (chains + 2 * last, chains * (1 + 4 * last), chains + np.linspace(0, 4, 2000)):
        assert not convergence.have_converged(spoilt)


def spoilt_run(fans, shrink):
    posterior = posterior_of(fans, "life")
    centres, priors, log_weights, _ = zip(*posterior.components(), strict=True)
    model, start = posterior.pilot.model(centres, np.array([prior.precision for prior in priors]))
    laplace = approximate(model, start)
    laplace = laplace._replace(factors=laplace.factors * shrink)
    return sampler.sample(model, laplace, np.array(log_weights), 4000, 0, 1)


def test_a_poor_run_is_detected_and_lengthened(fans):
    good, poor = spoilt_run(fans, 1), spoilt_run(fans, 0.15)
    assert poor.tuning.turns * poor.tuning.thinning > good.tuning.turns * good.tuning.thinning
    assert poor.efficiency >= convergence.GOOD_EFFICIENCY
    assert stats.ks_2samp(good.logits[:, -1], poor.logits[:, -1]).statistic < 0.08


def test_a_run_that_cannot_be_mended_is_refused(fans, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_WORK", 50_000)
    assert spoilt_run(fans, 1e-3) is None


def test_no_answer_comes_from_chains_that_disagree(fans, monkeypatch):
    monkeypatch.setattr(sampler, "MOST_WORK", 50_000)
    monkeypatch.setattr(sampler, "have_converged", lambda chains: False)
    with pytest.raises(es.NoEstimateError, match="did not converge"):
        es.curves(fans, draws=400)


def test_a_historical_record_gives_the_same_limits_from_every_seed():
    """Eighty years were gauged, and in 800 before them no flood passed a high mark."""
    truth = stats.lognorm(0.7, scale=7000)
    gauged, mark = truth.rvs(80, np.random.default_rng(0)), truth.ppf(0.9995)
    sample = es.Sample.from_intervals([*gauged, 1], [*gauged, mark], counts=[1] * 80 + [800])
    found = [es.estimate(sample, es.Quantile(0.99), "extremes", rng=seed) for seed in range(4)]
    limits = np.array([(it.lower, it.upper) for it in found])
    assert np.ptp(limits, axis=0).max() < 0.1 * np.ptp(limits[0])
    assert limits[0, 0] < truth.ppf(0.99) < limits[0, 1]


def test_an_entry_long_before_any_failure_changes_nothing():
    lives = 100 * np.random.default_rng(0).weibull(3, 200)
    plain, late = (es.estimate(es.Sample(lives, entry=at), es.Quantile(0.5)) for at in (None, 0.01))
    tolerance = 0.15 * (plain.upper - plain.lower)
    assert (late.lower, late.upper) == approx((plain.lower, plain.upper), abs=tolerance)


def test_a_thin_ridge_is_tempered_and_still_holds(monkeypatch):
    """Nothing shows the share below the entry, while the hazards above it are all but known."""
    monkeypatch.setattr(sampler, "MOST_WORK", 200_000)
    truth, edges = stats.norm(2, 3), np.arange(11.0)
    counts = np.round(1e7 * -np.diff(np.append(truth.sf(edges), 0)))
    sample = es.Sample.from_intervals(edges, [*edges[1:], np.inf], counts=counts, entry=0)
    result = es.estimate(sample, es.Quantile(0.9), "real", draws=1000)
    assert result.lower < truth.ppf(0.9) < result.upper
    assert "tempered" in [note.code for note in result.notes]
