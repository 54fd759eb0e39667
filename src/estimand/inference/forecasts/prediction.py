"""Forecasts from outlooks: of one sample, or of competing failure modes."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from estimand.core.errors import InputError
from estimand.core.notes import Note
from estimand.data.sample import Floats
from estimand.inference import notes
from estimand.inference.background import background_notes
from estimand.inference.forecasts.counts import Counts, drawn_counts, fitted_counts, present_rates
from estimand.inference.forecasts.fleet import Fleet, Window
from estimand.inference.forecasts.outlooks import Hazard, Outlook
from estimand.inference.forecasts.result import Forecast, Period
from estimand.inference.options import SIGNS

MAX_COUNTS = 30_000_000
_MOMENT = 0.02  # of the data's range


class Numbers(NamedTuple):
    """Each array has an entry for each period."""

    totals: Floats
    """The expected running total."""
    lower: Floats
    upper: Floats
    """The limits: a row for the periods' own counts, and one for the running totals."""
    draws: int


def predict(outlooks: Sequence[Outlook], fleet: Fleet, window: Window) -> list[Numbers]:
    """The numbers of modes that compete for one fleet. With several, their sum comes first."""
    families = dict.fromkeys(name for outlook in outlooks for name in outlook.rivals) or [None]
    rows, outermost = range(len(outlooks) + (len(outlooks) > 1)), list[Numbers]()
    for family in families:
        prediction = _Prediction([outlook.under(family) for outlook in outlooks], fleet, window)
        found = list(map(prediction.numbers, rows))
        outermost = [
            old._replace(
                lower=np.minimum(old.lower, new.lower), upper=np.maximum(old.upper, new.upper)
            )
            for old, new in zip(outermost or found, found, strict=True)
        ]
    return outermost


class _Prediction:
    """Of modes that compete for one fleet. With several, row 0 is their sum."""

    def __init__(self, outlooks: Sequence[Outlook], fleet: Fleet, window: Window) -> None:
        self.outlooks, self.fleet, self.window = outlooks, fleet, window
        self.draws = max(outlook.draws for outlook in outlooks)
        if (len(outlooks) + 1) * len(window.ends) * self.draws > MAX_COUNTS:
            raise InputError(
                f"the periods times the modes and draws exceed the limit of {MAX_COUNTS:,}; "
                "take a longer step, or fewer draws"
            )

    def numbers(self, row: int) -> Numbers:
        weights = np.ones(self.draws)
        outlook = self.outlooks[max(row - 1, 0)]
        if outlook.is_posterior and self.fleet.size and self._rates[row].any():
            weights = self._rates[row]
        beyond, extra = outlook.unseen(self.fleet, self.window)
        rank = math.floor(outlook.model.options.alpha * (self.draws + 1) + 1e-9)
        low, high = (
            np.array([it, it.cumsum(axis=0)])
            for it in (self._low.drawn[row], self._high.drawn[row])
        )
        lower = np.partition(low, rank - 1)[..., rank - 1]
        high += np.resize(extra, self.draws)
        share = 1 - (rank - 0.5) / self.draws
        upper = beyond + np.quantile(high, share, axis=2, weights=weights, method="inverted_cdf")
        is_open = (beyond > 0) | (outlook.is_bound and self.fleet.size > 0)
        return Numbers(np.where(is_open, math.nan, self._totals[row]), lower, upper, self.draws)

    @cached_property
    def _rates(self) -> Floats:
        """Weighted by these, the posterior is that after one more failure, just now.

        The posterior suits data that end at a failure. A fleet's end at a date, and after few
        failures the upper limit would then miss twice as often as stated. For a constant rate,
        this gives the exact conditional limit.
        """
        model = self.outlooks[0].model
        extent = model.extent
        span = extent.most - (0.0 if model.positive else extent.least)
        moment = max(_MOMENT * span, *(it.model.recording.step for it in self.outlooks), 1e-150)
        return present_rates(self._padded([it.low for it in self.outlooks]), self.fleet, moment)

    def _padded(self, hazards: list[Hazard]) -> list[Hazard]:
        def padded(hazard: Hazard) -> Hazard:
            return lambda age: np.resize(hazard(age), self.draws)

        pairs = zip(hazards, self.outlooks, strict=True)
        return [hazard if it.draws == self.draws else padded(hazard) for hazard, it in pairs]

    def _drawn(self, hazards: list[Hazard]) -> Counts:
        seed = self.outlooks[0].model.options.seed
        return drawn_counts(self._padded(hazards), self.draws, self.fleet, self.window, seed)

    @cached_property
    def _low(self) -> Counts:
        return self._drawn([outlook.low for outlook in self.outlooks])

    @cached_property
    def _high(self) -> Counts:
        if all(outlook.low is outlook.high for outlook in self.outlooks):
            return self._low
        return self._drawn([outlook.high for outlook in self.outlooks])

    @cached_property
    def _totals(self) -> Floats:
        fitted = [outlook.fitted for outlook in self.outlooks if outlook.fitted]
        if len(fitted) < len(self.outlooks):
            return np.median(self._low.expected.cumsum(axis=1), axis=2)
        totals = fitted_counts(fitted, self.fleet, self.window).cumsum(axis=1)
        highest = [it.fitted_high or own for it, own in zip(self.outlooks, fitted, strict=True)]
        if highest != fitted:
            others = fitted_counts(highest, self.fleet, self.window).cumsum(axis=1)
            totals[~np.isclose(totals, others, rtol=1e-9, atol=0)] = math.nan
        return totals


