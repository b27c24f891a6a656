"""What the Gaussian and Student families share."""

from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array
from geovary.families.family import Family, Predictor, Support
from geovary.families.likelihood import Linked, Univariate
from geovary.families.links import LINKS
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.parameters.priors import Prior


@dataclass(frozen=True, kw_only=True, repr=False)
class Location(Family):
    """y = mean + sd * noise"""

    link: str = "identity"
    sd: float | None = None
    prior: Prior | None = None

    support = Support.REAL
    inputs = ("se",)

    def __post_init__(self) -> None:
        self._choose("link", ("identity", "log"))
        super().__post_init__()

    @property
    def predictors(self) -> tuple[Predictor, ...]:
        return (Predictor("mean", self.link, "mean"),)

    def _check(self, checks: Checks, response: Response) -> None:
        if self.sd is None and response.se is None:
            checks.varies()
        checks.require(
            self.link == "identity" or (response.values > 0).any(),
            "has no positive values",
            'Use link="identity".',
        )

    def start(self, response: Response) -> Array:
        y = response.values
        return np.array(
            [y if self.link == "identity" else np.log(np.maximum(y, 0.1 * y[y > 0].mean()))], float
        )

    def _linked(self, inner: Univariate) -> Univariate:
        return inner if self.link == "identity" else Linked(inner, LINKS[self.link])
