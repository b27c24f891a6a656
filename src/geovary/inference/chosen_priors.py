"""The normal priors that the user has chosen for fixed effects, and the fixed effects that are held."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geovary.arrays import Array


@dataclass(frozen=True, eq=False)
class ChosenPriors:
    """One entry for each fixed effect. Unlike the default priors, they count under every method.

    precision: 0 where nothing was chosen.
    held: the effect is known. While it lies in x, a precision far above that of any data holds it there.
    scale: an entry of x over the effect per original unit, in which a penalty's density is measured.
    """

    mean: Array
    precision: Array
    held: Array
    scale: Array

    @classmethod
    def none(cls, count: int) -> "ChosenPriors":
        return cls(np.zeros(count), np.zeros(count), np.zeros(count, bool), np.ones(count))

    @classmethod
    def joined(cls, each: Sequence["ChosenPriors"]) -> "ChosenPriors":
        return cls(
            *(
                np.concatenate([getattr(one, name) for one in each])
                for name in ("mean", "precision", "held", "scale")
            )
        )

    @property
    def given(self) -> Array:
        """Marks the effects that have a chosen prior, or are held."""
        return self.precision > 0

    def log_density(self, values: Array) -> tuple[float, Array]:
        """That of the first fixed effects at these values, and its gradient. Held ones add nothing."""
        count = len(values)
        precision, away = (self.precision * ~self.held)[:count], values - self.mean[:count]
        constant = np.log((precision * self.scale[:count] ** 2)[precision > 0] / (2 * np.pi)).sum()
        return float(constant - precision @ away**2) / 2, -precision * away
