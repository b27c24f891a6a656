"""One Markov chain: Metropolis moves of theta with z held, and Hamiltonian moves of z with theta held."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.inference.mcmc.proposal import Proposal
from geovary.inference.mcmc.target import Target
from geovary.inference.mcmc.unbounded_moves import UnboundedMoves

_MOST_LEAPS = 48
_THETA_ACCEPTANCE, _Z_ACCEPTANCE = 0.3, 0.8

# An error this large in the energy means that a path has run off a cliff.
_DIVERGENT = 1000.0


@dataclass(frozen=True, eq=False)
class ChainState:
    """stride: of theta's proposals, up to 1. leaps: the mean number of steps on a path of z.

    s: the coordinates along the directions that the data do not bound; usually there are none.
    """

    theta: Array
    z: Array
    s: Array
    rng: np.random.Generator
    stride: float = 1.0
    leaps: float = 2.0


@dataclass(frozen=True, eq=False)
class Run:
    """xs: (draws, size), thetas: (draws, d). rates: (draws, 3), the shares of theta's and z's moves accepted,
    and of z's that diverged. tried: while adapting, each move of theta, as `Proposal.guided` takes them.
    """

    state: ChainState
    xs: Array
    thetas: Array
    rates: Array
    tried: list[Array]


@dataclass(eq=False)
class ChainJob:
    """skip: sweeps to discard. thin: sweeps for each draw. every: x is kept at one draw in so many."""

    target: Target
    proposal: Proposal
    unbounded: UnboundedMoves | None
    state: ChainState
    draws: int
    skip: int = 0
    thin: int = 1
    every: int = 1
    adapt: bool = False
    tick: Callable[[], None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # The progress display stays in the first process.
        return {**vars(self), "tick": None}


def run(job: ChainJob) -> Run:
    with np.errstate(all="ignore"):
        chain = Chain(job)
        for _ in range(job.skip):
            chain.sweep()
        xs = np.empty((-(-job.draws // job.every), len(chain.z)))
        thetas, rates = np.empty((job.draws, len(job.state.theta))), np.zeros((job.draws, 3))
        for i in range(job.draws):
            for _ in range(job.thin):
                rates[i] += chain.sweep()
            thetas[i] = chain.given.theta
            if i % job.every == 0:
                xs[i // job.every] = job.target.latent(chain.given, chain.z, chain.s)
            if job.tick is not None:
                job.tick()
    state = ChainState(chain.given.theta, chain.z, chain.s, chain.rng, chain.stride, chain.leaps)
    return Run(state, xs, thetas, rates / job.thin, chain.tried)


class Chain:
    def __init__(self, job: ChainJob) -> None:
        target, proposal, state = job.target, job.proposal, job.state
        self.unbounded, self.s = job.unbounded, state.s
        self.target, self.proposal, self.free = target, proposal, target.system.model.free
        self.z, self.rng, self.stride, self.leaps = state.z, state.rng, state.stride, state.leaps
        self.gain = 0.1 * job.adapt
        given = target.given(state.theta)
        if given is None:
            raise FloatingPointError("A chain stands where the posterior cannot be evaluated.")
        self.given, self.remainder = given, target.remainder(given, self.z, self.s)
        self.u = proposal.locate(state.theta[None, self.free])[0]
        self.tried: list[Array] = []

    def sweep(self) -> tuple[float, float, float]:
        if self.unbounded is not None:
            x = self.target.system.whole(self.target.latent(self.given, self.z, self.s), self.given.theta)
            self.s = self.unbounded.sweep(x, self.given.theta, self.rng)
            self.remainder = self.target.remainder(self.given, self.z, self.s)
        return self._move_theta() if len(self.free) else 1.0, *self._move_z()

    def _accepts(self, log_ratio: float) -> bool:
        """A ratio that is NaN is refused."""
        return bool(-self.rng.standard_exponential() < log_ratio)

    def _move_theta(self) -> float:
        # An occasional short, unguided stride gets a chain out of a corner that the proposal knows nothing of.
        short, theta = self.rng.random() < 0.12, self.given.theta.copy()
        stride = self.stride * (self.rng.uniform(0.2, 0.9) if short else 1.0)
        u, theta[self.free], allowance = self.proposal.propose(self.u, stride, not short, self.rng)
        accepted = False
        if (given := self.target.given(theta)) is not None:
            remainder = self.target.remainder(given, self.z, self.s)
            rise = given.level + remainder - self.given.level - self.remainder
            if self.gain:
                self.tried.append(np.r_[self.given.theta[self.free], theta[self.free], rise])
            if accepted := self._accepts(rise + allowance):
                self.given, self.remainder, self.u = given, remainder, u
        if not short:
            self.stride = min(
                max(self.stride * np.exp(self.gain * (accepted - _THETA_ACCEPTANCE)), 0.05), 1.0
            )
        return accepted

    def _move_z(self) -> tuple[float, float]:
        """A quarter turn of the normal part, solved exactly, with kicks from the remainder on the way."""
        rng, z = self.rng, self.z
        momentum = rng.standard_normal(len(z))
        if self.target.quadratic:
            self.z = momentum
            return 1.0, 0.0
        # An occasional fine path gets a chain out of a place where the likelihood is far steeper than usual.
        leaps = int(self.leaps * (4 if rng.random() < 0.05 else 1) + rng.random())
        step = np.pi / 2 * rng.uniform(0.85, 1.15) / leaps
        energy = (z @ z + momentum @ momentum) / 2 - self.remainder
        z, momentum = _turn(z, momentum, step / 2)
        for leap in range(leaps):
            momentum += step * self.target.force(self.given, z, self.s)
            z, momentum = _turn(z, momentum, step if leap < leaps - 1 else step / 2)
        remainder = self.target.remainder(self.given, z, self.s)
        gain = energy - (z @ z + momentum @ momentum) / 2 + remainder
        if accepted := self._accepts(gain):
            self.z, self.remainder = z, remainder
        self.leaps = min(max(self.leaps * np.exp(self.gain * (_Z_ACCEPTANCE - accepted)), 1.0), _MOST_LEAPS)
        return accepted, not gain > -_DIVERGENT


def _turn(z: Array, momentum: Array, angle: float) -> tuple[Array, Array]:
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * z + sin * momentum, cos * momentum - sin * z
