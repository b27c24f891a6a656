"""Likelihoods. Pass a name as `family=`, or one of these objects with its options: `nbinom2(phi=3)`."""

from geovary.families.distributions.beta import Beta as beta
from geovary.families.distributions.binomial import Binomial as binomial
from geovary.families.distributions.delta import DeltaGamma as delta_gamma
from geovary.families.distributions.delta import DeltaLognormal as delta_lognormal
from geovary.families.distributions.gamma import Gamma as gamma
from geovary.families.distributions.gaussian import Gaussian as gaussian
from geovary.families.distributions.lognormal import Lognormal as lognormal
from geovary.families.distributions.nbinom1 import Nbinom1 as nbinom1
from geovary.families.distributions.nbinom2 import Nbinom2 as nbinom2
from geovary.families.distributions.poisson import Poisson as poisson
from geovary.families.distributions.student import Student as student
from geovary.families.distributions.tweedie import Tweedie as tweedie
from geovary.families.distributions.zero_inflated import ZiNbinom2 as zi_nbinom2
from geovary.families.distributions.zero_inflated import ZiPoisson as zi_poisson
from geovary.families.family import Family, Predictor, Response, Support
from geovary.families.registry import NAMES, from_dict, require_builtin, resolve

__all__ = [
    "NAMES",
    "Family",
    "Predictor",
    "Response",
    "Support",
    "beta",
    "binomial",
    "delta_gamma",
    "delta_lognormal",
    "from_dict",
    "gamma",
    "gaussian",
    "lognormal",
    "nbinom1",
    "nbinom2",
    "poisson",
    "require_builtin",
    "resolve",
    "student",
    "tweedie",
    "zi_nbinom2",
    "zi_poisson",
]
