"""Families by name."""

import re
from typing import Any

from geovary.errors import GeovaryError
from geovary.families.distributions.beta import Beta
from geovary.families.distributions.betabinomial import Betabinomial
from geovary.families.distributions.binomial import Binomial
from geovary.families.distributions.cox import Cox
from geovary.families.distributions.delta import (
    DeltaBeta,
    DeltaGamma,
    DeltaGengamma,
    DeltaLognormal,
    DeltaTruncatedNbinom1,
    DeltaTruncatedNbinom2,
    DeltaTruncatedPoisson,
)
from geovary.families.distributions.gamma import Gamma
from geovary.families.distributions.gaussian import Gaussian
from geovary.families.distributions.gengamma import Gengamma
from geovary.families.distributions.hazards import Weibull
from geovary.families.distributions.lognormal import Lognormal
from geovary.families.distributions.multinomial import Multinomial
from geovary.families.distributions.nbinom1 import Nbinom1
from geovary.families.distributions.nbinom2 import Nbinom2
from geovary.families.distributions.ordinal import Ordinal
from geovary.families.distributions.poisson import Poisson
from geovary.families.distributions.student import Student
from geovary.families.distributions.truncated import TruncatedNbinom1, TruncatedNbinom2, TruncatedPoisson
from geovary.families.distributions.tweedie import Tweedie
from geovary.families.distributions.zero_inflated import ZiNbinom2, ZiPoisson
from geovary.families.family import Family
from geovary.names import did_you_mean, nearest
from geovary.parameters.priors import PRIORS
from geovary.translation import tr

# Each family, and the other names that it answers to.
_TABLE: dict[type[Family], tuple[str, ...]] = {
    Gaussian: ("normal",),
    Student: ("student_t", "t"),
    Lognormal: (),
    Gamma: (),
    Beta: (),
    Poisson: (),
    Nbinom1: (),
    Nbinom2: ("nbinom", "negative_binomial", "negbin", "nbinomial", "nb"),
    Binomial: ("bernoulli", "binary"),
    Tweedie: (),
    DeltaGamma: ("hurdle_gamma",),
    DeltaLognormal: ("hurdle_lognormal",),
    ZiPoisson: ("zero_inflated_poisson", "zip"),
    ZiNbinom2: ("zero_inflated_nbinom2", "zero_inflated_negative_binomial", "zi_nbinom", "zinb"),
    TruncatedPoisson: (),
    TruncatedNbinom1: (),
    TruncatedNbinom2: (),
    Betabinomial: (),
    Gengamma: ("generalised_gamma", "generalized_gamma"),
    DeltaGengamma: (),
    DeltaBeta: (),
    DeltaTruncatedPoisson: ("hurdle_poisson",),
    DeltaTruncatedNbinom1: ("hurdle_nbinom1",),
    DeltaTruncatedNbinom2: ("hurdle_nbinom2",),
    Ordinal: ("cumulative_logit", "proportional_odds"),
    Multinomial: ("categorical",),
    Weibull: (),
    Cox: ("coxph",),
}
NAMES = tuple(kind.name for kind in _TABLE)


def _key(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


_KINDS = {_key(name): kind for kind, aliases in _TABLE.items() for name in (kind.name, *aliases)}
# Names from other tools. Each is only suggested, as it means a slightly different model there.
_NEAREST_KINDS: dict[str, type[Family]] = {
    "quasipoisson": Nbinom1,
    "quasibinomial": Betabinomial,
    "logistic": Binomial,
}


def _kind(name: object) -> type[Family]:
    key = _key(name) if isinstance(name, str) else ""
    if key in _KINDS:
        return _KINDS[key]
    if key.startswith("delta") and (rest := _KINDS.get(key.removeprefix("delta"))):
        raise GeovaryError(
            tr(
                "A delta model adds zeros to a family of positive amounts or counts, and {name} is not one. "
                "Choose from {names}.",
                name=rest.name,
                names=", ".join(name for name in NAMES if name.startswith("delta")),
            )
        )
    kinds = _KINDS | _NEAREST_KINDS
    hint = did_you_mean(kinds[close].name for close in nearest(key, kinds)[:1])
    raise GeovaryError(
        f"There is no family {name!r}. {hint}Choose from {', '.join(NAMES)}; "
        "or, for options, pass an object such as gv.families.binomial(link='probit')."
    )


def resolve(family: object) -> Family:
    """From a name in any case, a family, or a family's class."""
    if isinstance(family, Family):
        return family
    return family() if isinstance(family, type) and issubclass(family, Family) else _kind(family)()


def require_builtin(family: Family) -> None:
    """Refuses a family that `from_dict` could not rebuild."""
    if type(family.unwrapped) not in _TABLE:
        raise GeovaryError(
            f"A fit with your own family, {type(family.unwrapped).__name__}, cannot be saved, because the file "
            "holds no code. Export its tables, or keep the script that fits it."
        )


def from_dict(plain: dict[str, Any]) -> Family:
    """The inverse of `Family.to_dict`."""
    options = dict(plain)
    kind = _kind(options.pop("name", None))
    for name, value in options.items():
        if isinstance(value, dict) and value.get("kind") in PRIORS:
            options[name] = PRIORS[value["kind"]](**{key: v for key, v in value.items() if key != "kind"})
    return kind(**options)
