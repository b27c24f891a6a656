"""What a term or a field model may use to build a precision structure."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

import pandas as pd

from geovary.arrays import Array
from geovary.formula.encoding.frame import Schema
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior
from geovary.terms.axes import Axis
from geovary.terms.options import Configurable

# How tightly a redundant direction of a field is held, as a precision in the unit of the predictor.
PIN = 1e8

Made = TypeVar("Made")
Holder = TypeVar("Holder", bound=Configurable)


class Builder(Protocol):
    """The context of one field. A field is built again for new periods and groups, with the same hyperparameters.

    axes: those that the term gave the field. label: its name in tables of hyperparameters.
    unit: that of the predictor's default priors, such as the response's sd.
    between: if not None, the times between periods at which the field's departures from a line are wanted.
    """

    schema: Schema
    axes: tuple[Axis, ...]
    label: str
    unit: float
    between: Array | None

    @property
    def places(self) -> pd.DataFrame:
        """The rows of the fitted table that have a response, which hold the place columns."""

    def once(self, key: Hashable, make: Callable[..., Made], *arguments: Any) -> Made:
        """`make(*arguments)`, computed once for all the model's fields that use this key."""

    def own(self, key: Hashable, make: Callable[..., Made], *arguments: Any) -> Made:
        """As `once`, for this field alone. A hyperparameter must come from one of the two."""

    def sd(self, suffix: str = "") -> Hyper:
        """A standard deviation that follows the term's prior= and sd=. `suffix` tells several apart."""

    def extra_sd(self, suffix: str, prior: Prior | None, fixed: float | None) -> Hyper:
        """A standard deviation with options of its own. Without a prior it takes the term's."""

    def shared(
        self, model: Holder, name: str, *related: str, label: str | None = None, suffix: str = ""
    ) -> tuple[Hashable, str, Holder]:
        """Finds the fields that share the parameter of the `sharing` option `name`.

        Args:
            related: options, such as its prior, on which those fields must agree.
            label: its label if the whole predictor shares it; by default the kind of the first term that does.
            suffix: added to its label otherwise.

        Returns:
            A key for `once`, the parameter's label, and the model with the agreed options.
        """
