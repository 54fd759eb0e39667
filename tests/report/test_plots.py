import math
import subprocess
import sys
from io import BytesIO

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import estimand as es
from estimand.report.plots import scene
from estimand.report.plots.images import image
from estimand.report.plots.panels import group_panels
from estimand.report.plots.plot_options import KINDS, PlotOptions

pytestmark = pytest.mark.filterwarnings("error")

B10 = es.Quantile(0.1)
FOR_ANY_SAMPLE = [kind for kind in KINDS if kind != "threshold"]
VALUES = np.array([3.0, 5, 6, 9, 12, 14, 19, 30])


def quick(sample, target=B10, families="life", **options):
    return es.estimate(sample, target, families, draws=39, **options)


def drawn(ax, label):
    (artist,) = (a for a in (*ax.lines, *ax.collections, *ax.patches) if label in a.get_label())
    return artist


def texts(artist):
    return [text.get_text() for text in artist.findobj(Text)]


def test_an_exponential_has_its_known_survival_and_hazard():
    result, rate = quick(VALUES, families="exponential"), 1 / VALUES.mean()
    x, y = drawn(result.plot("survival", until=100), "exponential").get_data()
    assert x.max() == pytest.approx(100)
    assert y == pytest.approx(np.exp(-rate * x))
    assert drawn(result.plot("hazard"), "exponential").get_ydata() == pytest.approx(rate)


def test_a_count_has_the_hazard_of_its_mass_given_at_least_that_count():
    counts = np.array([0, 1, 1, 2, 2, 3, 3, 4, 6])
    x, y = drawn(quick(counts, es.Mean(), "poisson").plot("hazard"), "poisson").get_data()
    law = stats.poisson(counts.mean())
    assert y == pytest.approx(law.pmf(x) / law.sf(x - 1), rel=1e-6)


@pytest.mark.parametrize("family", ["weibull", "lognormal", "loglogistic", "gumbel"])
def test_a_family_is_straight_on_its_own_paper(family):
    ax = quick(VALUES, families=family).plot("probability", band=False)
    points = drawn(ax, family).get_xydata()
    x, y = ax.transData.transform(points[(points[:, 1] > 1e-6) & (points[:, 1] < 0.9999)]).T
    assert np.corrcoef(x, y)[0, 1] == pytest.approx(1, abs=1e-9)


def test_steps_and_marks_are_those_of_kaplan_meier():
    sample = es.Sample([1.0, 2, 3, 4, 5], censored=[0, 1, 0, 0, 1])
    ax = quick(sample).plot("survival", band=False)
    x, y = drawn(ax, "Kaplan-Meier").get_data()
    assert [y[x == t].min() for t in (1, 3, 4)] == pytest.approx([4 / 5, 8 / 15, 4 / 15])
    assert x.max() == 5
    assert drawn(ax, "Right-censored").get_xydata().ravel() == pytest.approx([2, 4 / 5, 5, 4 / 15])
    assert "data end" in texts(ax)


def test_intervals_are_boxes():
    sample = es.Sample.from_intervals([1, 4, 8], [2, 6, 9], counts=[2, 5, 3])
    boxes = drawn(quick(sample).plot("distribution", band=False), "box").get_paths()
    corners = np.array([box.get_extents().extents for box in boxes])
    assert corners == pytest.approx(np.array([[1, 0, 2, 0.2], [4, 0.2, 6, 0.7], [8, 0.7, 9, 1]]))


def test_late_entry_joins_the_curve_to_the_fit():
    result = quick(es.Sample(VALUES, entry=2), families="exponential")
    x, y = drawn(result.plot("survival", band=False), "first entry").get_data()
    assert (x[0], y[0]) == pytest.approx((2, math.exp(-2 / (VALUES - 2).mean())))


def test_the_band_of_an_exponential_is_the_chi_squared_one():
    ax = es.estimate(VALUES, B10, "exponential").plot("survival")
    x, survival = drawn(ax, "95% pointwise band").get_paths()[0].vertices.T
    middle = (x > 5) & (x < 20)
    rates = -np.log(survival[middle]) / x[middle]
    exact = stats.chi2.ppf([0.025, 0.975], 2 * VALUES.size) / (2 * VALUES.sum())
    assert (rates.min(), rates.max()) == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [{}, {"strategy": "average"}, {"strategy": "select"}, {"interval": "wald"}, {"side": "lower"}],
    ids=str,
)
def test_the_answer_lies_on_the_curve_and_its_limits_on_the_band(options):
    result = es.estimate(VALUES, es.Quantile(0.3), draws=199, **options)
    ax = result.plot("distribution", candidates=False)
    (curve,) = (line for line in ax.lines if line.get_linewidth() > 2)
    assert np.interp(result.value, *curve.get_data()) == pytest.approx(0.3, abs=0.003)
    band = drawn(ax, "One-sided 95%" if "side" in options else "95% pointwise band")
    x, cdf = band.get_paths()[0].vertices.T
    for limit, edge in ((result.lower, np.max), (result.upper, np.min))[: 2 - ("side" in options)]:
        heights = [edge(cdf[x == near]) for near in x[np.isclose(x, limit, rtol=1e-8)]]
        assert min(heights) - 0.003 < 0.3 < max(heights) + 0.003


