"""The methods paragraph, which describes only what was done for these results."""

from collections.abc import Iterable, Iterator

from estimand import __version__
from estimand.core.notes import Note
from estimand.data.background import Background
from estimand.distributions.mixtures import WINSORISED_AT
from estimand.families.presets import CURE_PRIOR
from estimand.inference.flexible.tail import FAR_SLOPE
from estimand.inference.groups import GroupEstimates
from estimand.inference.intervals.likelihood import ENVELOPE_EVENTS
from estimand.inference.models.model import Model
from estimand.inference.results import ConditionalEstimate, Estimate
from estimand.nonparametric.curve import CURVE_NAMES
from estimand.nonparametric.life_table import ReverseLifeTable
from estimand.nonparametric.turnbull import Turnbull
from estimand.numerics.weights import CRITERIA, PLAUSIBLE
from estimand.report.text.parts import percent

_CENSORING = {
    "right": "right censoring",
    "left": "left censoring",
    "interval": "interval censoring",
}


def methods_paragraph(results: GroupEstimates) -> str:
    estimates = [outcome.result for outcome in results.estimates if outcome.result]
    if not estimates:
        return ""
    by_strategy: dict[str, list[Estimate]] = {}
    for estimate in estimates:
        by_strategy.setdefault(estimate.strategy, []).append(estimate)
    sentences = [*_opening(results, estimates), *_on_the_backgrounds(estimates)]
    if isinstance(estimates[0], ConditionalEstimate):
        from estimand.report.text.covariate_view import on_the_model

        sentences += on_the_model(estimates[0])
    if any(_has_note(estimate, "weights") for estimate in estimates):
        sentences.append(
            "The likelihood was weighted by the sampling weights, and scaled down by each "
            "quantity's own design effect."
        )
    for strategy, some in by_strategy.items():
        subject = f"Estimates marked “{strategy}”" if len(by_strategy) > 1 else "Estimates"
        for estimate in some:
            sentences += _on_the_estimate(estimate, subject)
    modelled = [estimate for estimate in estimates if estimate.strategy != "nonparametric"]
    for estimate in modelled:
        mixed = len({other.interval for other in modelled}) > 1
        sentences += _on_the_limits(estimate, mixed, len(modelled) < len(estimates))
    sentences += _closing(results, modelled)
    return " ".join(dict.fromkeys(sentences))


def _has_note(estimate: Estimate, code: str) -> bool:
    return any(note.code == code for note in estimate.notes)


