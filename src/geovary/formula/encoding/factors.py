"""A factor's levels, frozen, and which of them belongs to each area or period."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.formula.evaluation.values import level_name
from geovary.formula.parsing.functions import FACTOR_FUNCTIONS
from geovary.formula.parsing.products import Product, product_name
from geovary.formula.parsing.syntax import WINDOW, Node


def key_of(node: Node) -> str:
    """The column that shows a factor's level in results: `year` for factor(year)."""
    if node.kind == "call" and node.value in FACTOR_FUNCTIONS and node.operands:
        return key_of(node.operands[0])
    if node.kind == WINDOW:
        return node.label
    return node.value if node.kind == "name" else node.text


@dataclass(frozen=True, eq=False)
class CodedFactor:
    """A factor's levels in the fitted table, and their codes.

    nodes: one expression, or several whose combinations are the levels.
    codes: the number of each level. by_area, by_period: the code of each area or period, -1 where it is
    unknown; None unless the fitted table shows that the area or period settles the level.
    size: how many codes there are. A group has one more for each area or period whose level is unknown.
    unfitted: the codes of the levels that have no fixed effects: those new since the fit, and the periods of
    per= that have no response.
    """

    nodes: Product
    levels: pd.Index
    codes: Array
    size: int
    by_area: Array | None = None
    by_period: Array | None = None
    group: bool = False
    unfitted: tuple[int, ...] = ()

    @property
    def fitted(self) -> int:
        """The number of levels that the fit has learnt from."""
        return len(self.levels) - len(self.unfitted)

    @property
    def fitted_codes(self) -> list[int]:
        return sorted(set(self.codes.tolist()).difference(self.unfitted))

    @property
    def name(self) -> str:
        return product_name(self.nodes)

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(key_of, self.nodes))

    def level_names(self) -> list[str]:
        return [level_name(level) for level in self.levels.tolist()]

    def table(self) -> pd.DataFrame:
        """One row per level."""
        return pd.DataFrame({key: self.levels.get_level_values(j) for j, key in enumerate(self.keys)})

    def completed(self) -> "CodedFactor":
        """A group effect needs no data, so an area or period of unknown level gets a level of its own."""
        factor = self
        for name in ("by_area", "by_period"):
            lookup = getattr(factor, name)
            if self.group and lookup is not None and (unknown := lookup < 0).any():
                filled = np.where(unknown, factor.size + np.cumsum(unknown) - 1, lookup)
                factor = replace(factor, size=factor.size + int(unknown.sum()), **{name: filled})
        return factor

    def extended(self, before: int, after: int, new: pd.Index | None = None) -> "CodedFactor":
        """With more periods at either end, and new levels after all the present ones."""
        factor = self
        if new is not None and len(new):
            codes = np.concatenate([self.codes, self.size + np.arange(len(new))])
            size = self.size + len(new)
            unfitted = (*self.unfitted, *range(self.size, size))
            factor = replace(self, levels=self.levels.append(new), codes=codes, size=size, unfitted=unfitted)
        if self.by_period is not None and (before or after):
            factor = replace(factor, by_period=np.pad(self.by_period, (before, after), constant_values=-1))
        return factor.completed()


def settled_by(positions: Array, size: int, codes: Array) -> Array | None:
    """The code at each position, if rows at one position always agree."""
    lookup = np.full(size, -1)
    lookup[positions] = codes
    return lookup if np.array_equal(lookup[positions], codes) else None
