"""The likelihood ratio of a model against the same one with a coefficient shared.

A field is taken away by pushing its sd to zero, which keeps the sparse analysis of the fit. The other
hyperparameters are then found again, so that the noise or another field can take over what it explained.
A field that other predictors share stays in those, and is taken from this one by a loading of zero.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import chdtrc

from geovary.arrays import Array
from geovary.assess.variation.randomisation_test import Calibration, calibrate, excess_noise
from geovary.design.assembly.effects import Effect
from geovary.fields.structure import Structure
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.joint.in_whole import InWhole
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.system import System
from geovary.inference.optimise.objective import Objective, Trial
from geovary.inference.optimise.start import optimise
from geovary.inference.optimise.trust_region import minimise
from geovary.inference.settings import Settings
from geovary.parallel import own_threads
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse import threads

# How far an sd is lowered on its internal scale, to about a ten-thousandth.
_VANISHING = 9.0
# Evidence beyond this settles any verdict, so there it is found only roughly.
_OVERWHELMING = 30.0
# Evidence whose own p-value is above this is no sign at all.
HINT = 0.2


@dataclass(frozen=True)
class Evidence:
    """The test of whether one coefficient varies.

    Attributes:
        statistic: twice the log likelihood ratio; NaN if it could not be found.
        parameters: how many more parameters the varying coefficient has than a shared one.
        inflation: for a baseline, the ratio of the rows' variance to the family's. It divides the statistic.
        placebos: the randomisation test, for a slope that shows any evidence.
    """

    statistic: float
    parameters: int
    inflation: float = 1.0
    placebos: Calibration | None = None

    @property
    def by_model(self) -> float:
        """The p-value if the model is right, doubled: a variance of zero is at the edge of its range."""
        return float(chdtrc(self.parameters, self.statistic / self.inflation))

    @property
    def p_value(self) -> float:
        """The larger of the model's p-value and the placebos', which is doubled as no placebo is a perfect match."""
        if self.placebos is None:
            return self.by_model
        return max(self.by_model / 2, min(2 * self.placebos.p_value, 1.0))


class _Without(Objective):
    """The objective without the priors of the hyperparameters under test."""

    def __init__(self, system: System, tested: list[int]) -> None:
        super().__init__(system)
        self._priors = [(i, hyper) for i, hyper in self._priors if i not in tested]


def evidence(fit: FittedModel, tests: list[list[Effect]], calibrated: bool = True) -> list[Evidence]:
    """Tests each list of effects against the model without them. `calibrated` adds the test against placebos."""
    with threads.using(own_threads(fit.settings.threads)), np.errstate(all="ignore"):
        best = _optimum(fit)
        best.response()
        return best.system.each(lambda effects: _test(fit, best, effects, calibrated), tests)


def _optimum(fit: FittedModel) -> Point:
    posterior = InWhole(fit.posterior).joint
    if isinstance(posterior, Mixture):
        return posterior.centre
    system = System(posterior.model, "bayes")
    return optimise(Objective(system), Settings(start=posterior.theta), 1e-2)[0].trial.point


def _test(fit: FittedModel, best: Point, effects: list[Effect], calibrated: bool) -> Evidence:
    system, whole = best.system, InWhole(fit.posterior)
    place, own = (
        whole.placement,
        [effect for effect in effects if effect.field not in whole.placement.loadings],
    )
    ours = {hyper for effect in own for hyper in effect.hypers}
    hypers = list(zip(place.hypers.tolist(), place.model.hypers, strict=True))
    others = {h for effect in fit.design.effects if all(effect is not e for e in own) for h in effect.hypers}
    loadings = sorted({place.loadings[effect.field] for effect in effects if effect not in own})
    tested = [i for i, hyper in hypers if hyper in ours - others] + loadings
    sds = [i for i, hyper in hypers if hyper in ours and hyper.parameter == "sd"]
    objective = _Without(system, tested + sds)
    theta, x = best.theta.copy(), best.mode.x.copy()
    theta[sds] = np.minimum(theta[sds], objective.typical[sds] - _VANISHING)
    theta[loadings] = 0
    for effect in own:
        x[place.sources[effect.slice] - system.n_outer] = 0
    free = np.setdiff1d(system.free, tested + sds)
    # A search sharpens a rough mode, where the verdict needs it.
    null, value = objective(theta, [x], 4.0 if len(free) else 0.1), objective.judge(best).value
    if null is None:
        return Evidence(np.nan, 1)
    statistic, null = _profiled(objective, null, free, value)
    trends = np.vstack([np.zeros((0, place.model.size)), *(_unpenalised(fit, effect) for effect in own)])
    estimate, wald = trends @ fit.posterior.estimate, 0.0
    if len(trends):
        wald = estimate @ np.linalg.solve(fit.posterior.conditional().covariance(trends), estimate)
    parameters = max(len(np.intersect1d(tested + sds, system.free)), 1) + len(trends)
    # A loading of zero is not at the edge of its range, and the field's shape may be free as well.
    found = Evidence(float(statistic + wald), parameters + bool(loadings))
    if not calibrated or found.by_model > HINT:
        return found
    if _is_baseline(fit, effects[0]):
        return replace(found, inflation=excess_noise(fit, whole.point(best), effects[0].part))
    try:
        placebos = calibrate(
            fit,
            whole.point(best),
            whole.point(null.point),
            effects,
            whole.on_whole(trends)[:, system.n_outer :],
        )
    except ArithmeticError:  # the data leave some effect all but undetermined
        return Evidence(np.nan, 1)
    return replace(found, placebos=placebos)


def _is_baseline(fit: FittedModel, effect: Effect) -> bool:
    """Whether the effect multiplies no covariate, or is a factor level's field with no shared baseline beside it."""
    if effect.is_baseline or effect.multiplier.measures:
        return effect.is_baseline
    return not any(
        e.is_baseline and (e.part, e.kind) == (effect.part, effect.kind) for e in fit.design.effects
    )


def _profiled(objective: Objective, null: Trial, free: Array, best: float) -> tuple[float, Trial]:
    """The statistic and the null fit, once its `free` hyperparameters are estimated again."""
    while (statistic := 2 * (null.value - best)) > 0 and len(free):
        tolerance = max((statistic - _OVERWHELMING) / 8, 0.02)
        optimum = minimise(objective, null, free, tolerance)
        null, gain = optimum.trial, optimum.gain(free)
        statistic = 2 * (null.value - best)
        if tolerance == 0.02 or not optimum.converged or gain <= (statistic - _OVERWHELMING) / 8:
            return max(statistic - 2 * gain, 0.0), null
    return max(statistic, 0.0), null


def _unpenalised(fit: FittedModel, effect: Effect) -> Array:
    """A row over x for each direction in which a field varies even at an sd of zero, such as a trend or a season."""
    latent = fit.posterior.model
    field = cast(Structure, latent.fields[effect.field])
    if field.flat.shape[1] == 0:
        return np.zeros((0, latent.size))
    directions = field.flat.toarray()
    # A level that is the same everywhere is no variation.
    values = field.basis @ directions
    _, sizes, axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    varying = axes[sizes > 1e-4 * np.linalg.norm(values)] @ directions.T
    matrix = np.zeros((len(varying), latent.size))
    matrix[:, latent.slices[effect.field]] = varying
    return matrix
