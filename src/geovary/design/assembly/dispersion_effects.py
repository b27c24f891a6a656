"""The fixed effects of a formula for the dispersion, as the hyperparameters that they are estimated as."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from geovary.design.assembly.effects import FixedColumn
from geovary.errors import GeovaryError
from geovary.families.wrappers import DISPERSION
from geovary.inference.chosen_priors import ChosenPriors
from geovary.inference.model import LatentModel
from geovary.inference.ties import Ties
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import normal_density
from geovary.parameters.scales import Identity
from geovary.translation import tr

# Each is a hyperparameter, and the cost of a fit grows with their number.
MOST_EFFECTS = 100


def with_ties(model: LatentModel, fixed: Sequence[FixedColumn], level: Hyper) -> LatentModel:
    """The model in which the fixed effects of the last predictor are hyperparameters.

    `level` is the family's own dispersion, whose prior goes to the average row. Slopes are per sd of their covariate.
    """
    part = len(model.matrices) - 1
    columns = np.flatnonzero([column.part == part for column in fixed])
    if len(columns) > MOST_EFFECTS:
        raise GeovaryError(
            tr(
                "The formula for the dispersion has {count:,} fixed effects, and the limit is {most}. Use a group "
                "effect such as (1 | g), whose levels share one variance.",
                count=len(columns),
                most=MOST_EFFECTS,
            )
        )
    if not len(columns):
        return model
    own, response = [fixed[j] for j in columns.tolist()], model.response
    values, offset = model.matrices[part][:, columns].toarray(), response.average(model.offset[part])
    chosen = model.chosen or ChosenPriors.none(len(fixed))
    given, start = chosen.given[columns], float(np.log(level.start))
    constant = np.array([not column.column.product for column in own])
    # A prior that the user chose is one for the effect as it is.
    transform = np.diag(np.where(given, 1.0, [column.scale / column.spread for column in own]))
    origin = np.zeros(len(own))
    if not constant.any():
        origin = ~given * np.linalg.lstsq(values, np.full(len(values), start - offset), rcond=None)[0]
    elif not given[constant].any():
        means = np.average(values, axis=0, weights=response.weights)
        transform[constant], origin[constant] = np.where(constant, 1.0, -means @ transform), -offset
    slope = partial(normal_density, 0.0, model.family.predictors[part].least_precision ** -0.5)

    def hyper(j: int) -> Hyper:
        name = "level" if not fixed[j].column.product else f"effect of {fixed[j].name}"
        if chosen.given[j]:
            mean = float(chosen.mean[j])
            prior = partial(normal_density, mean, chosen.precision[j] ** -0.5)
            return Hyper(DISPERSION, name, Identity(), mean, prior, mean if chosen.held[j] else None, True)
        if fixed[j].column.product:
            return Hyper(DISPERSION, name, Identity(), 0.0, slope)
        return replace(level, term=DISPERSION)

    hypers, others = tuple(map(hyper, columns.tolist())), ~np.isin(np.arange(len(fixed)), columns)
    return replace(
        model,
        family_hypers=(*model.family_hypers, *hypers),
        ties=Ties(columns, hypers, origin, transform),
        chosen=model.chosen
        and replace(
            chosen, mean=chosen.mean * others, precision=chosen.precision * others, held=chosen.held & others
        ),
    )
