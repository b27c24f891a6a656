"""Fitting one outcome, which is fitting its whole."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from geovary.arrays import Array
from geovary.inference.integrate.quick_fit import rough_fit
from geovary.inference.joint.outcome_posterior import OutcomePosterior, outcome_posterior
from geovary.inference.joint.whole import Whole
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.system import System
from geovary.inference.model import LatentModel
from geovary.inference.posterior import Posterior
from geovary.inference.settings import Settings


def through_whole(
    model: LatentModel, settings: Settings, engine: Callable[[LatentModel, Settings], Posterior]
) -> OutcomePosterior:
    """The posterior of a model that is not self-contained. `engine` gives that of one which is."""
    whole, name, settings = _prepared(model, settings)
    return outcome_posterior(engine(whole.model, settings), whole, name)


def rough_fit_of(model: LatentModel, settings: Settings) -> tuple[dict[str, tuple[Posterior, Array]], Point]:
    """`rough_fit` for any model and each outcome that is joined to it, by name, with the last evaluation."""
    if model.self_contained:
        posterior, sds = rough_fit(System(model), settings)
        return {"": (posterior, sds)}, posterior.centre
    whole, _, settings = _prepared(model, settings)
    system, sds = System(whole.model), np.zeros(len(whole.model.hypers))
    joint, sds[whole.model.free] = rough_fit(system, settings)
    return {
        name: (outcome_posterior(joint, whole, name), sds[own.hypers[own.model.free]])
        for name, own in whole.placements.items()
    }, joint.centre


def _prepared(model: LatentModel, settings: Settings) -> tuple[Whole, str, Settings]:
    """The whole, the model's name in it, and the settings with a start for the whole's hyperparameters."""
    whole, name = Whole.around(model)
    whole.require_bounded()
    if settings.start is not None:
        start = whole.model.initial_theta()
        start[whole.placements[name].hypers] = settings.start
        settings = replace(settings, start=start)
    return whole, name, settings
