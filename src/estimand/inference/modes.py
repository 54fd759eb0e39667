"""What a table of failure modes adds to each mode's own answer."""

from collections.abc import Mapping

import numpy as np

from estimand.core.notes import Note
from estimand.data.reading import Reading
from estimand.inference.options import SIGNS, Options
from estimand.likelihood.covariates.weighting import at_size, overall_size
from estimand.nonparametric import Nonparametric
from estimand.nonparametric.incidence import Share, share_of

Shares = Mapping[tuple[str | None, str | None], Share]
"""By group and mode."""

INDEPENDENCE = Note(
    "independent-modes",
    "A mode's answer is for units on which the other modes have been removed. It assumes that the "
    "modes are independent, which these data cannot check.",
)


def shares_in(reading: Reading, options: Options) -> Shares:
    shares: dict[tuple[str | None, str | None], Share] = {}
    for group in reading.groups:
        # Under a formula, the shares differ between the conditions, and pooled ones describe none.
        if group.sample is None or group.modes is None or group.design:
            continue
        sample, weights = group.sample, group.weights
        if weights is not None and np.ptp(weights):
            sample = at_size(sample, weights, overall_size(sample, weights, []))
        whole = Nonparametric(sample)
        for code, mode in enumerate(group.modes.levels):
            is_its = group.modes.codes == code
            share = share_of(whole, is_its, options.alpha)
            share = share._replace(failures=int(group.sample.counts @ is_its))
            if -1 not in SIGNS[options.side]:
                share = share._replace(share_lower=0.0, incidence_lower=0.0)
            if 1 not in SIGNS[options.side]:
                share = share._replace(share_upper=1.0, incidence_upper=1.0)
            shares[group.keys["group"], mode] = share
    return shares
