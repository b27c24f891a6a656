"""Whether a covariate's effect is the same at all times or at all cuts, and whether the baseline hazard fits."""

from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.observed.pearson_residuals import family_theta
from geovary.assess.wording import column_words
from geovary.errors import listing
from geovary.inference.separation.split import Separation
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

# The relative change, per sd of a covariate, in the Weibull's shape or in the widths of the categories.
_CHANGE_THAT_MATTERS = 0.08
# The root mean square of observed over expected events, less 1, among the stretches of follow-up.
_MISFIT_THAT_MATTERS = 0.2
_MOST_STRETCHES, _EVENTS_IN_EACH = 16, 25


def proportionality(fit: FittedModel) -> CheckRow | None:
    """Fails if hazards, or an ordinal response's odds, are not proportional in the covariate of some fixed effect."""
    design, latent = fit.design, fit.posterior.model
    family: Any = design.family
    if not (latent.family_hypers and (family.survival or family.categorical)):
        return None
    unbounded, baseline = Separation.of(latent).touched, baseline_hazard(fit)
    tested = [j for j, fixed in enumerate(design.fixed) if fixed.column.product and not unbounded[j]]
    # The test takes the baseline to be right.
    if not tested or (baseline and baseline.verdict == "fail"):
        return None
    z, change = _stretches_by_covariate(fit, tested)
    name = "proportional hazards" if family.survival else "proportional odds"
    wrong = np.flatnonzero((2 * len(z) * ndtr(-np.abs(z)) < CHANCE) & (np.abs(change) > _CHANGE_THAT_MATTERS))
    value = float(np.abs(z).max())
    if not len(wrong):
        finding = (
            tr("No covariate's hazard ratio clearly changes over the follow-up.")
            if family.survival
            else tr("No covariate's odds ratio clearly differs from one cut between categories to the next.")
        )
        return CheckRow(name, "pass", finding, "", value)
    columns = [design.fixed[tested[j]] for j in wrong[np.argsort(-np.abs(z[wrong]))]]
    names = listing([column_words(fixed.column) for fixed in columns])
    if family.survival:
        finding = tr(
            "The hazard ratio of {names} changes over the follow-up, so its estimate is an average.",
            names=names,
        )
        advice = tr(
            "Report it as one. For the early effect, end all follow-up sooner; and for survival curves, fit each "
            "group of that covariate apart."
        )
    else:
        finding = tr(
            "The odds ratio of {names} differs between the cuts, so its estimate is an average.", names=names
        )
        advice = tr(
            'Report it as one, or use family="multinomial", which gives each category its own effects.'
        )
    reason = (
        tr("its hazard ratio changes over time")
        if family.survival
        else tr("its odds ratio differs by category")
    )
    caveats = tuple(Caveat(reason, "global", fixed.name, 0) for fixed in columns)
    return CheckRow(name, "fail", finding, advice, value, caveats)


def _stretches_by_covariate(fit: FittedModel, tested: list[int]) -> tuple[Array, Array]:
    """For each fixed column, a score test of whether all the shapes or widths grow with it, and by what share per sd.

    The scores are cleared of those of the estimates, and their variance is taken from the rows themselves.
    """
    latent = fit.posterior.model
    response, eta = latent.response, latent.predictor(fit.posterior.estimate)
    likelihood = latent.family.likelihood(response.unweighted, family_theta(fit.posterior))
    scores, root = likelihood.sensitivities(eta)[0], np.sqrt(response.counts)[:, None]
    columns = latent.matrices[0][:, : latent.n_fixed].toarray()
    own = columns[:, tested] - columns[:, tested].mean(axis=0)
    own = own / np.maximum(own.std(axis=0), 1e-300) * scores.sum(axis=0)[:, None] * root
    slope = likelihood.gradient(eta)[1][0]
    estimated = np.column_stack([scores.T, slope, columns * slope[:, None]]) * root
    own -= estimated @ np.linalg.lstsq(estimated, own)[0]
    total, variance = (own * root).sum(axis=0), np.maximum((own * own).sum(axis=0), 1e-300)
    return total / np.sqrt(variance), total / variance


def baseline_hazard(fit: FittedModel) -> CheckRow | None:
    """Fails if the events are not spread over the follow-up as the fitted baseline says. It needs their exact times."""
    latent = fit.posterior.model
    family: Any = latent.family
    response, ended = latent.response, ~latent.response.censored
    if not family.survival or np.isfinite(response.bounds[1][~ended]).any():
        return None
    count = int(min(response.counts[ended].sum() // _EVENTS_IN_EACH, _MOST_STRETCHES))
    times = np.unique(response.values[ended])
    # A recorded time stands for all those nearer to it than to the next.
    last = np.quantile(
        response.values[ended], np.arange(1, max(count, 1)) / max(count, 1), method="inverted_cdf"
    )
    places = np.unique(np.searchsorted(times, last[last < times[-1]]))
    edges, free = (times[places] + times[places + 1]) / 2, sum(h.fixed is None for h in latent.family_hypers)
    if len(edges) <= free:
        return None
    theta, eta = family_theta(fit.posterior), latent.predictor(fit.posterior.estimate)[0]
    reached = np.minimum(
        family.log_baseline(np.append(edges, np.inf), theta)[:, None],
        family.log_baseline(response.values, theta),
    )
    expected = np.diff(np.exp(eta + reached) @ response.counts, prepend=0.0)
    observed = np.bincount(np.searchsorted(edges, response.values[ended]), response.counts[ended])
    statistic = float(np.sum((observed - expected) ** 2 / expected))
    misfit = float(np.sqrt(max(statistic - len(edges) + free, 0) / expected.sum()))
    if chdtrc(len(edges) - free, statistic) >= CHANCE or misfit <= _MISFIT_THAT_MATTERS:
        return CheckRow(
            "baseline hazard", "pass", tr("The events are spread over time as the model expects."), "", misfit
        )
    worst = int(np.argmax((observed - expected) ** 2 / expected))
    finding = tr(
        "The baseline hazard does not fit: from {start:,.3g} to {end:,.3g} there are {observed:,.0f} events, where the "
        "model expects {expected:,.0f}.",
        start=np.append(0, edges)[worst],
        end=np.append(edges, response.values.max())[worst],
        observed=observed[worst],
        expected=expected[worst],
    )
    advice = (
        tr('Use family="cox", whose hazard can rise and fall.')
        if len(latent.family_hypers) == 1
        else tr(
            "Give the baseline more freedom, with a larger df= or with knots= where it turns, in gv.families.cox()."
        )
    )
    advice = sentences(
        advice, tr("If times are rounded, give the bounds of each with censored(lower, upper).")
    )
    return CheckRow(
        "baseline hazard", "fail", finding, advice, misfit, (Caveat(tr("the baseline hazard does not fit")),)
    )
