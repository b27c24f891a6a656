"""The lines of `integrate.directional_draws`, in the latent vector of one outcome."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from geovary.arrays import Sparse
from geovary.inference.integrate.directional_draws import ChunkUse, Lines
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.joint.outcome_posterior import MixtureOutcome
from geovary.inference.posterior import Posterior

_Result = TypeVar("_Result")


def lines_of(posterior: Posterior) -> Callable[..., Lines]:
    """What makes a component's lines, for rows that act on this posterior's latent vector."""
    return partial(_OutcomeLines, posterior) if isinstance(posterior, MixtureOutcome) else Lines


class _OutcomeLines(Lines):
    """Within one component the outcome's latent vector is linear in the whole's, so a line stays a line."""

    def __init__(
        self,
        outcome: MixtureOutcome,
        joint: Mixture,
        number: int,
        gradients: Sequence[Sparse],
        outputs: Sequence[Sparse],
    ) -> None:
        whole, self._hypers = outcome.whole, outcome.placement.hypers
        self._map = whole.transformation(outcome.placement, whole.values(joint.components[number].theta)[0])
        super().__init__(
            joint, number, *([rows @ self._map for rows in sets] for sets in (gradients, outputs))
        )
        self.centre = self._map @ self.centre

    def draws(self, n: int, rng: np.random.Generator, use: ChunkUse[_Result]) -> list[_Result]:
        return super().draws(
            n, rng, lambda low, x, theta, z: use(low, self._map @ x, theta[:, self._hypers], z)
        )
