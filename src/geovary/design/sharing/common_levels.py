"""The places, periods, groups and covariate ranges that a shared field must cover in all of its uses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from geovary.design.sharing.matching import Use
from geovary.domains.domain import Domain
from geovary.errors import GeovaryError
from geovary.formula.encoding.column_coding import Coder
from geovary.formula.encoding.factors import CodedFactor
from geovary.formula.encoding.frame import Frame, Schema
from geovary.terms import SplineBasis
from geovary.terms.axes import axis_of
from geovary.translation import tr


def same_space(a: Domain | None, b: Domain | None) -> bool:
    return a is b or (a is not None and b is not None and _equal(a.state(), b.state()))


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, Mapping):
        return isinstance(b, Mapping) and a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    return bool(a.equals(b) if isinstance(a, pd.DataFrame) else np.array_equal(a, b))


def require_same_space(uses: Sequence[Use], schemas: Mapping[str, Schema]) -> None:
    first = uses[0]
    for use in uses[1:] if first.first.space else ():
        if not same_space(schemas[first.outcome].space, schemas[use.outcome].space):
            raise GeovaryError(
                tr(
                    "{first} and {term} are one field, but lie on different maps or meshes. Give both models the "
                    "same space=, made from the places of all the tables.",
                    first=first.label,
                    term=use.label,
                )
            )


def covering_bounds(uses: Sequence[Use], designs: Mapping[str, Any]) -> tuple[float, ...] | None:
    """The bounds= that the first use of a spline needs to reach the values of them all; None if it has them."""
    first = uses[0].first
    if not first.splines:
        return None
    values = []
    for use in uses:
        design = designs[use.outcome]
        frame = Frame(design.table, design.state.schema)
        values.append([frame.finite(spline.node)[design.observed] for spline in use.first.splines])
    pooled = np.hstack(values)
    # The term chooses its ends as it would for one table that held all these values.
    frame = Frame(pd.DataFrame(index=range(pooled.shape[1])), designs[uses[0].outcome].state.schema)
    frame.cache.update(zip((spline.node for spline in first.splines), pooled, strict=True))
    [axes] = first.source.axes([first.column], Coder(frame, np.ones(frame.size, bool), False))
    needed, own = (
        tuple(end for spline in splines for end in (spline.lower, spline.upper))
        for splines in (axis_of(axes, SplineBasis).splines, first.splines)
    )
    return None if needed == own else needed


def with_common_levels(shared: Iterable[Sequence[Use]], schemas: Mapping[str, Schema]) -> dict[str, Schema]:
    """The schemas, with the same levels in the same order for every use of a shared group effect."""
    schemas, changing = dict(schemas), True
    copied = [[(use, use.first.copies) for use in uses if use.first.copies] for uses in shared]
    # One factor can serve several shared fields, so widening it for one may widen it for the next.
    while changing:
        changing = False
        for uses in filter(None, copied):
            factors = [schemas[use.outcome].factors[key] for use, key in uses]
            if all(_same_levels(factors[0], factor) for factor in factors):
                continue
            if not factors[0].group:
                raise GeovaryError(
                    tr(
                        "{term} has a copy for each level of {factor}, so that column must have the same levels in "
                        "every outcome that shares it.",
                        term=uses[0][0].label,
                        factor=factors[0].name,
                    )
                )
            common, changing = _united(factors, uses[0][0]), True
            for (use, key), factor in zip(uses, factors, strict=True):
                own = {**schemas[use.outcome].factors, key: replace(common, nodes=factor.nodes)}
                schemas[use.outcome] = replace(schemas[use.outcome], factors=own)
    return schemas


def _same_levels(a: CodedFactor, b: CodedFactor) -> bool:
    return a.size == b.size and a.levels.tolist() == b.levels.tolist()


def _united(factors: Sequence[CodedFactor], use: Use) -> CodedFactor:
    first, *others = (factor.levels for factor in factors)
    if len({factor.levels.nlevels for factor in factors}) > 1 or not all(
        pd.api.types.is_numeric_dtype(levels) == pd.api.types.is_numeric_dtype(first) for levels in others
    ):
        raise GeovaryError(
            tr(
                "The groups of {term} are labelled in different ways in the outcomes that share it, such as by "
                "numbers in one and by text in another. Label them alike.",
                term=use.label,
            )
        )
    levels = first.append(others).unique()
    levels = (
        levels[np.argsort(levels.map(str).to_numpy(), kind="stable")]
        if levels.dtype == object
        else levels.sort_values()
    )
    lookups = {name: _lookup(factors, name, levels) for name in ("by_area", "by_period")}
    size = len(levels)
    return CodedFactor(factors[0].nodes, levels, np.arange(size), size, group=True, **lookups).completed()


def _lookup(factors: Sequence[CodedFactor], name: str, levels: pd.Index) -> Any:
    """The level of each area or period, where all the outcomes that know one agree on it."""
    lookups = [getattr(factor, name) for factor in factors]
    if any(lookup is None for lookup in lookups) or len({len(lookup) for lookup in lookups}) > 1:
        return None
    recoded = []
    for factor, lookup in zip(factors, lookups, strict=True):
        codes = np.full(factor.size, -1)
        codes[factor.codes] = levels.get_indexer(factor.levels)
        recoded.append(codes[lookup])
    found = np.max(recoded, axis=0)
    return found if all(((own == found) | (own < 0)).all() for own in recoded) else None
