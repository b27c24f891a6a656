"""The likelihood ratio of a model against the same one with a coefficient shared.

A field is taken away by pushing its sd to zero, which keeps the sparse analysis of the fit. The other
hyperparameters are then found again, so that the noise or another field can take over what it explained.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from geovary.arrays import Array
from geovary.assess.information import column_of
from geovary.assess.rivals import without_rivals
from geovary.design.effects import Effect
from geovary.fields.combine import scaled
from geovary.fields.iid import iid
from geovary.fields.structure import Structure
from geovary.inference.laplace import Point
from geovary.inference.mixture import Mixture
from geovary.inference.model import LatentModel
from geovary.inference.objective import Objective, Trial
from geovary.inference.search import minimise
from geovary.inference.settings import Settings
from geovary.inference.start import optimise
from geovary.inference.system import System
from geovary.parallel import own_threads
from geovary.parameters.priors import sd_hyper
from geovary.results.fit import Fit
from geovary.sparse import threads

# How far an sd is lowered on its internal scale, to about a ten-thousandth.
_VANISHING = 9.0
# Evidence beyond this settles any verdict, so there it is found only roughly.
_OVERWHELMING = 30.0


@dataclass(frozen=True)
class Evidence:
    """statistic: twice the log likelihood ratio; NaN if it could not be found. parameters: those it frees.

    rival: in words, another explanation that has been taken out of the statistic. plain: the test before that.
    """

    statistic: float
    parameters: int
    rival: str = ""
    plain: "Evidence | None" = None

    @property
    def p_value(self) -> float:
        """At least twice the exact one, as a variance of zero is at the edge of its range.

        That margin is kept for the ways in which real data depart from any model.
        """
        return float(chdtrc(self.parameters, self.statistic))


class _Without(Objective):
    """The objective without the priors of the hyperparameters under test."""

    def __init__(self, system: System, tested: list[int]) -> None:
        super().__init__(system)
        self._priors = [(i, hyper) for i, hyper in self._priors if i not in tested]


def evidence(fit: Fit, tests: list[list[Effect]], extra_noise: bool = False) -> list[Evidence]:
    """For each set of effects. `extra_noise` first gives every row a normal effect of its own."""
    with threads.using(own_threads(fit.settings.threads)), np.errstate(all="ignore"):
        best = _optimum(fit, extra_noise)
        best.response()
        return best.system.each(lambda effects: _test(fit, best, effects), tests)


def _optimum(fit: Fit, extra_noise: bool) -> Point:
    posterior, latent, start = fit.posterior, fit.posterior.model, fit.posterior.theta
    if extra_noise:
        latent = _with_row_effects(latent)
        start = np.append(start, latent.initial_theta()[-1])
    elif isinstance(posterior, Mixture):
        return posterior.centre
    system = System(latent, "bayes" if fit.method == "mcmc" else fit.method)
    return optimise(Objective(system), Settings(start=start), 1e-2)[0].trial.point


def _with_row_effects(latent: LatentModel) -> LatentModel:
    n = len(latent.response.values)
    own = [sparse.eye_array(n, format="csr"), sparse.csr_array((n, n))]
    matrices = tuple(sparse.hstack(pair, format="csr") for pair in zip(latent.matrices, own, strict=False))
    return replace(
        latent, matrices=matrices, fields=(*latent.fields, scaled(iid(n), sd_hyper("rows", start=0.1)))
    )


def _test(fit: Fit, best: Point, effects: list[Effect]) -> Evidence:
    system, ours = best.system, {hyper for effect in effects for hyper in effect.hypers}
    hypers = system.model.hypers
    others = {
        h for effect in fit.design.effects if all(effect is not e for e in effects) for h in effect.hypers
    }
    tested = [i for i, hyper in enumerate(hypers) if hyper in ours - others]
    sds = [i for i, hyper in enumerate(hypers) if hyper in ours and hyper.parameter == "sd"]
    objective = _Without(system, tested + sds)
    theta, x = best.theta.copy(), best.mode.x.copy()
    theta[sds] = np.minimum(theta[sds], objective.typical[sds] - _VANISHING)
    for effect in effects:
        x[effect.slice.start - system.n_outer : effect.slice.stop - system.n_outer] = 0
    free = np.setdiff1d(system.free, tested + sds)
    # A search sharpens a rough mode, where the verdict needs it.
    null, value = objective(theta, [x], 4.0 if len(free) else 0.1), objective.judge(best).value
    if null is None:
        return Evidence(np.nan, 1)
    statistic, null = _profiled(objective, null, free, value)
    wald, flat = np.sum([_unpenalised(fit, effect) for effect in effects], axis=0)
    parameters = max(len(np.intersect1d(tested + sds, system.free)), 1) + int(flat)
    plain, effect = Evidence(float(statistic + wald), parameters), effects[0]
    if effect.column == "Intercept" or plain.statistic == 0:
        return plain
    left, rival = without_rivals(
        plain.statistic, best, null.point, effect.part, column_of(fit.design, effect), effect.column
    )
    return Evidence(left, parameters, rival, plain)


def _profiled(objective: Objective, null: Trial, free: Array, best: float) -> tuple[float, Trial]:
    while (statistic := 2 * (null.value - best)) > 0 and len(free):
        tolerance = max((statistic - _OVERWHELMING) / 8, 0.02)
        optimum = minimise(objective, null, free, tolerance)
        null, step = optimum.trial, optimum.step
        gain = max(-step @ (null.gradient[free] + optimum.curvature @ step / 2), 0) * optimum.converged
        statistic = 2 * (null.value - best)
        if tolerance == 0.02 or not optimum.converged or gain <= (statistic - _OVERWHELMING) / 8:
            return max(statistic - 2 * gain, 0.0), null
    return max(statistic, 0.0), null


def _unpenalised(fit: Fit, effect: Effect) -> tuple[float, int]:
    """The Wald statistic, and its rank, of what a field keeps at an sd of zero: a straight trend, or a season."""
    latent = fit.posterior.model
    field = cast(Structure, latent.fields[effect.field])
    if field.flat.shape[1] == 0:
        return 0.0, 0
    directions = field.flat.toarray()
    # A level that is the same everywhere is no variation.
    values = field.basis @ directions
    _, sizes, axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    varying = axes[sizes > 1e-4 * np.linalg.norm(values)] @ directions.T
    if not len(varying):
        return 0.0, 0
    matrix = np.zeros((len(varying), latent.size))
    matrix[:, latent.slices[effect.field]] = varying
    estimate = matrix @ fit.posterior.estimate
    return float(estimate @ np.linalg.solve(fit.posterior.conditional().covariance(matrix), estimate)), len(
        varying
    )