def forecast_from(
    outlook: Outlook, numbers: Numbers, fleet: Fleet, window: Window, more: Sequence[Note] = ()
) -> Forecast:
    model, options = outlook.model, outlook.model.options
    values = np.array([np.diff(numbers.totals, prepend=0.0).clip(0), numbers.totals])
    lower, upper = np.zeros_like(values), np.full_like(values, fleet.size)
    # A fraction of a failure is expected even where none is nearly certain.
    if -1 in SIGNS[options.side]:
        lower = np.fmin(numbers.lower, np.floor(values + 1e-9))
    if 1 in SIGNS[options.side]:
        upper = np.minimum(np.fmax(numbers.upper, np.ceil(values - 1e-9)), fleet.size)
    each, so_far = np.stack([values, lower, upper], axis=2)
    table = np.column_stack([[0.0, *window.ends[:-1]], window.ends, each, so_far])
    older = fleet.passing(model.extent.most, window, window.horizon)
    value, least, most = so_far[-1].tolist()
    return Forecast(
        value=value,
        lower=least,
        upper=most,
        level=options.level,
        side=options.side,
        strategy=outlook.strategy,
        running=fleet.size,
        periods=tuple(Period(*row) for row in table.tolist()),
        beyond_data=older > 0,
        notes=(outlook.why, *_notes(outlook, fleet, window, older, math.isnan(value)), *more),
        draws=numbers.draws,
        seed=options.seed,
        window=window,
        model=model,
    )


def _notes(
    outlook: Outlook, fleet: Fleet, window: Window, older: int, has_no_value: bool
) -> Iterator[Note]:
    model = outlook.model
    most = model.terms.amount(float(f"{model.extent.most:.6g}"))
    text = f"No unit gets older than the data, which end at {most}."
    if older:
        result = "so the forecast is partly an extrapolation, which the sample cannot check"
        if outlook.strategy == "nonparametric":
            result = "so with no model there is no estimate, and the upper limit counts them all"
        text = (
            f"Of the {fleet.size:,} {model.terms.word('units', health='patients')}, {older:,} "
            f"will get older than the data, which end at {most}, {result}."
        )
    yield Note("reach", text)
    if has_no_value and not (older and outlook.strategy == "nonparametric"):
        yield Note("no-value", "The data bound the number of failures, but give no estimate of it.")
    text = "Every right-censored unit is taken to be still in service, and to age at the same pace."
    if fleet.expired:
        text += f" Those already out of warranty, {fleet.expired:,}, are not counted."
    yield Note("in-service", text)
    if (side := model.options.side) != "both":
        yield Note("one-sided", f"Only the {side} limit was asked for, so the other end is open.")
    if outlook.strategy == "nonparametric" or outlook.is_bound:
        yield from (Note("reading", note) for note in model.sample.notes)
        yield from background_notes(model.sample, outlook.strategy != "nonparametric")
    else:
        cautions = notes.on_the_model(model, outlook.strategy)
        yield from dict.fromkeys(note for note in cautions if note.code != "rounded")
