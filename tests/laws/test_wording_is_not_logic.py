"""A message is made from data, so that its wording can change without breaking anything."""

import numpy as np
import pytest

import estimand as es


def test_a_divergent_integral_is_named_by_its_caller():
    with pytest.raises(es.NoEstimateError, match="improper: its integral diverges toward 0"):
        es.posterior("poisson", [0], lambda mean: -2 * np.log(mean))
    (note,) = es.risk.exact_risk(es.Model("poisson"), lambda y: y, 1, loss="stein").notes
    assert "the loss is infinite at 0" in note


def test_a_note_names_the_omitted_column_and_leaves_a_column_called_offset_alone():
    table = {"y": [1, 2, 3, 5, 4], "offset": [np.nan, 2, 3, 4, 6], "z": [1, np.nan, 2, 5, 1]}
    (note,) = es.omitted_variable_bias("y ~ offset", table, {"z": 3}).notes
    assert "'z' or 'offset'" in note


def test_widened_limits_lose_the_note_on_few_failures():
    table = {"time": [3, 5, 4, 9, 7, 12, 8, 20], "x": np.arange(8)}
    fit = es.regress("time ~ x", table, "lognormal")
    lost = set(fit.notes) - set(fit.widened().notes)
    assert [note.code for note in lost] == ["few-failures"]
