"""From the nested Laplace approximation, through a warm-up that tunes the moves, to the draws."""

from dataclasses import replace

import numpy as np

from geovary.arrays import Array
from geovary.inference import memory
from geovary.inference.integrate import bayes
from geovary.inference.laplace.system import System
from geovary.inference.mcmc.chain import ChainJob, ChainState, Run, run
from geovary.inference.mcmc.convergence import diagnose, slowness
from geovary.inference.mcmc.proposal import Proposal, corrected
from geovary.inference.mcmc.sampled import Sampled
from geovary.inference.mcmc.target import Target
from geovary.inference.mcmc.unbounded_moves import UnboundedMoves
from geovary.inference.model import LatentModel
from geovary.inference.problems import ProblemKind
from geovary.inference.settings import Settings
from geovary.parallel import run_all

# Sweeps are thinned until a kept draw is worth about this share of an independent one.
_WORTH = 0.45
_MOST_THIN = 16

# A run that fails its checks, with draws worth less than this, becomes part of the warm-up, once.
_POOR = 0.3
_SITE_DRAWS = 100

# In the units of `System.cost`: what Python adds to a sweep, and the work that repays starting other processes.
_SWEEP_OVERHEAD, _WORTH_PROCESSES = 3e5, 2e9


def sample(model: LatentModel, settings: Settings) -> Sampled:
    total = settings.chains * settings.draws
    advice = 'Ask for fewer draws= or chains=, or use method="bayes".'
    memory.require(16 * total * model.size, f"{total:,} draws of {model.size:,} unknowns", advice)
    approximation = bayes.integrate(System(model), replace(settings, integrate=True))
    sampler = Sampler(approximation, settings)
    # A few draws, asked for as a trial, do not repay a whole warm-up.
    d, share = len(model.free), np.clip(total / 2000, 0.25, 1)
    for sweeps in (100 + 10 * d, 100 + 25 * d, 200 + 50 * d):
        warm = sampler.warm_up(max(25, int(share * sweeps / settings.chains)))
    thin = _thin(np.max(slowness(_by_chain([r.thetas[:, model.free] for r in warm])), initial=1.0))
    for again in (True, False):
        runs = sampler.advance("Sampling", settings.draws, skip=20, thin=thin)
        latent, thetas = _by_chain([r.xs for r in runs]), _by_chain([r.thetas for r in runs])
        if (tied := sampler.system.tied) is not None:
            latent[tied.ties.columns] = tied.values(thetas)
        rates = np.concatenate([r.rates for r in runs])
        diagnostics = diagnose(model, latent, thetas, rates)
        worth = min(diagnostics.figures["ess"], diagnostics.figures["ess_tail"]) / total
        if not again or worth >= _POOR or not diagnostics.problems or total < 1000:
            break
        sampler.learn(runs, max(1, total // _SITE_DRAWS), 1)
        sampler.warm_up(100)
        thin = _thin(thin / min(worth, _WORTH / 2))
    diagnostics.figures["thin"] = thin
    # Chains that all start on one peak agree with one another, so R-hat shows neither a second peak nor a pole.
    nested = approximation.diagnostics
    unseen = tuple(
        problem for problem in nested.problems if problem.kind in (ProblemKind.TWO_PEAKS, ProblemKind.RUNAWAY)
    )
    diagnostics = replace(diagnostics, problems=unseen + diagnostics.problems, runaway=nested.runaway)
    return Sampled(
        approximation,
        latent.reshape(model.size, total),
        thetas.reshape(len(thetas), total).T,
        rates,
        settings.chains,
        diagnostics,
    )


def _thin(sweeps_per_independent: float) -> int:
    return int(np.clip(np.round(sweeps_per_independent * _WORTH), 1, _MOST_THIN))


def _by_chain(draws: list[Array]) -> Array:
    """(quantities, chains, draws), from each chain's (draws, quantities)."""
    out = np.empty((draws[0].shape[1], len(draws), len(draws[0])))
    for chain, own in enumerate(draws):
        out[:, chain] = own.T
    return out


class Sampler:
    """The chains and what they share. No choice depends on a clock or on the number of threads."""

    def __init__(self, approximation: bayes.Integrated, settings: Settings) -> None:
        self.settings, self.system = settings, approximation.system
        self.target = Target(self.system, approximation.centre.mode.x[None], approximation.theta[None])
        self.copula, self.proposal = (
            approximation.copula,
            Proposal.of(approximation.copula, approximation.coordinates),
        )
        self.unbounded = None if approximation.unbounded is None else UnboundedMoves(approximation.unbounded)
        rngs = np.random.default_rng(settings.seed).spawn(settings.chains)
        self.states = [self._start(approximation.theta, rng) for rng in rngs]
        self.seen: list[Array] = []
        self.tried: list[Array] = []
        self.worth = 0.0

    def _start(self, centre: Array, rng: np.random.Generator) -> ChainState:
        """Chains start further apart than the posterior is wide, so that R-hat can tell if they fail to meet."""
        free, theta = self.system.model.free, centre.copy()
        u, z = rng.standard_normal(len(free)), rng.standard_normal(self.system.size)
        s = np.zeros(0) if self.unbounded is None else self.unbounded.start(rng)
        for spread in (1.5, 0.5):
            theta[free] = self.proposal.coordinates.backward(self.proposal.place(spread * u[None])[1][0])
            given = self.target.given(theta)
            # A start far down a cliff of the likelihood would reject every path.
            if (
                given is not None
                and self.target.remainder(given, z, s) > self.target.remainder(given, 0 * z, s) - 50
            ):
                return ChainState(theta, z, s, rng)
        return ChainState(centre, 0.3 * z, s, rng)

    def advance(self, stage: str, draws: int, **options: int) -> list[Run]:
        progress, total, done = self.settings.progress, draws * len(self.states), 0

        def tick() -> None:
            nonlocal done
            done += 1
            if done % 20 == 0:
                progress(stage, done, total)

        def finished(stage: str, chains: int, _: int | None) -> None:
            progress(stage, chains * draws, total)

        shared = self.target, self.proposal, self.unbounded
        jobs = [ChainJob(*shared, state, draws, tick=tick, **options) for state in self.states]  # type: ignore[arg-type]
        work = total * jobs[0].thin * (self.system.cost + _SWEEP_OVERHEAD)
        threads = self.settings.threads if work > _WORTH_PROCESSES else 1
        progress(stage, 0, total)
        outcomes = run_all(run, jobs, threads, progress=finished, stage=stage)
        runs = [outcome.unwrap() for outcome in outcomes]
        self.states = [r.state for r in runs]
        return runs

    def warm_up(self, sweeps: int) -> list[Run]:
        every = max(1, sweeps * len(self.states) // _SITE_DRAWS)
        runs = self.advance("Warming up", sweeps, skip=10, every=every, adapt=True)
        self.learn(runs, 1, every)
        stride, leaps = np.exp(np.log([(state.stride, state.leaps) for state in self.states]).mean(axis=0))
        self.states = [replace(state, stride=stride, leaps=leaps) for state in self.states]
        return runs

    def learn(self, runs: list[Run], step: int, every: int) -> None:
        """Refits the sites to every `step`-th x, which was kept at `every` so many draws, and the proposal."""
        xs = np.concatenate([r.xs[::step] for r in runs])
        self.target = Target(self.system, xs, np.concatenate([r.thetas[:: step * every] for r in runs]))
        if len(free := self.system.model.free):
            draws = [r.thetas[:, free] for r in runs]
            self.seen += draws
            self.worth += sum(map(len, draws)) / max(float(slowness(_by_chain(draws)).mean()), 1.0)
            self.tried += [move for r in runs for move in r.tried]
            coordinates = self.proposal.coordinates
            seen = coordinates.forward(np.concatenate(self.seen))
            proposal = Proposal.of(corrected(self.copula, seen, self.worth), coordinates)
            self.proposal = proposal.guided(np.reshape(self.tried, (-1, 2 * len(free) + 1)))
