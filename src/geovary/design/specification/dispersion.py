"""A formula for a family's dispersion, among the formulas that the user gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from geovary.design.specification.model_formula import parse_formula
from geovary.design.specification.part_formulas import formula_texts, read_formulas
from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.families.wrappers import DISPERSION, Dispersed
from geovary.parameters.scales import Log
from geovary.translation import tr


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
