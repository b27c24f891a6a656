"""The four methods, by name."""

import numpy as np

from geovary import arguments
from geovary.arrays import Array
from geovary.inference.integrate import bayes, ml
from geovary.inference.laplace.system import System
from geovary.inference.model import LatentModel
from geovary.inference.posterior import Posterior
from geovary.inference.settings import Settings
from geovary.sparse import threads

METHODS = ("bayes", "ml", "reml", "mcmc")


def infer(model: LatentModel, method: str = "bayes", settings: Settings = Settings()) -> Posterior:  # noqa: B008
    arguments.choice("method", method, METHODS)
    if not model.self_contained:
        from geovary.inference.joint.fitting import through_whole

        return through_whole(model, settings, lambda whole, changed: infer(whole, method, changed))
    # Trial steps may overflow; each result is tested for being finite instead.
    with threads.using(settings.threads), np.errstate(all="ignore"):
        if method == "mcmc":
            from geovary.inference import mcmc

            return mcmc.sample(model, settings)
        system = settings.handover.system_for(model, method) if settings.handover else None
        system = system or System(model, method, asked=settings.asked, ordering=settings.ordering)
        return (bayes.integrate if method == "bayes" else ml.maximise)(system, settings)


def restore(model: LatentModel, method: str, state: dict[str, Array]) -> Posterior:
    if not model.self_contained:
        from geovary.inference.joint.fitting import through_whole

        return through_whole(model, Settings(), lambda whole, _: restore(whole, method, state))
    with threads.using(None), np.errstate(all="ignore"):
        if method == "mcmc":
            from geovary.inference import mcmc

            return mcmc.restore(model, state)
        return bayes.restore(model, state) if method == "bayes" else ml.restore(model, method, state)
