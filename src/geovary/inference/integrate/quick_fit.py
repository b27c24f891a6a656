"""A quick fit at the mode of the hyperparameters, for comparing two forms of one model."""

import numpy as np

from geovary.arrays import Array
from geovary.inference.integrate.bayes import Integrated
from geovary.inference.laplace.system import System
from geovary.inference.optimise.curvature import information, rough_covariance
from geovary.inference.optimise.objective import Objective
from geovary.inference.optimise.start import optimise
from geovary.inference.settings import Settings
from geovary.sparse import threads

# The search stops within about 0.1 sd of the mode.
_TOLERANCE = 5e-3


def rough_fit(system: System, settings: Settings) -> tuple[Integrated, Array]:
    """The posterior of x given theta's mode, and the standard deviations of theta's free entries.

    That posterior says nothing of theta's own distribution, so it serves for moments and covariances alone.
    """
    with threads.using(settings.threads), np.errstate(all="ignore"):
        objective = Objective(system)
        best = optimise(objective, settings, _TOLERANCE)[0].trial
        posterior = Integrated(best.point, settings.threads)
        posterior.estimate_unbounded()
        return posterior, np.sqrt(np.diag(rough_covariance(information(objective, best))))
