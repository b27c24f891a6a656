"""y ~ Binomial(trials, p)"""

from dataclasses import dataclass

import numpy as np
from scipy.special import polygamma

from geovary.arrays import Array
from geovary.families.calculus import Jet, softplus
from geovary.families.distributions.counts import Counts, beta_above
from geovary.families.family import Predictor
from geovary.families.likelihood import Univariate
from geovary.families.links import LINKS, PROBABILITY_LINKS, ProbabilityLink
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.translation import sentences, tr


class BinomialLikelihood(Univariate):
    def __init__(self, response: Response, link: ProbabilityLink) -> None:
        self.link, self.values, self.trials = link, response.values, response.multiplier
        self.constant = response.log_combinations

    def jet(self, eta: Array, order: int) -> Jet:
        if self.link is PROBABILITY_LINKS["logit"]:
            # The log odds are eta itself, which halves the work.
            jet = [-self.trials * term for term in softplus(eta, order)]
            jet[0] += self.values * eta
            if order > 0:
                jet[1] += self.values
        else:
            failures = self.trials - self.values
            sides = zip(self.link.success(eta, order), self.link.failure(eta, order), strict=True)
            jet = [self.values * success + failures * failure for success, failure in sides]
        jet[0] += self.constant
        return jet


@dataclass(frozen=True, kw_only=True, repr=False)
class Binomial(Counts):
    """0 or 1, or successes out of the model's `trials=`.

    Args:
        link: "logit", "probit" or "cloglog".

    Example:
        >>> gv.families.binomial(link="probit")
    """

    link: str = "logit"

    name = "binomial"
    inputs = ("trials",)
    per = "trial"
    concave = True
    overdispersion_advice = tr(
        "Add a column that numbers the rows, and the term (1 | row), so that each has noise of its own."
    )

    def __post_init__(self) -> None:
        self._choose("link", PROBABILITY_LINKS)

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (Predictor("mean", self.link, "mean"),)

    def _check(self, checks: Checks, response: Response) -> None:
        y, trials = response.values, response.trials
        checks.not_negative()
        checks.refuse(
            y != np.round(y),
            "fractions",
            tr(
                "Give the number of successes, and name the column of totals in trials=; or use "
                'family="beta".'
            ),
        )
        if trials is None:
            advice = tr('Name the column of totals in trials=, or use family="nbinom2".')
            if y.max() > 1 and ((y == y.min()) | (y == y.max())).all():
                coded = tr(
                    "Say which value is the event, as in ({name} == {largest:g}) ~ x, if these mean yes and no.",
                    name=checks.column if checks.column.isidentifier() else "y",
                    largest=y.max(),
                )
                advice = sentences(coded, advice)
            checks.refuse(y > 1, "values above 1", advice)
        else:
            checks.refuse(
                ~np.isfinite(trials) | (trials < 1) | (trials != np.round(trials)),
                "trials that are not whole numbers of at least 1",
                tr("Correct the trials, or make the response empty in those rows."),
                trials,
            )
            checks.refuse(
                y > trials, "more successes than trials", tr("trials= must name successes plus failures.")
            )
        checks.not_all_zero()
        checks.require(
            (y < response.multiplier).any(), "has no failures", tr("Check the column and its trials.")
        )

    def open_sides(self, response: Response) -> Array:
        y, trials = response.values, response.multiplier
        return np.where(trials > 0, 1.0 * (y == trials) - (y == 0), np.nan)[None]

    def start(self, response: Response) -> Array:
        y, trials = response.values, response.multiplier
        overall = (y.sum() + 0.5) / (trials.sum() + 1)
        # Half an event of the rarer kind, at the overall rate: rare outcomes start near their own level.
        weight = 0.5 / min(overall, 1 - overall)
        return LINKS[self.link].forward((y + weight * overall) / (trials + weight))[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        return BinomialLikelihood(response, PROBABILITY_LINKS[self.link])

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        link = PROBABILITY_LINKS[self.link]
        return rows.multiplier * np.exp(link.success(eta[0], 0)[0] + link.failure(eta[0], 0)[0])

    def _at_most(self, count: Array, eta: Array, theta: Array, rows: Response) -> Array:
        rest = rows.multiplier - count
        return np.where(rest > 0, beta_above(count + 1, np.maximum(rest, 1), self.mean(eta, theta)), 1.0)

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        return np.asarray(rng.binomial(np.asarray(rows.multiplier, np.int64), self.mean(eta, theta)), float)

    def _link_variance(self, part: int, eta: Array, theta: Array, rows: Response) -> Array:
        """From the variance of the logit of a Beta(n p + 1/2, n q + 1/2) share."""
        p, slope = LINKS[self.link].inverse(eta[0, :1]), LINKS[self.link].jet(eta[0, :1], 1)[1]
        logit = polygamma(1, rows.multiplier * p + 0.5) + polygamma(1, rows.multiplier * (1 - p) + 0.5)
        return np.broadcast_to(logit * (p * (1 - p) / slope) ** 2, eta.shape[1:])

    def is_binary(self, response: Response) -> bool:
        return bool((response.multiplier <= 1).all())

    def dispersion_weights(self, response: Response) -> Array:
        return 1 - 1 / np.maximum(response.multiplier, 1)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str | None:
        return "" if self.is_binary(response) else None
