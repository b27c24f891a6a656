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
    # Trial steps may overflow; each result is tested for being finite instead.
    with threads.using(settings.threads), np.errstate(all="ignore"):
        if method == "mcmc":
            from geovary.inference import mcmc

            return mcmc.sample(model, settings)
        return (bayes.integrate if method == "bayes" else ml.maximise)(System(model, method), settings)


def restore(model: LatentModel, method: str, state: dict[str, Array]) -> Posterior:
    with threads.using(None), np.errstate(all="ignore"):
        if method == "mcmc":
            from geovary.inference import mcmc

            return mcmc.restore(model, state)
        return bayes.restore(model, state) if method == "bayes" else ml.restore(model, method, state)
