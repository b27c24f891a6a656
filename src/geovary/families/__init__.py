"""Likelihoods. Pass a name as `family=`, or one of these objects with its options: `nbinom2(phi=3)`."""

from geovary.families.distributions.beta import Beta as beta
from geovary.families.distributions.betabinomial import Betabinomial as betabinomial
from geovary.families.distributions.binomial import Binomial as binomial
from geovary.families.distributions.cox import Cox as cox
from geovary.families.distributions.delta import DeltaBeta as delta_beta
from geovary.families.distributions.delta import DeltaGamma as delta_gamma
from geovary.families.distributions.delta import DeltaGengamma as delta_gengamma
from geovary.families.distributions.delta import DeltaLognormal as delta_lognormal
from geovary.families.distributions.delta import DeltaTruncatedNbinom1 as delta_truncated_nbinom1
from geovary.families.distributions.delta import DeltaTruncatedNbinom2 as delta_truncated_nbinom2
from geovary.families.distributions.delta import DeltaTruncatedPoisson as delta_truncated_poisson
from geovary.families.distributions.gamma import Gamma as gamma
from geovary.families.distributions.gaussian import Gaussian as gaussian
from geovary.families.distributions.gengamma import Gengamma as gengamma
from geovary.families.distributions.hazards import Weibull as weibull
from geovary.families.distributions.lognormal import Lognormal as lognormal
from geovary.families.distributions.multinomial import Multinomial as multinomial
from geovary.families.distributions.nbinom1 import Nbinom1 as nbinom1
from geovary.families.distributions.nbinom2 import Nbinom2 as nbinom2
from geovary.families.distributions.ordinal import Ordinal as ordinal
from geovary.families.distributions.poisson import Poisson as poisson
from geovary.families.distributions.student import Student as student
from geovary.families.distributions.truncated import TruncatedNbinom1 as truncated_nbinom1
from geovary.families.distributions.truncated import TruncatedNbinom2 as truncated_nbinom2
from geovary.families.distributions.truncated import TruncatedPoisson as truncated_poisson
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
    "betabinomial",
    "binomial",
    "cox",
    "delta_beta",
    "delta_gamma",
    "delta_gengamma",
    "delta_lognormal",
    "delta_truncated_nbinom1",
    "delta_truncated_nbinom2",
    "delta_truncated_poisson",
    "from_dict",
    "gamma",
    "gaussian",
    "gengamma",
    "lognormal",
    "multinomial",
    "nbinom1",
    "nbinom2",
    "ordinal",
    "poisson",
    "require_builtin",
    "resolve",
    "student",
    "truncated_nbinom1",
    "truncated_nbinom2",
    "truncated_poisson",
    "tweedie",
    "weibull",
    "zi_nbinom2",
    "zi_poisson",
]
