"""Whether counts vary more, or are zero more often, than their family allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, ndtr

from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.observed.pearson_residuals import fitted_rows
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_RATIO_THAT_MATTERS = 1.15
_ZEROS_THAT_MATTER = 1.1
_HINT = 0.05


@dataclass(frozen=True)
class Dispersion:
    """The ratio of the counts' variance about the fit to the family's, and the chance of a ratio so large."""

    ratio: float
    p_value: float

    @property
    def excessive(self) -> bool:
        return self.p_value < CHANCE and self.ratio > _RATIO_THAT_MATTERS


def is_binary(fit: FittedModel) -> bool:
    return fit.design.family.is_binary(fit.posterior.model.response)


def has_fixed_dispersion(fit: FittedModel) -> bool:
    """Whether a count's variance follows from its mean, so that extra noise can only go into the fields."""
    latent = fit.posterior.model
    return (
        latent.family.discrete
        and not is_binary(fit)
        and all(h.fixed is not None for h in latent.family_hypers)
        and len(latent.family.mean_parts) == len(latent.family.parts)
    )


@cached
def dispersion(fit: FittedModel) -> Dispersion:
    """The weighted mean of the squared leave-one-out Pearson residuals, with a p-value from a gamma distribution."""
    rows, response = fitted_rows(fit), fit.posterior.model.response
    information = rows.variance * (1 - rows.leverage)
    # A squared residual has variance about 2 + 1 / information, so rare counts say little.
    weights = information / (2 * information + 1) * (1 - rows.leverage)
    weights = weights * fit.design.family.dispersion_weights(response)
    weights = weights / (weights @ response.counts)
    squares = rows.residual**2
    ratio = float(weights @ (response.counts * squares))
    weights = weights * np.sqrt(response.counts)
    variance = weights**2 @ ((2 + 1 / information) / (1 - rows.leverage))
    if not has_fixed_dispersion(fit):  # such families have heavier tails than that formula knows
        variance = max(variance, weights**2 @ (squares - ratio) ** 2)
    return Dispersion(ratio, float(gammaincc(1 / variance, ratio / variance)))


def has_unmodelled_noise(fit: FittedModel) -> bool:
    """Whether counts are overdispersed under a family that has no parameter to take that up."""
    return has_fixed_dispersion(fit) and dispersion(fit).excessive


def overdispersion(fit: FittedModel) -> CheckRow | None:
    """Fails if counts vary more about the fit than their family allows."""
    if not fit.design.family.discrete or is_binary(fit):
        return None
    found, advice = dispersion(fit), fit.design.family.overdispersion_advice
    values = {"ratio": found.ratio, "family": fit.design.family.name}
    if found.ratio <= _RATIO_THAT_MATTERS:
        finding = tr(
            "The counts vary {ratio:.2f} times as much about the fit as {family} allows: no overdispersion "
            "that matters.",
            **values,
        )
        return CheckRow("overdispersion", "pass", finding, "", found.ratio)
    if not found.excessive:
        finding = tr(
            "Overdispersion is neither shown nor ruled out: the ratio of variances is {ratio:.2f}, "
            "and chance alone gives as much with probability {p_value:.2g}.",
            ratio=found.ratio,
            p_value=found.p_value,
        )
        if found.p_value > _HINT:
            return CheckRow("overdispersion", "pass", finding, "", found.ratio)
        return CheckRow(
            "overdispersion",
            "note",
            finding,
            tr("To see whether it matters: {advice}", advice=advice),
            found.ratio,
        )
    finding = tr(
        "The counts vary {ratio:.2f} times as much about the fit as {family} allows. Intervals are too "
        "narrow, and this overdispersion can be mapped as varying slopes.",
        **values,
    )
    caveat = Caveat(tr("the counts are overdispersed"), "intervals")
    return CheckRow("overdispersion", "fail", finding, advice, found.ratio, (caveat,))


def excess_zeros(fit: FittedModel) -> CheckRow | None:
    """Fails if there are more zeros than the fitted model expects."""
    family, response = fit.design.family, fit.posterior.model.response
    # Zeros that may lie within censored rows cannot be counted.
    if is_binary(fit) or not family.implies_zeros or (response.censored & (response.bounds[0] == 0)).any():
        return None
    observed = round(float((response.values == 0) @ response.counts))
    if observed == 0:
        return CheckRow("excess zeros", "pass", tr("There are no zeros."), "", 0.0)
    chances = fitted_rows(fit).zero
    expected, sd = float(chances @ response.counts), np.sqrt(chances * (1 - chances) @ response.counts**2)
    ratio = observed / max(expected, 1e-3)
    finding = tr(
        "There are {observed:,} zeros, where the model expects {expected:,.0f}.",
        observed=observed,
        expected=expected,
    )
    # With few expected the count is nearly Poisson, whose tail is longer than the normal one.
    p_value = (
        1 - gammaincc(observed, expected) if expected < 10 else ndtr((expected + 0.5 - observed) / max(sd, 1))
    )
    if p_value >= CHANCE or ratio <= _ZEROS_THAT_MATTER:
        return CheckRow("excess zeros", "pass", finding, "", ratio)
    advice = sentences(tr("Check that no zero stands for a missing value."), family.zeros_advice)
    return CheckRow(
        "excess zeros",
        "fail",
        finding,
        advice,
        ratio,
        (Caveat(tr("there are more zeros than the model allows")),),
    )