def _joined(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def _opening(results: GroupEstimates, estimates: list[Estimate]) -> Iterator[str]:
    options, candidates = results.options, results.options.candidates
    limits = (
        f"two-sided {percent(options.level)} confidence intervals"
        if options.side == "both"
        else f"one-sided {percent(options.level)} {options.side} confidence limits"
    )
    fits = {getattr(e, "joint", e.model) for e in estimates}
    apart = ", for each group separately" * (len(fits) > 1)
    yield f"Estimates and {limits} were computed with estimand {__version__}{apart}."
    if any(e.strategy != "nonparametric" and e.model.ensemble.usable for e in estimates):
        seen = [name for kind, name in _CENSORING.items() if any(e.data[kind] for e in estimates)]
        seen += ["left truncation"] * any(e.model.sample.late.any() for e in estimates)
        allowing = f", allowing for {_joined(seen)}" if seen else ""
        names = _joined(candidate.model.name for candidate in candidates)
        if len(candidates) == 1:
            yield f"The {names} family was fitted by maximum likelihood{allowing}."
            return
        priors = ""
        if len({candidate.prior for candidate in candidates}) > 1:
            priors = f" and prior weights of {_joined(f'{c.prior:g}' for c in candidates)}"
        if all(e.strategy in ("flexible", "nonparametric") for e in estimates):
            yield f"The candidate families were {names}{priors.replace(' and', ', with', 1)}."
            yield from [f"The likelihood allowed for {_joined(seen)}."] if seen else ()
            return
        yield (
            f"The candidate families ({names}) were fitted by maximum likelihood{allowing}, and "
            f"weighted by {CRITERIA[options.criterion]}{priors}; those with at least "
            f"{percent(PLAUSIBLE)} of the largest weight were counted as plausible."
        )
        if any(c.status == "set aside" for e in estimates for c in e.candidates):
            yield "A candidate with an unbounded likelihood or too few observations was set aside."


def _on_the_backgrounds(estimates: list[Estimate]) -> Iterator[str]:
    for estimate in estimates:
        if estimate.model.sample.background and estimate.strategy != "nonparametric":
            yield on_the_excess(estimate.model.sample.background)
            yield (
                "Results are all-cause: relative survival times the mean of the sample's expected "
                "survival curves."
            )


def on_the_excess(table: Background) -> str:
    return (
        "The models describe the hazard in excess of the general population's at each person's "
        f"attained age{' and sex' * (len(table.tables) > 1)} ({table.name})."
    )


def _on_the_estimate(estimate: Estimate, subject: str) -> Iterator[str]:
    target, several = estimate.target, len(estimate.candidates) > 1
    if estimate.strategy == "nonparametric":
        yield from _on_the_curve(estimate, subject)
    elif estimate.interval == "bound":
        return
    elif estimate.strategy == "flexible":
        yield (
            f"{subject} are posterior medians under a flexible curve: the log odds of the "
            "distribution function are piecewise linear, with a prior on the log slopes that is a "
            "mixture of Gaussian processes, each centred on one candidate's shape."
        )
        if _has_note(estimate, "rounded"):
            yield "Rounded values were taken as intervals; results are for the values as recorded."
        yield from on_the_prior(estimate.model, estimate.notes)
    elif not several:
        yield f"{subject} take that family as true."
    elif estimate.strategy == "select":
        yield f"{subject} are those of the candidate with the largest weight."
    else:
        yield (
            f"{subject} come from the weighted mixture of the plausible candidates' distribution "
            "functions, each fitted to all the data."
        )
        if target.needs_finite_mean or target.area_until is not None:
            most = f"{WINSORISED_AT:g} times their weighted median"
            yield f"In a mean, no candidate counted for over {most}."
    if peaks := estimate.model.peaks:
        law = "Poisson" if peaks.years and target.return_period else "binomial"
        yield (
            f"Only the excesses over {peaks.threshold:g} were modelled. Their frequency was drawn "
            f"from its {law} posterior under Jeffreys' prior."
        )
    if target.definition:
        yield target.definition


def on_the_prior(model: Model, notes: Iterable[Note]) -> Iterator[str]:
    """What the flexible curve's prior says beyond the data."""
    candidates = model.options.candidates
    if favoured := [
        f"{c.model.name} by {c.curve_prior:g}" for c in candidates if c.curve_prior != 1
    ]:
        yield f"As a centre, the prior weight was multiplied for {_joined(favoured)}."
    if any(note.code == "cure" for note in notes):
        yield "The curve could level off, with a cured share that had a uniform prior."
        if forms := [candidate.model.name for candidate in candidates if candidate.cure]:
            share = percent(CURE_PRIOR)
            yield f"The cure forms of {_joined(forms)} had {share} of the prior weight."
    if model.basis.positive:
        yield (
            "Beyond the last event, the prior bounded the tail of a curve that did not level off, "
            f"which far out fell at least as fast as x^-{1 / FAR_SLOPE:.2f}."
        )


def _on_the_curve(estimate: Estimate, subject: str) -> Iterator[str]:
    curves, target = estimate.model.nonparametric, estimate.target
    assert curves is not None
    if estimate.n in (estimate.data["right"], estimate.data["left"]):
        yield "Where every unit was censored on one side, the bound needs no model."
        return
    curve = f"the {CURVE_NAMES[curves.curve.method]} curve"
    yield f"{subject} come from {curve}, with no model."
    if isinstance(curves.engine, Turnbull):
        yield f"Limits on {curve} invert its likelihood ratio, with a small-sample correction."
    elif curves.complete and target.quantile_share:
        interpolated = "interpolated " * (not curves.discrete)
        yield f"Limits for a quantile of complete data are {interpolated}order statistics."
    elif curves.complete and target.unit == "Probability" and target.on_curve(0.5):
        yield "Limits for a probability from complete data are binomial limits."
    else:
        mirrored = ", mirrored for left censoring" * isinstance(curves.engine, ReverseLifeTable)
        yield (
            f"Limits on {curve} come from the beta product of Fay, Brittain and Proschan (2013)"
            f"{mirrored}."
        )
        if target.needs_finite_mean or target.area_until is not None:
            yield "For a mean, that method is extended to the area under the survival curve."


def _on_the_limits(estimate: Estimate, mixed: bool, beside_curves: bool) -> Iterator[str]:
    """`mixed` is whether the estimates' limits were found in more than one way."""
    several, interval = len(estimate.candidates) > 1, estimate.interval
    limits = "model-based limits" if beside_curves else "limits"
    simulated = f"{estimate.draws:,} samples simulated under the observed design"
    if interval == "posterior" and estimate.strategy != "flexible":
        outermost = " under each plausible candidate, and the outermost of those"
        shared = outermost if several else ""
        yield (
            f"For the {estimate.target.name}, the {limits} are quantiles of {estimate.draws:,} "
            f"posterior draws of the parameters{shared} (seed {estimate.seed}). The prior is flat "
            "in location and log scale, and weak in any other shape."
        )
    elif interval == "posterior":
        yield (
            f"The {limits} are quantiles of {estimate.draws:,} curves drawn by Hamiltonian Monte "
            f"Carlo (seed {estimate.seed}); their frequentist coverage has been measured by "
            "simulation."
        )
        if estimate.model.nonparametric:
            rate = "" if estimate.model.is_weighted else " at twice the error rate"
            yield (
                f"Within the data, a limit was replaced by the nonparametric one{rate} where that "
                "was farther."
            )
    elif interval == "calibrated":
        subject = f"With under {ENVELOPE_EVENTS} events, the" if mixed else "The"
        yield (
            f"{subject} {limits} allow for the choice of model: they invert a test on the "
            "model-averaged tail area of the signed likelihood roots (Fletcher and Turek 2011), "
            f"calibrated on up to {simulated} from each plausible candidate with the target held "
            "at its trial value, repeating the fitting and weighting on each and taking the least "
            f"favourable candidate (seed {estimate.seed})."
            if several
            else f"{subject} {limits} invert the signed likelihood-root test, calibrated on "
            f"{simulated} with the target held at its trial value (seed {estimate.seed})."
        )
    elif interval == "exact":
        yield f"The {limits} of a quantile or probability are exact, from the noncentral t."
    elif interval == "envelope":
        how = "the outermost of the plausible candidates'" if several else "its"
        many = f"With {ENVELOPE_EVENTS} or more events, the"
        subject = "The" if estimate.model.sample.background else many
        yield f"{subject} {limits} are {how} profile-likelihood limits."
    elif interval == "bound":
        yield (
            "Where every unit was censored on the same side, the bound is the value at which that "
            "outcome has the stated error probability, given the known shape."
        )
    else:
        yield _on_usual_limits(estimate)


def _on_usual_limits(estimate: Estimate) -> str:
    several = len(estimate.candidates) > 1
    averaged = several and estimate.strategy != "select"
    if estimate.interval == "bootstrap":
        pooled = ", pooled over the candidates in proportion to their weights" * averaged
        how = f"percentiles of {estimate.draws:,} parametric bootstrap estimates{pooled}"
        how += f" (seed {estimate.seed})"
    else:
        name = "Wald" if estimate.interval == "wald" else "profile-likelihood"
        how = f"model-averaged {name} tail-area limits" if averaged else f"{name} limits"
    fault = " and do not allow fully for the choice of model" * several
    return (
        f"The limits are {how}; they are not calibrated{fault}, and can miss more often than "
        "stated."
    )


def _closing(results: GroupEstimates, modelled: list[Estimate]) -> Iterator[str]:
    for contrast in (outcome.result for outcome in results.contrasts if outcome.result):
        if contrast.interval == "posterior":
            yield f"Limits for the {contrast.kind} are quantiles over pairs of the groups' curves."
            continue
        scale = " on the log scale" * (contrast.kind == "ratio")
        yield (
            f"Limits for the {contrast.kind} between independent groups combine the groups' own "
            f"limits{scale}, by the method of variance estimates recovery (MOVER)."
        )
    if any(_has_note(estimate, "independent-modes") for estimate in modelled) or results.shares:
        whole = "estimated from all the failures together"
        if any(note.code == "series" for estimate in modelled for note in estimate.notes):
            whole = "taken as the modes in series, whose survival is the product of theirs"
        yield (
            "For each failure mode, the failures of the other modes were right-censored, which "
            f"assumes that the modes are independent. The whole unit was {whole}."
        )
    if results.shares:
        yield (
            "Cumulative incidences are Aalen-Johansen estimates, and the limits of the shares "
            "extend Clopper and Pearson's to weighted counts."
        )
    if any(estimate.beyond_data for estimate in modelled):
        yield "A result beyond the data is an extrapolation from the candidates' shapes."
