"""y ~ Binomial(trials, p)"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.families.calculus import Jet, softplus
from geovary.families.checks import Checks
from geovary.families.distributions.counts import Counts, beta_above
from geovary.families.likelihood import Univariate
from geovary.families.links import LINKS, PROBABILITY_LINKS, Probability
from geovary.families.response import Response


def _trials(trials: Array | None) -> Any:
    return 1.0 if trials is None else trials


class BinomialLikelihood(Univariate):
    def __init__(self, response: Response, link: Probability) -> None:
        self.link, self.values, self.trials = link, response.values, _trials(response.trials)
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
    """link: "logit", "probit" or "cloglog"."""

    link: str = "logit"

    name = "binomial"
    takes_trials = True

    def __post_init__(self) -> None:
        self._choose("link", PROBABILITY_LINKS)

    @property
    def links(self) -> tuple[str, ...]:
        return (self.link,)

    def _check(self, checks: Checks, response: Response) -> None:
        y, trials = response.values, response.trials
        checks.not_negative()
        checks.refuse(
            y != np.round(y),
            "fractions",
            'Give the number of successes, and name the column of totals in trials=; or use family="beta".',
        )
        if trials is None:
            checks.refuse(
                y > 1, "values above 1", 'Name the column of totals in trials=, or use family="nbinom2".'
            )
        else:
            checks.refuse(
                ~np.isfinite(trials) | (trials < 1) | (trials != np.round(trials)),
                "trials that are not whole numbers of at least 1",
                "Correct the trials, or make the response empty in those rows.",
                trials,
            )
            checks.refuse(
                y > trials, "more successes than trials", "trials= must name successes plus failures."
            )
        checks.not_all_zero()
        checks.require((y < _trials(trials)).any(), "has no failures", "Check the column and its trials.")

    def open_sides(self, response: Response) -> Array:
        y, trials = response.values, _trials(response.trials)
        return np.where(trials > 0, 1.0 * (y == trials) - (y == 0), np.nan)[None]

    def start(self, response: Response) -> Array:
        y, trials = response.values, _trials(response.trials)
        overall = (y.sum() + 0.5) / (np.broadcast_to(trials, y.shape).sum() + 1)
        # Half an event of the rarer kind, at the overall rate: rare outcomes start near their own level.
        weight = 0.5 / min(overall, 1 - overall)
        return LINKS[self.link].forward((y + weight * overall) / (trials + weight))[None]

    def bind(self, response: Response, working: Array) -> Univariate:
        return BinomialLikelihood(response, PROBABILITY_LINKS[self.link])

    def variance(self, eta: Array, theta: Array, trials: Array | None = None) -> Array:
        link = PROBABILITY_LINKS[self.link]
        return _trials(trials) * np.exp(link.success(eta[0], 0)[0] + link.failure(eta[0], 0)[0])

    def _at_most(self, count: Array, eta: Array, theta: Array, trials: Array | None) -> Array:
        rest = _trials(trials) - count
        return np.where(rest > 0, beta_above(count + 1, np.maximum(rest, 1), self.mean(eta, theta)), 1.0)

    def sample(
        self, rng: np.random.Generator, eta: Array, theta: Array, trials: Array | None = None
    ) -> Array:
        return np.asarray(rng.binomial(np.asarray(_trials(trials), np.int64), self.mean(eta, theta)), float)
