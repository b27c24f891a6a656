"""What the families of categories share. A response's values are positions in `categories`, from 0."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from geovary.arrays import Array
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family, Support
from geovary.families.response import Response
from geovary.families.response_checks import Checks
from geovary.translation import tr

Category = str | float
# Each category takes a hyperparameter or a whole predictor.
MOST_CATEGORIES = 30


def plain_category(value: Any) -> Category:
    """A category as a model file can hold it: a whole number, another number, or text."""
    if isinstance(value, bool | np.bool_) or not isinstance(value, int | float | np.integer | np.floating):
        return str(value)
    return int(value) if float(value).is_integer() else float(value)


@dataclass(frozen=True, kw_only=True, repr=False)
class Categories(Family):
    """Results that need one number for each row use whether it is outside the first category.

    So `mean` is the probability of that, and `probabilities` gives every category's.
    """

    categories: tuple[Category, ...] | None = None

    ordered: ClassVar[bool]
    support = Support.COUNTS
    categorical = True
    implies_zeros = False
    concave = True
    mean_link = "logit"

    def __post_init__(self) -> None:
        if self.categories is None:
            return
        if not isinstance(self.categories, Collection) or isinstance(self.categories, str | Set | Mapping):
            raise GeovaryError(
                f"In {self.name}(), categories= takes a list in order, as in categories=['low', 'medium', 'high']."
            )
        categories = tuple(map(plain_category, self.categories))
        if len(set(map(str, categories))) < len(categories):
            raise GeovaryError(tr("The categories {names} list one twice.", names=listing(categories)))
        if not 2 <= len(categories) <= MOST_CATEGORIES:
            raise GeovaryError(
                tr(
                    "The {family} family takes 2 to {most} categories, and the response has {count:,}: {names}. "
                    "Check that it is the column you meant, or merge some.",
                    family=self.name,
                    most=MOST_CATEGORIES,
                    count=len(categories),
                    names=listing(categories),
                )
            )
        object.__setattr__(self, "categories", categories)

    @property
    def levels(self) -> tuple[Category, ...]:
        """The categories. Until a model has read them from its table, two stand in for them."""
        return self.categories or (0, 1)

    def with_categories(self, categories: Collection[Any]) -> Self:
        return replace(self, categories=tuple(categories))

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name} | ({"categories": list(self.categories)} if self.categories else {})

    def _check(self, checks: Checks, response: Response) -> None:
        size = len(self.levels)
        checks.refuse(
            ~np.isin(response.values, np.arange(size)),
            tr("values that are not the position of a category"),
            tr(
                "Positions run from 0 to {last}, in the order {names}.",
                last=size - 1,
                names=listing(self.levels),
            ),
        )
        absent = [name for name, count in zip(self.levels, self.totals(response), strict=True) if not count]
        checks.require(
            not absent,
            tr("is never {names}", names=listing(absent)),
            tr("Leave that out of the categories, or merge it with another."),
        )

    def totals(self, response: Response) -> Array:
        """The number of rows in each category, counted by their weights."""
        return np.bincount(response.values.astype(np.intp), response.counts, len(self.levels))

    @abstractmethod
    def log_probabilities(self, eta: Array, theta: Array) -> Array:
        """(categories, ..., n)"""

    def probabilities(self, eta: Array, theta: Array) -> Array:
        """(categories, ..., n)"""
        return np.exp(self.log_probabilities(eta, theta))

    def compared(self, response: Response, eta: Array, theta: Array) -> tuple[Array, Array]:
        return np.minimum(response.values, 1.0), response.multiplier

    def is_binary(self, response: Response) -> bool:
        return True

    def variance(self, eta: Array, theta: Array, rows: Response) -> Array:
        first = self.log_probabilities(eta, theta)[0]
        return -np.exp(first) * np.expm1(first)

    def cdf(self, values: Array, eta: Array, theta: Array, rows: Response) -> tuple[Array, Array]:
        each = list(enumerate(self.probabilities(eta, theta)))
        below, through = sum(p * (k < values) for k, p in each), sum(p * (k <= values) for k, p in each)
        return np.minimum(below, 1.0), np.minimum(through, 1.0)

    def sample(self, rng: np.random.Generator, eta: Array, theta: Array, rows: Response) -> Array:
        through = self.probabilities(eta, theta)[:-1].cumsum(axis=0)
        return (rng.random(through.shape[1:]) > through).sum(axis=0, dtype=float)

    def outlier_advice(self, name: str, response: Response, skewed: bool) -> str:
        return ""
