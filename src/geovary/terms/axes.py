"""The axes of a field. Its levels are all their combinations, with the last axis running fastest."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from geovary.formula.encoding.entries import Entries
from geovary.formula.encoding.frame import FactorKey, Frame, Schema


class Axis(ABC):
    """The levels of a factor, the periods, the places or the coefficients of a spline, in that order.

    name: its model's name in tables, if it has one.
    neighbours: about how many entries a row of its precision matrix has, for the estimate of memory.
    """

    name = ""
    neighbours = 1

    @abstractmethod
    def size(self, schema: Schema) -> int:
        """The number of its levels."""

    @abstractmethod
    def entries(self, frame: Frame) -> Entries:
        """The weight of each level in each row of a table."""

    @property
    def width(self) -> int:
        """The number of levels that have a weight in one row."""
        return 1

    def unknowns(self, schema: Schema) -> int:
        """About how many latent values it takes: fewer than its levels if it is coarse, more if it is a sum."""
        return self.size(schema)


@dataclass(frozen=True)
class Levels(Axis):
    """The levels of a grouping factor, or of the factor in per=."""

    key: FactorKey

    def size(self, schema: Schema) -> int:
        return schema.factors[self.key].size

    def entries(self, frame: Frame) -> Entries:
        return Entries.at(frame.codes(self.key, look_up=True))


def axis_of(axes: Iterable[Axis], kind: type) -> Any:
    """The axis of this class, or None."""
    return next((axis for axis in axes if isinstance(axis, kind)), None)
