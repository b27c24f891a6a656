"""The lines of `integrate.directional_draws`, in the latent vector of one outcome."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from geovary.arrays import Array, Sparse
from geovary.inference.integrate.directional_draws import Lines
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.joint.outcome_posterior import MixtureOutcome
from geovary.inference.posterior import Posterior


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

    def draws(self, n: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array, Array]]:
        for x, theta, positions in super().draws(n, rng):
            yield self._map @ x, theta[:, self._hypers], positions
