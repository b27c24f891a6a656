"""Whether counts vary more, or are zero more often, than their family allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, ndtr

from geovary.assess.fitted import fitted_rows
from geovary.assess.lines import CHANCE, Doubt, Line
from geovary.results.cache import remembered
from geovary.results.fit import Fit

_RATIO_THAT_MATTERS = 1.15
_ZEROS_THAT_MATTER = 1.1
_HINT = 0.05


@dataclass(frozen=True)
class Dispersion:
    """ratio: the variance about the fit over the family's. p_value: of one so large."""

    ratio: float
    p_value: float

    @property
    def excessive(self) -> bool:
        return self.p_value < CHANCE and self.ratio > _RATIO_THAT_MATTERS


def is_binary(fit: Fit) -> bool:
    trials = fit.posterior.model.response.trials
    return fit.design.family.takes_trials and (trials is None or bool((trials <= 1).all()))


def has_fixed_dispersion(fit: Fit) -> bool:
    """Counts whose variance follows from their mean, so that extra noise can only go into the fields."""
    latent = fit.posterior.model
    return (
        latent.family.discrete
        and not is_binary(fit)
        and all(h.fixed is not None for h in latent.family_hypers)
    )


@remembered
def dispersion(fit: Fit) -> Dispersion:
    """A weighted mean of squared leave-one-out Pearson residuals, against its gamma approximation."""
    rows, response = fitted_rows(fit), fit.posterior.model.response
    information = rows.variance * (1 - rows.leverage)
    # A squared residual has variance about 2 + 1 / information, so rare counts say little.
    weights = information / (2 * information + 1) * (1 - rows.leverage)
    if response.trials is not None:
        weights = weights * (1 - 1 / np.maximum(response.trials, 1))
    weights = weights / weights.sum()
    squares = rows.residual**2
    ratio = float(weights @ squares)
    variance = weights**2 @ ((2 + 1 / information) / (1 - rows.leverage))
    if not has_fixed_dispersion(fit):  # such families have heavier tails than that formula knows
        variance = max(variance, weights**2 @ (squares - ratio) ** 2)
    return Dispersion(ratio, float(gammaincc(1 / variance, ratio / variance)))


def remedy(fit: Fit) -> str:
    family = fit.design.family
    if family.name in ("poisson", "zi_poisson"):
        return f'Refit with family="{family.name.replace("poisson", "nbinom2")}".'
    if family.takes_trials:
        return (
            "Add a column that numbers the rows, and the term (1 | row), so that each has noise of its own."
        )
    return "Let the dispersion be estimated, try another count family, or look for outliers and missing covariates."


def overdispersion(fit: Fit) -> Line | None:
    if not fit.design.family.discrete or is_binary(fit):
        return None
    found = dispersion(fit)
    finding = (
        f"The counts vary {found.ratio:.2f} times as much about the fit as {fit.design.family.name} allows"
    )
    if found.ratio <= _RATIO_THAT_MATTERS:
        return Line("overdispersion", "pass", f"{finding}: no overdispersion that matters.", "", found.ratio)
    if not found.excessive:
        finding = (
            f"Overdispersion is neither shown nor ruled out: the ratio of variances is "
            f"{found.ratio:.2f}, and chance alone gives as much with probability {found.p_value:.2g}."
        )
        if found.p_value > _HINT:
            return Line("overdispersion", "pass", finding, "", found.ratio)
        return Line(
            "overdispersion", "note", finding, f"To see whether it matters: {remedy(fit)}", found.ratio
        )
    harm = "Intervals are too narrow, and this overdispersion can be mapped as varying slopes."
    doubt = Doubt("the counts are overdispersed", "intervals")
    return Line("overdispersion", "fail", f"{finding}. {harm}", remedy(fit), found.ratio, (doubt,))


def excess_zeros(fit: Fit) -> Line | None:
    family = fit.design.family
    if is_binary(fit) or not (family.discrete or family.name == "tweedie"):
        return None
    observed = int((fit.posterior.model.response.values == 0).sum())
    if observed == 0:
        return Line("excess zeros", "pass", "There are no zeros.", "", 0.0)
    chances = fitted_rows(fit).zero
    expected, sd = float(chances.sum()), np.sqrt(chances @ (1 - chances))
    ratio = observed / max(expected, 1e-3)
    finding = f"There are {observed:,} zeros, where the model expects {expected:,.0f}."
    # With few expected the count is nearly Poisson, whose tail is longer than the normal one.
    p_value = (
        1 - gammaincc(observed, expected) if expected < 10 else ndtr((expected + 0.5 - observed) / max(sd, 1))
    )
    if p_value >= CHANCE or ratio <= _ZEROS_THAT_MATTER:
        return Line("excess zeros", "pass", finding, "", ratio)
    better = {
        "poisson": '"nbinom2", then "zi_nbinom2"',
        "tweedie": '"delta_gamma"',
        "nbinom1": '"zi_nbinom2"',
    }
    better["nbinom2"] = better["nbinom1"]
    advice = "Check that no zero stands for a missing value."
    if family.name in better:
        advice += f" Then try family={better[family.name]}."
    return Line(
        "excess zeros", "fail", finding, advice, ratio, (Doubt("there are more zeros than the model allows"),)
    )
