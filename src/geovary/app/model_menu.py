"""The kinds of model on offer, and the formula that a user's choices spell."""

from collections.abc import Mapping

from geovary.families import resolve

FAMILIES = {
    "nbinom2": "Counts (negative binomial)",
    "gaussian": "Measurements (Gaussian)",
    "binomial": "Yes or no, or successes in trials (binomial)",
    "tweedie": "Amounts with zeros (Tweedie)",
    "lognormal": "Positive amounts (lognormal)",
    "gamma": "Positive amounts (gamma)",
    "beta": "Shares between 0 and 1 (beta)",
    "student": "Measurements with outliers (Student)",
    "poisson": "Counts with no extra noise (Poisson)",
    "nbinom1": "Counts, variance in step with the mean (nbinom1)",
    "zi_nbinom2": "Counts with extra zeros (negative binomial)",
    "zi_poisson": "Counts with extra zeros (Poisson)",
    "delta_gamma": "Presence, then amount (delta gamma)",
    "delta_lognormal": "Presence, then amount (delta lognormal)",
}
METHODS = {
    "bayes": "Bayesian (quick, recommended)",
    "mcmc": "Bayesian by sampling (slower)",
    "reml": "Restricted maximum likelihood",
    "ml": "Maximum likelihood",
}
BASELINES = {
    "drift": "Each place has its own level and drift",
    "both": "Each place has its own level; all share one trend",
    "space": "Varies in space",
    "time": "Varies in time",
    "shared": "Shared: the same everywhere",
}
ROLES = {
    "both": "Varies in space and time",
    "space": "Varies in space",
    "time": "Varies in time",
    "spacetime": "Each place has its own trend",
    "shared": "Shared: the same everywhere",
    "curve": "Shared, but curved",
    "group": "A group effect: each value has its own level",
}
OVER_TIME = ("drift", "both", "time", "spacetime")
# The log of an exposure is an offset only where the mean has a log link.
WITH_EXPOSURE = [name for name in FAMILIES if (family := resolve(name)).links[family.offset_part] == "log"]
WITH_TRIALS = [name for name in FAMILIES if resolve(name).per]


def formula(response: str, offset: str, baseline: str, covariates: Mapping[str, str]) -> str:
    """`response`, `offset` and the covariates are spelled as a formula has them.

    `baseline` is among BASELINES, and each covariate's value among ROLES.
    """

    def having(*wanted: str) -> list[str]:
        return [name for name, role in covariates.items() if role in wanted]

    terms = [offset] if offset else []
    terms += [*having("shared"), *(f"s({name})" for name in having("curve"))]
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
