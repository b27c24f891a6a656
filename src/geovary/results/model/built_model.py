"""A model that is built but not yet fitted, and its variants."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geovary import arguments
from geovary.design import Design
from geovary.design.assembly.fixed_priors import Priors
from geovary.design.specification.option_columns import with_option_columns
from geovary.design.specification.response_categories import as_positions
from geovary.domains.domain import Domain
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.families.family import Family
from geovary.read.columns import find_column, match_column
from geovary.results.model.outcomes import Outcome
from geovary.results.model.signatures import OMITTED, advising, passed
from geovary.sparse.threads import with_serial_blas


@with_serial_blas
class BuiltModel:
    """A formula and its data, with the `Design` that they give. `geovary.Model` adds `fit`, and lists the arguments."""

    # Its place in a joint model, if it is one outcome of several.
    outcome: Outcome | None = None
    # For a planned study, the response's column, which holds only stand-ins.
    lacking: str | None = None
    _loaded = False
    _source: Design | None = None

    @advising
    def __init__(
        self,
        formula: str | Sequence[str] | Mapping[str, str],
        data: Any,
        *,
        space: Domain | None = None,
        time: str | None = None,
        family: str | Family = "gaussian",
        standardize: bool = True,
        trials: str | int | ArrayLike | None = None,
        weights: str | ArrayLike | None = None,
        se: str | ArrayLike | None = None,
        priors: Priors = None,
        missing: str = "error",
    ) -> None:
        self.formula, self.space, self.time, self.family = formula, space, time, family
        options = {
            "standardize": arguments.flag("standardize", standardize),
            "trials": trials,
            "weights": weights,
            "se": se,
            "missing": missing,
        }
        table, self.options = with_option_columns(read_rows(data, space), options)
        # Later edits of the user's table must not reach us. From pandas 3 a shallow copy sees to that.
        self.data = table.copy(deep=pd.__version__.startswith("2."))
        # A variant of a saved model must read its table as that model did.
        source = vars(self).pop("_source", None)
        reading = source and source.reading and source.reading.carried_to(source.table, self.data, time)
        self.design = Design(
            formula,
            self.data,
            space=space,
            time=time,
            family=family,
            reading=reading,
            earlier=source and source.history,
            priors=priors,
            **self.options,
        )
        self.options["priors"] = self.design.priors

    @classmethod
    def from_design(cls, design: Design, others: pd.DataFrame | None = None) -> Self:
        """The model of a design that is already built, as when a saved fit is loaded.

        Args:
            design: the terms and the table.
            others: further columns of the same rows, which the design does not use.

        Returns:
            A model whose data are those columns and the design's table.

        Example:
            >>> gv.Model.from_design(fit.design)
        """
        model = cls.__new__(cls)
        spec = design.specification
        model.formula, model.space, model.time = spec["formula"], design.space, spec["time"]
        model.family, model.data, model.design = design.family.unwrapped, design.table, design
        model.options = {name: spec[name] for name in ("standardize", "trials", "weights", "se", "missing")}
        model.options["priors"] = design.priors
        if others is not None:
            model.data = design.table.assign(**{str(name): column.array for name, column in others.items()})
        model._loaded = True
        return model

    def column(self, name: str) -> pd.Series:
        """Any column of the data, whether the formula uses it or not.

        Args:
            name: the column's name.

        Returns:
            Its values in the rows that the model kept.

        Example:
            >>> model.column("year")
        """
        if self._loaded and match_column(self.data.columns, name) is None:
            raise GeovaryError(
                f"There is no column {name!r} in the saved model, which holds only {listing(self.data.columns)}. "
                f"To take it along, save the fit with keep=[{name!r}]."
            )
        return self.data[find_column(self.data.columns, name)].iloc[self.design.kept]

    def with_lags(self, table: Any) -> pd.DataFrame:
        """A table with a column for each lag that the formula reads, such as "lag(x, 2)".

        Args:
            table: rows with a place and a period. Earlier values come from the table itself, or else the model's.

        Returns:
            The table, in which a lag is missing where neither has it. `predict` can take the complete rows.

        Example:
            >>> model.with_lags(panel).dropna()
        """
        given = read_rows(table, self.space)
        lagged = self.design.new_rows(given)
        return given.assign(**{lag.name: lagged[lag.name].array for lag in self.design.history.lags})

    @property
    def fields(self) -> pd.DataFrame:
        """The fields that a fit would estimate: `term`, `coefficient`, `model` and `size`."""
        return self.design.fields.copy()

    @property
    def refinable(self) -> bool:
        """Whether `fit` will move to finer meshes. The model of the fit that it returns keeps the last one."""
        automatic = self.space is not None and self.space.automatic and not self.design.other_responses
        return automatic and any(effect.on_vertices for effect in self.design.effects)

    @advising
    def replace(
        self,
        *,
        formula: str | Sequence[str] | Mapping[str, str] = OMITTED,
        data: Any = OMITTED,
        space: Domain | None = OMITTED,
        time: str | None = OMITTED,
        family: str | Family = OMITTED,
        standardize: bool = OMITTED,
        trials: str | int | ArrayLike | None = OMITTED,
        weights: str | ArrayLike | None = OMITTED,
        se: str | ArrayLike | None = OMITTED,
        priors: Priors = OMITTED,
        missing: str = OMITTED,
    ) -> Self:
        """A variant of the model.

        Args:
            formula, data, space, time, family, standardize, trials, weights, se, priors, missing: as for `Model`. One
                that is left out keeps its value.

        Returns:
            A new model, built afresh. This one is unchanged.

        Example:
            >>> model.replace(family="poisson").fit()
        """
        changes = passed(locals(), "self")
        given = {"formula": self.formula, "data": self.data, "space": self.space, "time": self.time}
        model = type(self).__new__(type(self))
        model._source = self.design
        BuiltModel.__init__(model, **{**given, "family": self.family, **self.options, **changes})
        model.lacking = None if "data" in changes else self.lacking
        same_rows = "data" not in changes and model.design.response == self.design.response
        if same_rows and self.design.other_responses:
            responses = np.full(self.design.n_data, np.nan)
            responses[self.design.kept] = self.design.values
            model = model.with_responses(responses)
        return model if self.outcome is None else self.outcome.variant(self, model)

    def with_responses(self, values: ArrayLike) -> Self:
        """The same design with other responses, such as simulated ones.

        Args:
            values: a number or a category for each row. A row with NaN is left out of the fit. A value that lies
                within the bounds of a censored row stays censored.

        Returns:
            A new model. This one is unchanged.

        Example:
            >>> model.with_responses(fit.simulate().iloc[:, 0]).fit()
        """
        values = as_positions(self.design.family, values)
        try:
            values = np.asarray(values, float)
        except (TypeError, ValueError) as error:
            raise GeovaryError(f"Responses must be numbers, with NaN for a row left out: {error}.") from None
        model = copy(self)
        model.design = self.design.with_responses(values)
        return model

    def __repr__(self) -> str:
        rows, fields = len(self.design.table), len(self.design.effects)
        return f"<Model {self.formula!r}: {self.design.family!r}, {rows:,} rows, {fields} fields>"
