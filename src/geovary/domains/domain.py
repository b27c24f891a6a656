"""What a model needs to know of its space, whether that is a map of areas or a mesh."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import pandas as pd

from geovary.arrays import Array, Sparse
from geovary.errors import GeovaryError


class Mistake(NamedTuple):
    """Something that looks wrong in a table's places.

    verdict: "refuse" stops a mesh from being built, "fail" is likely to spoil a fit, "note" may be meant.
    """

    verdict: str
    text: str


@runtime_checkable
class Domain(Protocol):
    """The space over which a field varies, and the way in which a table's rows are placed in it."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that give a row's place: an id, or two coordinates."""

    @property
    def size(self) -> int:
        """The number of values that a field has: one for each area, or for each vertex."""

    @property
    def discrete(self) -> bool:
        """True for a finite set of places with ids, and False where any point of a plane is a place."""

    @property
    def automatic(self) -> bool:
        """Whether the fit is to choose the resolution."""

    @property
    def node_points(self) -> Array | None:
        """The position of each of a field's values, as `sites` gives them. None if that is not known."""

    @property
    def node_graph(self) -> Sparse | None:
        """The symmetric matrix of neighbours, (size, size), of a discrete domain. None for any other."""

    @property
    def names(self) -> list[str] | None:
        """A name for each place of a discrete domain, if it has names."""

    def has_places(self, table: pd.DataFrame) -> bool:
        """Whether the table says where its rows are."""

    def frame(self, table: pd.DataFrame) -> pd.DataFrame:
        """The place of each row, in `columns` alone and with the table's index."""

    def with_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """The whole table, with its places under the names in `columns`."""

    def project(self, table: pd.DataFrame) -> Sparse:
        """The matrix, (rows, size), that takes a field's values to its value at each row."""

    def sites(self, table: pd.DataFrame) -> tuple[Array, Array | None]:
        """A number for each row's place, and the position that each number stands for.

        Positions are on a plane, (places, 2), or on the sphere, (places, 3). Either way the nearest is the nearest
        in a straight line.
        A discrete domain numbers its places in its own order, and gives None for the points.
        """

    def locations(self, table: pd.DataFrame) -> pd.DataFrame:
        """The places at which a fit to this table reports its results, one in each row."""

    def table_at(self, values: Any) -> pd.DataFrame:
        """A user's list of places, as a table of `columns`."""

    def labels(self, table: pd.DataFrame) -> list[str]:
        """Each row's place, in words for a figure or a message."""

    def span(self, table: pd.DataFrame) -> float:
        """The distance across the rows' places, which scales the priors of ranges. 1 without distances."""

    def mistakes(self, table: pd.DataFrame) -> list[Mistake]:
        """What looks wrong in places that are nevertheless valid."""

    def alternatives(self, table: pd.DataFrame) -> Iterator[tuple[str, "Domain"]]:
        """Other reasonable domains for the same table, each with a name, for a sensitivity analysis."""

    def describe(self) -> str:
        """One line for a summary."""

    def state(self) -> dict[str, Any]:
        """Plain data and arrays, from which `restore.space_from_state` builds the domain again."""


_Kind = TypeVar("_Kind", bound=Domain)


def require(space: Domain | None, kind: type[_Kind], purpose: str) -> _Kind:
    """The space, for a `purpose` such as "A risk" that has a meaning on one kind of domain only."""
    if not isinstance(space, kind):
        raise GeovaryError(f"{purpose} needs a model fitted with space=gv.{kind.__name__}(...).")
    return space