def test_groups_share_axes_with_their_numbers_at_risk():
    table = {"arm": [*"aaaabbbb"], "months": VALUES, "died": [1, 1, 0, 1, 1, 0, 1, 1]}
    arms = es.estimate_groups(table, es.Survival(10), by="arm", draws=39)
    (ax,) = arms.plot(until=30)
    ticks = [tick for tick in ax.get_xticks() if 0 <= tick <= 30]
    at_risk = [text.get_text() for text in ax.texts if text.get_text().isdigit()]
    assert at_risk == [str((own >= t).sum()) for own in np.split(VALUES, 2) for t in ticks]
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().height < ax.get_window_extent().height / 4
    assert len(arms.plot(separate=True)) == len(arms.plot(ax=Figure().subplots(2))) == 2


def test_plots_share_one_band(monkeypatch):
    calls, band = [], scene.cdf_band
    monkeypatch.setattr(scene, "cdf_band", lambda *given: calls.append(1) or band(*given))
    result = quick(VALUES)
    for kind in FOR_ANY_SAMPLE:
        result.plot(kind)
    assert len(calls) == 1


def test_each_name_stands_at_its_own_rank():
    ax = quick([8.0, 1, 4, 2], families="lognormal").plot("distribution", labels=list("dacb"))
    heights = {text.get_text(): text.xy[1] for text in ax.texts}
    assert heights == {"a": 1 / 8, "b": 3 / 8, "c": 5 / 8, "d": 7 / 8}


def test_a_forest_has_every_candidate_and_arrows_for_open_limits():
    ax = quick(VALUES, side="lower", strategy="select").plot("forest")
    names = [text.split()[0] for text in texts(ax) if text]
    assert {"weibull", "gamma", "lognormal", "loglogistic", "average", "select"} <= set(names)
    assert sum(line.get_marker() == ">" for line in ax.lines) >= 6


def test_candidates_differ_by_more_than_colour():
    result = quick(VALUES, es.RestrictedMean(100), "survival", interval="profile")
    ax = result.plot("survival", band=False)
    curves = [line for line in ax.lines if "weight" in line.get_label()]
    assert len({str(line._unscaled_dash_pattern) for line in curves}) == 7
    assert all(line.get_xdata().max() >= 100 for line in curves)


HARD = {
    "real line": (VALUES - 20, es.Mean(), "real"),
    "counts": ([0, 0, 1, 1, 2, 3, 5, 9], es.Cdf(1), "discrete"),
    "non-detects": (es.Sample(VALUES, nondetect=VALUES < 6), B10, "life"),
    "no failures": (es.Sample([5.0, 9], censored=[1, 1]), B10, "weibull(shape=2)"),
    "nothing detected": (es.Sample([1.0], nondetect=[1], counts=[40]), es.Cdf(2), "life"),
    "infinite mean": (VALUES**5, es.Mean(), "loglogistic"),
    "huge": (VALUES * 1e120, es.ReturnLevel(100), "weibull"),
}


@pytest.mark.parametrize("case", HARD)
def test_every_kind_draws_hard_cases_without_warnings(case):
    result, figure = quick(*HARD[case]), Figure()
    for kind, ax in zip(FOR_ANY_SAMPLE, figure.subplots(len(FOR_ANY_SAMPLE)), strict=True):
        assert result.plot(kind, ax) is ax
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()
    figure.savefig(BytesIO(), dpi=30)


def test_a_large_sample_is_thinned_but_keeps_its_ends():
    rng = np.random.default_rng(0)
    values, censored = rng.exponential(size=100_000), rng.random(100_000) < 0.3
    ax = quick(es.Sample(values, censored=censored), families="exponential").plot("probability")
    assert sum(len(line.get_xdata()) for line in ax.lines) < 2000
    x = drawn(ax, "Kaplan-Meier").get_xdata()
    assert (x.min(), x.max()) == (values[~censored].min(), values[~censored].max())


def test_names_stay_text_in_any_format(awkward):
    panels, _ = group_panels(awkward, None, PlotOptions(band=False))
    svg = image(panels[2:3], "", "svg").decode()
    for name in ("&lt;b&gt;x", "$a^$", "日本語", "a\\x1b[31mb"):
        assert f">{name}</text>" in svg
    assert image(panels[2:3], "", "pdf").startswith(b"%PDF")
    axes = awkward.plot("forest")
    assert {"$a^$", "Ωμέγα"} <= set(texts(axes[0]))
    assert axes._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize("image_format", ["png", "svg", "pdf"])
def test_files_ignore_the_users_style_and_leave_it_alone(fans, image_format):
    panels = group_panels(fans, "hazard", PlotOptions())
    first = image(*panels, image_format)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red"}):
        assert image(*panels, image_format) == first
        assert matplotlib.rcParams["font.size"] == 30
    assert b"CreationDate" not in first and b"dc:date" not in first


def test_the_command_never_loads_pyplot(root, tmp_path):
    script = (
        "import sys; from estimand.cli import run; assert 'matplotlib' not in sys.modules; "
        "assert run(sys.argv[1:]) == 0; assert 'matplotlib.pyplot' not in sys.modules"
    )
    options = ["--mean", "--families=exponential", "--draws=39", "--plot", tmp_path / "a.png"]
    arguments = [sys.executable, "-c", script, "estimate", root / "examples/fans.csv", *options]
    assert subprocess.run(arguments, capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "hazzard"}, "did you mean 'hazard'"),
        ({"bands": False}, "did you mean 'band'"),
        ({"labels": ["a"]}, "each of the 37 rows"),
        ({"until": 1}, "before the data begin"),
        ({"ax": [None, None]}, "one for each panel"),
    ],
)
def test_bad_options_are_named(fans, options, message):
    with pytest.raises(es.InputError, match=message):
        fans.plot(**options)
