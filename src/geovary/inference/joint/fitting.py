"""Fitting one outcome, which is fitting its whole."""

from collections.abc import Callable
from dataclasses import replace

from geovary.inference.joint.outcome_posterior import OutcomePosterior, outcome_posterior
from geovary.inference.joint.whole import Whole
from geovary.inference.model import LatentModel
from geovary.inference.posterior import Posterior
from geovary.inference.settings import Settings


def through_whole(
    model: LatentModel, settings: Settings, engine: Callable[[LatentModel, Settings], Posterior]
) -> OutcomePosterior:
    """The posterior of a model that is not self-contained. `engine` gives that of one which is."""
    whole, name = Whole.around(model)
    whole.require_bounded()
    if settings.start is not None:
        start = whole.model.initial_theta()
        start[whole.placements[name].hypers] = settings.start
        settings = replace(settings, start=start)
    return outcome_posterior(engine(whole.model, settings), whole, name)
