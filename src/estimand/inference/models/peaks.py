"""Peaks over a threshold. The models describe the excesses, and their frequency is estimated."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from estimand.core.notes import Note
from estimand.data.extent import Extent
from estimand.data.peaks import Peaks
from estimand.distributions.curves import Curves
from estimand.distributions.exceedances import exceedances
from estimand.inference.contradiction import Contradiction
from estimand.inference.models.model import Draws, Model
from estimand.inference.models.sample import SampleModel
from estimand.inference.options import Options
from estimand.likelihood.model import Fitted
from estimand.nonparametric.estimator import NonparametricPeaks


class PeaksModel(Model):
    """Its curves are those of all the values, as far as they lie above the threshold."""

    peaks: Peaks

    def __init__(self, peaks: Peaks, options: Options) -> None:
        self.peaks, self.excesses = peaks, SampleModel(peaks.excesses, options)
        super().__init__(peaks.excesses, options, self.excesses)
        self.positive = bool(peaks.sample.upper.min() >= 0)

    @property
    def basis(self) -> Model:
        return self.excesses

    def flexible_curves(self) -> Curves:
        return exceedances(self.excesses.draws("flexible").curves, self.peaks)

    def family_draws(self) -> Draws:
        return self.excesses.draws("average").transformed(partial(exceedances, peaks=self.peaks))

    def curve_of(self, fitted: Fitted) -> Curves:
        return exceedances(self.excesses.curve_of(fitted), self.peaks)

    def fitted_curve(self, strategy: str) -> Curves:
        return exceedances(self.excesses.fitted_curve(strategy), self.peaks)

    @cached_property
    def nonparametric(self) -> NonparametricPeaks:
        return NonparametricPeaks(self.peaks)

    @cached_property
    def extent(self) -> Extent:
        return Extent.of(self.peaks.sample)

    @property
    def contradiction(self) -> Contradiction | None:
        return self.excesses.contradiction

    def notes(self, strategy: str) -> Iterator[Note]:
        peaks, is_peak = self.peaks, self.peaks.is_peak
        count, n = peaks.count, peaks.sample.n
        often = f"{count / peaks.years:.3g} a year" if peaks.years else f"{100 * count / n:.3g}%"
        yield Note(
            "peaks",
            f"{count:,} of the {n:,} values exceed the threshold {peaks.threshold:g} ({often}). "
            "The models describe their excesses over it, taken as independent, and the interval "
            "allows for the uncertainty in how often they occur.",
        )
        followers, runs = int((is_peak[1:] & is_peak[:-1]).sum()), int(np.diff(is_peak).sum())
        expected = is_peak.sum() ** 2 / is_peak.size
        # A sorted file changes sides once, and says nothing of the order in time.
        if runs > 2 and followers >= expected + max(4 * math.sqrt(expected), count / 5):
            yield Note(
                "clustered",
                f"{followers:,} of the {count:,} values above the threshold come right after "
                "another. If they belong to one event, keep only its largest; otherwise the "
                "interval is too narrow.",
            )
        yield from self.excesses.notes(strategy)
