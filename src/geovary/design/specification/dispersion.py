"""A formula for a family's dispersion: reading it, and the hyperparameters that its fixed effects become."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from geovary.design.assembly.effects import FixedColumn
from geovary.design.specification.model_formula import parse_formula
from geovary.design.specification.part_formulas import formula_texts, read_formulas
from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.families.wrappers import DISPERSION, Dispersed
from geovary.inference.chosen_priors import ChosenPriors
from geovary.inference.model import LatentModel
from geovary.inference.ties import Ties
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import normal_density
from geovary.parameters.scales import Identity, Log
from geovary.translation import tr

# Each is a hyperparameter, and the cost of a fit grows with their number.
MOST_EFFECTS = 100


def with_dispersion(formula: Any, family: Family, columns: Sequence[str], known: bool) -> tuple[Any, Family]:
    """The formulas and the family, with a last predictor for the dispersion if a formula is given for it.

    It is given by name, or as one more than the family has parts. `known` says that the model has `se=`.
    """
    parts = family.parts
    if isinstance(formula, Mapping) and DISPERSION in formula and DISPERSION not in parts:
        text, rest = formula[DISPERSION], {name: formula[name] for name in formula if name != DISPERSION}
        # "mean" stands for a lone formula, whatever the family calls its parts.
        others = rest["mean"] if list(rest) == ["mean"] else rest
    elif isinstance(formula, list | tuple) and len(formula) == len(parts) + 1:
        *others, text = formula
        if not str(text).lstrip().startswith("~") or family.dispersion_index is None:
            return formula, family
    else:
        return formula, family
    if family.dispersion_index is None:
        raise GeovaryError(
            tr(
                "The {family} family has no sd or phi, so it takes no formula for the dispersion. For counts use "
                "'nbinom2', and for successes out of trials 'betabinomial'.",
                family=family.name,
            )
        )
    if known:
        raise GeovaryError(
            tr(
                "With se=, no noise is estimated, so the dispersion takes no formula. To estimate how the noise "
                "follows the standard errors, leave out se= and give the dispersion '~ log(se)'."
            )
        )
    parameter = family.parameters[family.dispersion_index]
    if parameter.fixed is not None or parameter.scale != Log():
        raise GeovaryError(
            f"{family!r} holds or bounds {parameter.name}, and the formula for the dispersion would estimate it. "
            "Leave out one of the two."
        )
    texts = formula_texts(others, family)
    written, own = read_formulas(texts, family, columns), parse_formula(text, columns)
    if own.response not in (None, written[0].response):
        raise own.response.error("The formula for the dispersion has no response. Start it at the '~'.")
    if len(texts) < len(parts):
        texts = [str(each) for each in written]
    return [*texts, text if own.response is None else str(replace(own, response=None))], Dispersed(family)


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
    own, response = [fixed[j] for j in columns], model.response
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

    hypers, others = tuple(map(hyper, columns)), ~np.isin(np.arange(len(fixed)), columns)
    return replace(
        model,
        family_hypers=(*model.family_hypers, *hypers),
        ties=Ties(columns, hypers, origin, transform),
        chosen=model.chosen
        and replace(
            chosen, mean=chosen.mean * others, precision=chosen.precision * others, held=chosen.held & others
        ),
    )
