"""Estimating equations, with sandwich standard errors."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimand.core.arrays import Floats
from estimand.core.keywords import checks_keywords
from estimand.core.notes import Note
from estimand.data.wording import LONGEST_LIST, listed
from estimand.estimators.equations.search import Root, find_root
from estimand.estimators.equations.sign_changes import Section
from estimand.estimators.equations.system import System
from estimand.estimators.inputs import by_name
from estimand.estimators.outcomes import RootError
from estimand.estimators.result import Result, withheld
from estimand.estimators.sandwich import Covariance, cluster_codes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Result):
    """A root of estimating equations. Its `cov` is the sandwich."""

    cov_type: str
    outcome: str
    """ "root" or "several roots"; or, with no standard errors, "not smooth", "flat", "boundary"."""
    roots: tuple[dict[str, float], ...]
    """Every root that was found, beginning with `params`."""
    influence: Floats
    """n by p: about how far each row moves each estimate, H^-1 q_i."""
    inverse_bread: Floats
    """H^-1. For the score of a correct likelihood it is the model's own covariance."""

    _more_json_keys = ("cov_type", "outcome", "roots")


@checks_keywords
def solve(
    function: Callable[[Floats, Any], Any],
    data: Any,
    start: Any,
    *,
    names: Sequence[str] | None = None,
    bounds: Any = None,
    cov: str | None = None,
    cluster: Any = None,
    lags: int | None = None,
) -> Solution:
    """Find the parameters at which each column of `function(theta, data)` sums to zero.

    Args:
        function: Takes the parameters as an array, which can also be read by name, and returns n
            rows by p equations. To stack estimators, put their columns side by side. It is also
            called far from the root, and may return NaN or raise a ValueError where undefined.
        data: Anything. It is only passed on to `function`. A `Sample` arrives with one unit a row
            in place of its counts, and its other parts are for `function` to use.
        start: p numbers, or a mapping from names to numbers. A list of these looks for several
            roots. The estimate is the root from the first start; with one parameter, the nearest.
        names: The parameters' names; otherwise theta0, theta1 and so on.
        bounds: A pair (lower, upper) for each parameter, or a mapping from names to pairs.
        cov: As in `regress`: "HC0" (the default), "HC1", "CR0", "CR0_G", "CR1" (the default with
            `cluster`), "newey_west" or "newey_west_adjusted".
        cluster: A column's name, or a label for each row: rows with one label may depend on each
            other. The limits then use Student's t, on one less than the number of clusters.
        lags: Rows up to this far apart may depend on each other (Newey and West 1987).

    Raises:
        InputError: The function fails at the start, or returns the wrong shape.
        RootError: There is no estimate. Its `outcome` names the reason.
    """
    with np.errstate(all="ignore"):
        system = System(function, data, start, names, bounds)
        clusters = cluster_codes(cluster, data, system.n)
        return _solution(system, Covariance.chosen(cov, clusters, lags, system.n))


def _solution(system: System, covariance: Covariance) -> Solution:
    n, p = system.n, system.p
    root, places, notes = _roots(system)
    if root.local is None:
        influence, inverse = np.broadcast_to(np.nan, (n, p)), np.full((p, p), np.nan)
        cov = inverse
    else:
        influence, inverse = root.local.influence, root.local.inverse
        cov, exact, unit = covariance.meat(influence) * covariance.factor(n, p), root.exact, "row"
        if covariance.groups and not exact:  # as for a parameter that one cluster has to itself
            exact = tuple(np.flatnonzero(cov.diagonal() < (1e-5 * root.local.se) ** 2))
            unit = "cluster"
        if exact:
            cov = withheld(cov, exact)
            text = f"No {unit} disagrees about {listed([system.names[j] for j in exact])}"
            notes += (Note("no-spread", f"{text}, so the data give no standard error."),)
    roots = tuple(by_name(system.names, theta) for theta in places)
    return Solution(
        method="Estimating equations",
        params=roots[0],
        cov=cov,
        n=n,
        df=covariance.df(),
        notes=notes + covariance.notes,
        cov_type=covariance.kind,
        outcome="several roots" if len(roots) > 1 else root.outcome,
        roots=roots,
        influence=influence,
        inverse_bread=inverse,
        _bounds=system.bounds,
    )


def _roots(system: System) -> tuple[Root, list[Floats], tuple[str, ...]]:
    """The chosen root, the places of all, and the notes."""
    found, failures = [], []
    for start in system.starts:
        try:
            found.append(find_root(system, start))
        except RootError as error:
            failures.append(error)
    if not found:
        raise failures[0]
    root, first = found[0], system.starts[0].theta
    others = [other.theta for other in found]
    if system.p == 1 and root.local and not root.exact:
        se = float(root.local.se[0])
        far = 100 * math.sqrt(system.n) + 4 * abs(float(root.theta[0])) / se
        fall = root.straight and system.total(root.theta + far * se).item()
        if not abs(fall * root.local.inverse.item() / se + far) < 1e-4 * far:  # not a straight line
            crossings = Section(system, root.local.point).others(se)
            others += [np.array([crossing.place]) for crossing in crossings]
    if len(others) > 1 and system.p == 1:  # Newton's method may leap over a root
        best = min(others, key=lambda x: abs(x - first)[0])
        if best is not root.theta and (point := system.at(best)):
            with suppress(RootError):
                root = find_root(system, point)
    places, notes = [root.theta], root.notes
    for theta in (other for other in others if other is not root.theta):
        same = 1e-12 * np.abs(theta) + (1e-3 * root.local.se if root.local else 0)
        if all((np.abs(theta - known) > same).any() for known in places):
            places.append(theta)
    if len(places) > 1:
        shown = "; ".join(map(system.describe, places[1:LONGEST_LIST]))
        more = "; ..." * (len(places) > LONGEST_LIST)
        text = f"There are several roots. The others found are {shown}{more}."
        notes += (Note("several-roots", f"{text} Choose by the start or by bounds."),)
    if failures:
        text = f"{len(failures)} of {len(system.starts)} starts failed: {failures[0]}."
        notes += (Note("failed-starts", text),)
    return root, places, notes
