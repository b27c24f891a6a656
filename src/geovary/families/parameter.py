"""A family's own parameters: what the user chose for each, and the default priors."""

from dataclasses import dataclass, field
from functools import partial

from geovary.parameters.hyper import Hyper, LogPrior
from geovary.parameters.priors import (
    Prior,
    exponential_density,
    gamma_density,
    invgamma,
    make_hyper,
    pc,
    positive_hyper,
    uniform,
)
from geovary.parameters.scales import Log, Logit, Scale


@dataclass(frozen=True)
class Parameter:
    """working: the scale on which the likelihood is differentiated."""

    name: str
    fixed: float | None
    prior: Prior | None
    working: Scale = field(default=Log())

    @property
    def scale(self) -> Scale:
        """That of theta, which a uniform prior confines to its bounds."""
        if isinstance(self.prior, uniform) and self.fixed is None:
            return Logit(self.prior.lower, self.prior.upper)
        return self.working

    def hyper(self, term: str, start: float, default: LogPrior) -> Hyper:
        return make_hyper(term, self.name, self.working, start, default, self.prior, self.fixed)

    def dispersion(self, term: str, start: float, power: float, default: LogPrior) -> Hyper:
        """For a parameter whose `power` acts as an sd: pc and invgamma priors refer to that."""
        if isinstance(self.prior, pc):
            density = partial(exponential_density, self.prior.rate, power)
        elif isinstance(self.prior, invgamma):
            density = partial(gamma_density, self.prior.shape, self.prior.scale, -2 * power)
        else:
            return self.hyper(term, start, default)
        return positive_hyper(term, self.name, start, density, True, self.fixed)


def towards_none(power: float, unit: float = 1.0) -> LogPrior:
    """P(value^power > 3 units) = 0.05, for a coefficient of variation.

    Counts and catches often have one above 1, which the fields' P(sd > 1) = 0.01 would fight.
    """
    return partial(exponential_density, pc(3 * unit, 0.05).rate, power)
