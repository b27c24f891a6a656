"""The residuals of each part of a delta model: of being above zero, and of the size where it is."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from geovary import arguments
from geovary.errors import GeovaryError
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.simulation.sampling import residuals


def part_residuals(fit: FittedModel, kind: str, part: Part, seed: Any) -> pd.Series:
    """The table of `Fit.residuals`.

    Both parts come from the whole family's cdf, so they hold for the Poisson link too, under which each part
    depends on both predictors.
    """
    design, model = fit.design, fit.posterior.model
    family, response, hypers = model.family, model.response, len(model.family_hypers)
    number = family.part_index(part)
    if number is None or len(family.parts) == 1:
        return residuals(fit, kind, seed)
    arguments.choice("kind", kind, ("quantile", "response", "pearson"))
    if family.presence_part is None or number not in (family.presence_part, family.main_part):
        raise GeovaryError(
            f"The part {family.parts[number]!r} of {family.name} has no response of its own, so it has no "
            "residuals. Leave out part=."
        )
    if response.censored.any():
        raise GeovaryError(
            "A censored response may belong to either part, so it has no part= residuals. Leave it out."
        )
    x, theta, rng = fit.posterior.estimate, fit.posterior.theta, arguments.generator(seed)
    if kind == "quantile":
        (x,), (theta,) = next(
            iter((fit.posterior.conditional() if fit.plug_in else fit.posterior).draws(1, rng))
        )
    eta, theta, present = model.predictor(x), theta[:hypers], response.values > 0
    zero = family.cdf(np.zeros(len(present)), eta, theta, response)[1]
    chance, presence = np.maximum(1 - zero, 1e-300), number == family.presence_part
    if kind == "quantile":
        if presence:
            below, through = np.where(present, zero, 0.0), np.where(present, 1.0, zero)
        else:
            below, through = ((p - zero) / chance for p in family.cdf(response.values, eta, theta, response))
        found = ndtri(np.clip(below + rng.random(len(present)) * (through - below), 1e-16, 1 - 1e-16))
    else:
        if presence:
            found, variance = present - chance, chance * zero
        else:
            mean = family.mean(eta, theta)
            found = response.values - mean / chance
            variance = (family.variance(eta, theta, response) + mean**2) / chance - (mean / chance) ** 2
        found = found / np.sqrt(variance) if kind == "pearson" else found
    values = np.full(len(design.table), np.nan)
    values[design.observed] = found if presence else np.where(present, found, np.nan)
    return pd.Series(values, index=design.table.index, name="residual")
