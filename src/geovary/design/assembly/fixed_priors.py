"""priors=: a normal prior on a fixed effect, per original unit, or a number that holds it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

from geovary.arguments import is_number
from geovary.design.assembly.effects import FixedColumn
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family
from geovary.formula.parsing.products import INTERCEPT
from geovary.formula.parsing.syntax import parse
from geovary.inference.chosen_priors import ChosenPriors
from geovary.names import folded, suggestion
from geovary.parameters.priors import Prior, normal
from geovary.terms.options import number_or_distribution
from geovary.translation import tr

# The sd that holds an effect: per sd of its column, as a share of the predictor's unit.
_HELD_SD = 1e-7


class FixedPrior(NamedTuple):
    """The prior of the fixed effect `name` in the family's part `part`. An sd of 0 holds it."""

    part: str
    name: str
    mean: float
    sd: float


@dataclass(frozen=True)
class FixedPriors:
    """The priors of one model's fixed effects. A variant of that model takes those whose effects it still has."""

    each: tuple[FixedPrior, ...] = ()

    @classmethod
    def from_list(cls, saved: Iterable[Sequence[Any]] | None) -> Self:
        return cls(tuple(FixedPrior(*entry) for entry in saved or ()))

    def to_list(self) -> list[list[Any]]:
        return [list(prior) for prior in self.each]

    def __bool__(self) -> bool:
        return bool(self.each)

    def of(self, column: FixedColumn, family: Family) -> FixedPrior | None:
        key = family.parts[column.part], column.name
        return next((prior for prior in self.each if prior[:2] == key), None)

    def as_arrays(self, fixed: Sequence[FixedColumn], family: Family, units: Sequence[float]) -> ChosenPriors:
        """The priors of the model's own standardised columns."""
        chosen = ChosenPriors.none(len(fixed))
        for j, column in enumerate(fixed):
            if prior := self.of(column, family):
                # A prior much narrower than the rounding of its mean could not be met.
                least = _HELD_SD * max(units[column.part] / column.spread, abs(prior.mean) / 10)
                chosen.mean[j], chosen.held[j] = prior.mean * column.scale, prior.sd == 0
                chosen.precision[j], chosen.scale[j] = (
                    (max(prior.sd, least) * column.scale) ** -2,
                    column.scale,
                )
        return chosen

    def notes(self, family: Family) -> list[str]:
        return [
            tr("{name} has the prior {prior}, per original unit.", name=name, prior=repr(normal(mean, sd)))
            if sd
            else tr("{name} is held at {value:g}, and not estimated.", name=name, value=mean)
            for part, own, mean, sd in self.each
            for name in [family.labelled(family.parts.index(part), own)]
        ]


Priors: TypeAlias = Mapping[str, Prior | float | str] | FixedPriors | None


def read_priors(given: Any, fixed: Sequence[FixedColumn], family: Family, one_formula: bool) -> FixedPriors:
    """The priors for these fixed effects. With `one_formula`, a name covers every part that the formula serves."""
    if given is None or isinstance(given, FixedPriors):
        return _inherited(given or FixedPriors(), fixed, family)
    if not isinstance(given, Mapping):
        raise GeovaryError(
            f'priors= takes a dict, as {{"depth": gv.normal(0, 1)}}, not {type(given).__name__}. A number in '
            "place of a prior holds that effect."
        )
    found: dict[FixedColumn, FixedPrior] = {}
    named = [(name, columns_named(name, fixed, family, one_formula, "priors=")) for name in given]
    # One level's prior overrides that of its whole factor.
    for name, columns in sorted(named, key=lambda pair: -len(pair[1])):
        mean, sd = _normal(name, given[name])
        found |= {c: FixedPrior(family.parts[c.part], c.name, mean, sd) for c in columns}
    return FixedPriors(tuple(found[column] for column in fixed if column in found))


def _inherited(priors: FixedPriors, fixed: Sequence[FixedColumn], family: Family) -> FixedPriors:
    """Under a family that has none of their parts, the priors go to its main one."""
    each = priors.each
    if len({prior.part for prior in each}) == 1 and each[0].part not in family.parts:
        each = tuple(prior._replace(part=family.parts[family.main_part]) for prior in each)
    present = {(family.parts[column.part], column.name) for column in fixed}
    return FixedPriors(tuple(prior for prior in each if prior[:2] in present))


def columns_named(
    name: Any, fixed: Sequence[FixedColumn], family: Family, one_formula: bool, where: str
) -> list[FixedColumn]:
    """The fixed effect of that name or label, or all those of that term, with or without its part before it."""

    def spellings(column: FixedColumn) -> list[list[str]]:
        own = [column.name, column.label, *["(Intercept)"] * (column.name == INTERCEPT)]
        term = [
            column.term,
            *([column.levels[0].factor] if len(column.column.product) == len(column.levels) == 1 else []),
        ]
        return [[*names, *(family.labelled(column.part, one) for one in names)] for names in (own, term)]

    for same in (str, lambda text: folded(text).replace(" ", "")):
        for kind in (0, 1):
            if found := [c for c in fixed if same(name) in map(same, spellings(c)[kind])]:
                return _in_one_part(name, found, family, one_formula, where)
    known = [family.labelled(column.part, column.name) for column in fixed]
    raise GeovaryError(
        f"{where} names {name!r}, which is not a fixed effect. {suggestion(str(name), known, 'fixed effects')} "
        "The prior of a field's sd goes inside its term, as space(1, prior=pc(1, 0.01))."
    )


def _in_one_part(
    name: Any, found: list[FixedColumn], family: Family, one_formula: bool, where: str
) -> list[FixedColumn]:
    if len({column.part for column in found}) == 1:
        return found
    if one_formula:
        return [c for c in found if family.predictors[c.part].shared or c.part == family.offset_part]
    choices = listing(dict.fromkeys(family.labelled(column.part, str(name)) for column in found))
    raise GeovaryError(
        f"{where} names {name!r}, which is in several parts of the model. Write one of {choices}."
    )


def _normal(name: str, value: Any) -> tuple[float, float]:
    """The mean and sd. Text, as from a command line, is read as it would be in a formula."""
    if isinstance(value, str):
        value = number_or_distribution("priors", parse(f"~ {value}", ())[1])
    if isinstance(value, normal):
        return value.mean, value.sd
    if not is_number(value):
        raise GeovaryError(
            f"The prior of the fixed effect {name!r} cannot be {value!r}. Give gv.normal(mean, sd), or a finite "
            "number to hold it."
        )
    return float(value), 0.0
