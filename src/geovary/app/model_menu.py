"""The kinds of model on offer, and the formula that a user's choices spell."""

from collections.abc import Mapping

from geovary.families import resolve
from geovary.translation import tr

FAMILIES = {
    "nbinom2": tr("Counts (negative binomial)"),
    "gaussian": tr("Measurements (Gaussian)"),
    "binomial": tr("Yes or no, or successes in trials (binomial)"),
    "tweedie": tr("Amounts with zeros (Tweedie)"),
    "lognormal": tr("Positive amounts (lognormal)"),
    "gamma": tr("Positive amounts (gamma)"),
    "beta": tr("Shares between 0 and 1 (beta)"),
    "student": tr("Measurements with outliers (Student)"),
    "poisson": tr("Counts with no extra noise (Poisson)"),
    "nbinom1": tr("Counts, variance in step with the mean (nbinom1)"),
    "zi_nbinom2": tr("Counts with extra zeros (negative binomial)"),
    "zi_poisson": tr("Counts with extra zeros (Poisson)"),
    "delta_gamma": tr("Presence, then amount (delta gamma)"),
    "delta_lognormal": tr("Presence, then amount (delta lognormal)"),
    "delta_gengamma": tr("Presence, then amount (delta generalised gamma)"),
    "delta_beta": tr("Presence, then share (delta beta)"),
    "delta_truncated_nbinom2": tr("Presence, then count (hurdle negative binomial)"),
    "delta_truncated_nbinom1": tr("Presence, then count (hurdle nbinom1)"),
    "delta_truncated_poisson": tr("Presence, then count (hurdle Poisson)"),
    "truncated_nbinom2": tr("Counts that cannot be zero (truncated negative binomial)"),
    "truncated_nbinom1": tr("Counts that cannot be zero (truncated nbinom1)"),
    "truncated_poisson": tr("Counts that cannot be zero (truncated Poisson)"),
    "betabinomial": tr("Successes in trials, with extra noise (beta-binomial)"),
    "gengamma": tr("Positive amounts (generalised gamma)"),
    "ordinal": tr("Ordered categories (ordinal)"),
    "multinomial": tr("Categories with no order (multinomial)"),
    "cox": tr("Time to an event (Cox)"),
    "weibull": tr("Time to an event (Weibull)"),
}
METHODS = {
    "bayes": tr("Bayesian (quick, recommended)"),
    "mcmc": tr("Bayesian by sampling (slower)"),
    "reml": tr("Restricted maximum likelihood"),
    "ml": tr("Maximum likelihood"),
}
BASELINES = {
    "drift": tr("Each place has its own level and drift"),
    "both": tr("Each place has its own level; all share one trend"),
    "space": tr("Varies in space"),
    "time": tr("Varies in time"),
    "shared": tr("Shared: the same everywhere"),
}
ROLES = {
    "both": tr("Varies in space and time"),
    "space": tr("Varies in space"),
    "time": tr("Varies in time"),
    "spacetime": tr("Each place has its own trend"),
    "shared": tr("Shared: the same everywhere"),
    "curve": tr("Shared, but curved"),
    "breakpt": tr("Shared, and levels off at a threshold"),
    "group": tr("A group effect: each value has its own level"),
}
DELAYS = {
    "": tr("None: its value in the same period"),
    "lag": tr("Its value in one earlier period"),
    "lags": tr("Spread over this and earlier periods"),
}
OVER_TIME = ("drift", "both", "time", "spacetime")
# The log of an exposure is an offset only where the mean has a log link.
WITH_EXPOSURE = [
    name
    for name in FAMILIES
    if (family := resolve(name)).links[family.offset_part] == "log"
    and not (family.survival or family.categorical)
]


def formula(response: str, offset: str, baseline: str, covariates: Mapping[str, str]) -> str:
    """`response`, `offset` and the covariates are spelled as a formula has them.

    `baseline` is among BASELINES, and each covariate's value among ROLES.
    """

    def having(*wanted: str) -> list[str]:
        return [name for name, role in covariates.items() if role in wanted]

    terms = [offset] if offset else []
    terms += [*having("shared"), *(f"s({name})" for name in having("curve"))]
    terms += [f"breakpt({name})" for name in having("breakpt")]
    terms += [f"(1 | {name})" for name in having("group")]
    kinds = {"space": ["space"], "time": ["time"], "spacetime": ["spacetime"]}
    if baseline in ("drift", "both"):
        additive = ", interaction=False" if baseline == "both" else ""
        terms.append(f"vary({' + '.join(having('both')) or '1'}{additive})")
    else:
        kinds["space"].append("both")
        kinds["time"].append("both")
    for kind, wanted in kinds.items():
        if baseline == kind or having(*wanted):
            terms.append(f"{kind}({' + '.join([str(int(baseline == kind)), *having(*wanted)])})")
    return f"{response} ~ {' + '.join(terms) or '1'}"
