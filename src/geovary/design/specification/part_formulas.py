"""From the formula or formulas that the user gives to one formula for each of a family's predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from geovary.design.specification.model_formula import Formula, parse_formula
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family
from geovary.families.wrappers import DISPERSION


def check_formula(formula: Any) -> None:
    given = list(formula.values()) if isinstance(formula, Mapping) else formula
    texts = given if isinstance(given, list | tuple) else [given]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise GeovaryError(
            f"The formula must be text such as 'y ~ x', not {type(given).__name__}. It comes before the table."
        )


def formula_texts(formula: Any, family: Family) -> list[str]:
    """One text, or one for each part of the family."""
    parts = family.parts
    check_formula(formula)
    if isinstance(formula, Mapping):
        if set(formula) != set(parts):
            raise GeovaryError(
                f"Formulas are given for {listing(formula)}, but the parts of {family.name} are {listing(parts)}."
                + f" Its sd or phi may have one too, as {DISPERSION!r}."
                * (family.dispersion_index is not None)
            )
        formula = [formula[part] for part in parts]
    texts = list(formula) if isinstance(formula, list | tuple) else [formula]
    if len(texts) not in (1, len(parts)):
        raise GeovaryError(
            f"{len(texts)} formulas are given, but {family.name} has only {listing(parts)}. Give one for "
            "each, or one in all."
        )
    return texts


def read_formulas(texts: Sequence[str], family: Family, columns: Sequence[str]) -> list[Formula]:
    """One formula for each part, each with the response."""
    formulas = [parse_formula(text, columns) for text in texts]
    responses = list(dict.fromkeys(f.response for f in formulas if f.response is not None))
    if len(responses) != 1:
        found = f"has the responses {listing(responses)}" if responses else "has no response"
        raise GeovaryError(f"The formula {found}. Write one before the '~', as in 'y ~ x'.")
    if len(formulas) < len(family.parts):
        given = formulas[0]
        alone, no_offset = Formula(None, columns=given.columns), replace(given, offsets=(), expected=())
        formulas = [
            given if part == family.offset_part else no_offset if predictor.shared else alone
            for part, predictor in enumerate(family.predictors)
        ]
    for first, second in combinations(family.log_parts, 2):
        if twice := set(formulas[first].offsets) & set(formulas[second].offsets):
            raise GeovaryError(
                f"Under the Poisson link the first formula's offset enters both parts, so offset({twice.pop()}) "
                "would count twice. Remove it from the second."
            )
    for part, formula in enumerate(formulas):
        if formula.expected and (part != family.offset_part or family.links[part] != "log"):
            raise formula.expected[0].error(
                f"expected() multiplies a mean that has a log link, and the {family.parts[part]} of {family.name} "
                "is not one. Use it for such a mean, as with family='poisson' or 'nbinom2', or remove it."
            )
    response = responses[0]
    for node in (node for formula in formulas for node in formula.nodes()):
        if node == response:
            raise node.error(f"{node.label} is the response, so it cannot also be on the right of the '~'.")
    # That of the dispersion is known by having none.
    own = len(family.unwrapped.parts)
    return [replace(formula, response=response) for formula in formulas[:own]] + formulas[own:]


def given_texts(formula: Any) -> list[str]:
    """The texts of one formula, or of a list or dict of them. What is not text is left for the model to refuse."""
    if isinstance(formula, Mapping):
        formula = list(formula.values())
    return [
        text
        for text in (formula if isinstance(formula, list | tuple) else [formula])
        if isinstance(text, str)
    ]
