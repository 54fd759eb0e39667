"""What users of each field see, where features meet."""

from pathlib import Path

import numpy as np
import pytest

import estimand as es
from estimand.cli import run
from estimand.inference import band
from estimand.inference.intervals.method import Method

EXAMPLES = Path(__file__).parents[2] / "examples"
FEW = {"draws": 200, "threads": 1}


@pytest.fixture
def command(capsys):
    def output(name, options, status=0):
        arguments = ["estimate", str(EXAMPLES / name), "--draws", "200", *options.split()]
        assert run(arguments) == status
        return capsys.readouterr()

    return output


def test_the_command_takes_gpd_alone_over_a_threshold(command):
    from scipy import stats

    flows = np.loadtxt(EXAMPLES / "nidd.csv", skiprows=1)
    excesses = flows[flows > 80] - 80
    shape, _, scale = stats.genpareto.fit(excesses, floc=0)
    level = 80 + stats.genpareto.isf(35 / (100 * excesses.size), shape, scale=scale)
    out = command("nidd.csv", "--threshold 80 --years 35 --return-period 100 --families gpd").out
    assert out.startswith(f"The 100-year level is {level:.0f} m3/s")
    assert "\n86 of the 154 values exceed" in out


@pytest.mark.parametrize(
    ("options", "needed"),
    [
        ("--plot-separate", "--plot"),
        ("--plot unused.png --plot-kind stress", "--formula"),
        ("--plot unused.png --plot-kind threshold", "--threshold"),
    ],
)
def test_a_plot_option_without_its_partner_is_refused_before_the_work(command, options, needed):
    out, err = command("fans.csv", f"--mean {options}", status=2)
    assert not out
    assert f"goes with {needed}" in err


def test_a_stated_unit_names_plain_values():
    sample = es.read_sample({"time": [3, 5, 8, 13, 21]}, unit="days")
    assert "at 6 days" in str(
        es.estimate(sample, es.Survival(6), strategy="nonparametric", terms="health")
    )


def test_losses_are_amounts_of_money_and_no_events():
    table = {"loss": ["$120", "$340", "$560", "$900", "$2000"], "censored": [0, 0, 0, 0, 1]}
    text = repr(es.estimate_groups(table, es.Quantile(0.3), strategy="nonparametric"))
    assert "is $340," in text
    assert "5 values, 4 exact, 1 right-censored" in text


@pytest.mark.parametrize(
    ("others", "by"),
    [
        ({"well": list("ABAB")}, "none"),
        ({"sample id": list("ABAB"), "analyte": list("xxyy")}, "analyte"),
        ({"species": list("abcd"), "group": ["fish", "fish", "alga", "alga"]}, None),
    ],
)
def test_a_column_that_is_plainly_no_group_needs_no_check(others, by):
    assert not es.read_groups({"conc": [1.5, 2.7, 3.1, 8.4]} | others, by=by).notes


@pytest.mark.parametrize(("given", "rests_on_it"), [(5, True), (12, False)])
def test_remaining_life_after_the_first_entry_does_not_rest_on_the_unseen(given, rests_on_it):
    sample = es.Sample(np.linspace(11.3, 40, 20), entry=np.full(20, 10))
    result = es.estimate(sample, es.Quantile(0.5, given=given), **FEW)
    assert ("late-entry" in {note.code for note in result.notes}) == rests_on_it


def test_many_extrapolations_share_a_line_and_tables_stay_narrow(command):
    quantiles = "--quantile 0.001 --quantile 0.005 --quantile 0.01"
    out = command("toxicity.csv", f"--by Chemical --geometric-mean --families ssd {quantiles}").out
    (check,) = (line for line in out.splitlines() if "beyond the data" in line)
    assert "Compound B: HC0.1, HC0.5, HC1" in check
    assert max(len(line.rstrip()) for line in out.splitlines() if "meanlog" in line) <= 100


def test_a_band_beside_a_posterior_interval_is_calibrated_at_a_few_points(monkeypatch):
    fans = es.read_sample(EXAMPLES / "fans.csv")
    result = es.estimate(fans, es.Survival(1000, given=2000), "weibull", **FEW)
    monkeypatch.setattr(Method, "cdf_band", None)  # which would simulate at every point
    x = np.geomspace(500, 10_000, 30)
    found = band.cdf_band(result.model, result.strategy, x, [result.target])
    cdf = es.fit(fans, "weibull").cdf(x)
    assert ((found.lower < cdf) & (cdf < found.upper)).all()


def test_an_answer_over_a_threshold_is_marked_at_its_excess():
    losses = es.read_sample(EXAMPLES / "fire-losses.csv")
    result = es.estimate(losses, es.Quantile(0.99), "gpd", threshold=10, **FEW)
    (mark,) = (line for line in result.plot(band=False).lines if "quantile" in line.get_label())
    assert mark.get_xydata()[0] == pytest.approx([result.value - 10, 1 - 0.01 * 2167 / 109], 1e-4)


def test_a_far_horizon_leaves_numbers_at_risk_and_a_low_legend():
    where = {"PARAMCD": "OS", "ARM": "Control"}
    trial = es.read_sample(EXAMPLES / "trial.csv", where=where, unit="months")
    target = es.RestrictedMean(240, discount=0.035, per=12)
    ax = es.estimate(trial, target, **FEW).plot(band=False)
    counts = [text.get_text() for text in ax.texts if text.get_text().isdigit()]
    assert counts == [str((trial.lower >= month).sum()) for month in (0, 20, 40, 60)]
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().height < ax.get_window_extent().height / 3


def test_a_forecast_for_patients_who_entered_late():
    times = np.linspace(11.3, 40, 20)
    sample = es.Sample(times, censored=np.arange(20) % 2, entry=np.full(20, 10))
    notes = es.forecast(sample, horizon=5, terms="health", **FEW).notes
    assert "late-entry" not in {note.code for note in notes}
    assert any(note.startswith("Of the 10 patients, 2 will") for note in notes)


def test_plots_of_levels_take_the_options_for_curves():
    flows = es.read_sample(EXAMPLES / "nidd.csv")
    result = es.estimate(flows, es.ReturnLevel(100), "gpd", threshold=80, years=35, **FEW)
    assert result.plot(until=1000, band=False).get_xlim()[1] == pytest.approx(1000)
    assert not result.plot("threshold", band=False).collections


def test_a_stated_unit_goes_with_a_formula():
    table = {"time": [3, 5, 8, 13, 9, 14, 22, 40], "dose": [0, 0, 0, 0, 1, 1, 1, 1]}
    options = {"formula": "time ~ dose", "at": {"dose": 1}, "unit": "days"}
    assert es.estimate(table, es.Quantile(0.5), "weibull", **options, **FEW).terms.unit == "days"
