"""One of a family's linear predictors, and its part in the mean."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias, get_args

from geovary import arguments
from geovary.arrays import Array
from geovary.families.links import LINKS
from geovary.translation import Message, refilled, tr

Role: TypeAlias = Literal["mean", "presence", "zero", "noise", "other"]


@dataclass(frozen=True)
class Predictor:
    """A named linear predictor.

    Args:
        name: what `part=` calls it.
        link: "identity", "log", "logit", "probit" or "cloglog".
        role: how its inverse link m enters the mean. "mean": as the factor m. "presence": as the factor m,
            and it decides whether the response is above zero. "zero": as the factor 1 - m, where m is the
            chance of an extra zero. "noise": not at all, like an sd or a shape. "other": in a way that
            only the family's `mean` knows.
        about: what it describes, with {} for the response's name.
        ratio: what exp of a difference in it is called, such as "hazard ratio". By default its link decides.
        least_precision: a floor on the prior precision of its standardised fixed effects.

    Example:
        >>> Predictor("sd", "log", "noise")
    """

    name: str
    link: str
    role: Role
    _: KW_ONLY
    about: str | None = None
    ratio: str | None = None
    least_precision: float = 0.0

    def __post_init__(self) -> None:
        arguments.choice("link", self.link, tuple(LINKS))
        arguments.choice("role", self.role, get_args(Role))

    @property
    def shared(self) -> bool:
        """Whether a lone formula serves it too. Otherwise it is an intercept alone."""
        return self.role not in ("zero", "noise")

    @property
    def sign(self) -> int:
        """1 if it raises the mean, -1 if it lowers it, and 0 if it does neither or that is not known."""
        return {"mean": 1, "presence": 1, "zero": -1}.get(self.role, 0)

    @property
    def is_chance(self) -> bool:
        """Whether it decides if the response is zero."""
        return self.role in ("presence", "zero")

    def subject(self, response: str) -> str:
        """What it describes, such as "catch being above zero"."""
        if isinstance(self.about, Message):
            return refilled(self.about, response=response)
        if self.about or self.role == "mean":
            return response if self.about in (None, "{}") else str(self.about).replace("{}", response)
        if self.role == "presence":
            return tr("{response} being above zero", response=response)
        if self.role == "zero":
            return tr("an extra zero in {response}", response=response)
        return tr("the {parameter} of {term}", parameter=self.name, term=response)

    def factor(self, eta: Array) -> Array:
        """What it multiplies the mean by, if its `sign` is not 0."""
        value = LINKS[self.link].inverse(eta)
        return 1 - value if self.role == "zero" else value
