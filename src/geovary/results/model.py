"""A model that is built but not yet fitted, and the one call that does both."""

from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design
from geovary.domains.rows import read_rows
from geovary.errors import GeovaryError, listing
from geovary.inference.methods import METHODS, infer
from geovary.inference.settings import Progress, Settings
from geovary.read.columns import find_column, match_column
from geovary.results import refinement
from geovary.results.fit import Fit
from geovary.sparse.threads import with_serial_blas


@with_serial_blas
class Model:
    """A formula, its data, and the space and time that they lie in.

    Args:
        formula: such as "y ~ offset(log(pop)) + vary(x)". A two-part family also takes a pair of formulas.
        data: a pandas or Polars frame, a GeoDataFrame, or the path of a table.
        space: an `Areas` or a `Mesh`.
        time: the column of periods.
        family: a name, or an object from `geovary.families`.
        standardize: centre and scale numeric covariates inside the model. Results stay per original unit.
        trials: for the binomial, the column with the number of trials.
        missing: "drop" leaves out rows that lack a covariate, offset, place or period.
    """

    _loaded = False
    _source: Design | None = None

    def __init__(
        self,
        formula: Any,
        data: Any,
        *,
        space: Any = None,
        time: str | None = None,
        family: Any = "gaussian",
        standardize: bool = True,
        trials: str | int | None = None,
        missing: str = "error",
        **unknown: Any,
    ) -> None:
        _refuse(unknown, _BUILDING, elsewhere=_FITTING, home="Model(...).fit(...)")
        self.formula, self.space, self.time, self.family = formula, space, time, family
        self.options: dict[str, Any] = {
            "standardize": arguments.flag("standardize", standardize),
            "trials": trials,
            "missing": missing,
        }
        # Later edits of the user's table must not reach us. From pandas 3 a shallow copy sees to that.
        self.data = read_rows(data, space).copy(deep=pd.__version__.startswith("2."))
        # A variant of a saved model must read its table as that model did.
        source = vars(self).pop("_source", None)
        reading = source and source.reading and source.reading.carried_to(source.table, self.data, time)
        self.design = Design(
            formula, self.data, space=space, time=time, family=family, reading=reading, **self.options
        )

    @classmethod
    def from_design(cls, design: Design, others: pd.DataFrame | None = None) -> "Model":
        """The model of a design that is already built, as when a saved fit is loaded with `others` columns."""
        model = cls.__new__(cls)
        spec = design.specification
        model.formula, model.space, model.time = spec["formula"], design.space, spec["time"]
        model.family, model.data, model.design = design.family, design.table, design
        model.options = {name: spec[name] for name in ("standardize", "trials", "missing")}
        if others is not None:
            model.data = design.table.assign(**{str(name): column.array for name, column in others.items()})
        model._loaded = True
        return model

    def column(self, name: str) -> pd.Series:
        """Any column of the data, for the rows that the model kept."""
        if self._loaded and match_column(self.data.columns, name) is None:
            raise GeovaryError(
                f"There is no column {name!r} in the saved model, which holds only {listing(self.data.columns)}. "
                f"To take it along, save the fit with keep=[{name!r}]."
            )
        return self.data[find_column(self.data.columns, name)].iloc[self.design.kept]

    @property
    def fields(self) -> pd.DataFrame:
        """The fields that a fit would estimate: `term`, `coefficient`, `model` and `size`."""
        return self.design.fields.copy()

    @property
    def refinable(self) -> bool:
        """Whether `fit` will move to finer meshes. The model of the fit that it returns keeps the last one."""
        return not self.design.other_responses and refinement.applies(self.design)

    def replace(self, **changes: Any) -> "Model":
        """A model with some of the arguments changed."""
        given = {"formula": self.formula, "data": self.data, "space": self.space, "time": self.time}
        model = Model.__new__(Model)
        model._source = self.design
        Model.__init__(model, **{**given, "family": self.family, **self.options, **changes})
        same_rows = "data" not in changes and model.design.response == self.design.response
        if not (same_rows and self.design.other_responses):
            return model
        responses = np.full(self.design.n_data, np.nan)
        responses[self.design.kept] = self.design.values
        return model.with_responses(responses)

    def with_responses(self, values: Any) -> "Model":
        """The same design with other responses, one per row. A row with NaN is left out of the fit."""
        model = Model.__new__(Model)
        model.__dict__.update(self.__dict__)
        try:
            values = np.asarray(values, float)
        except (TypeError, ValueError) as error:
            raise GeovaryError(f"Responses must be numbers, with NaN for a row left out: {error}.") from None
        model.design = self.design.with_responses(values)
        return model

    def fit(
        self,
        method: str = "bayes",
        *,
        integrate: bool = True,
        threads: int | None = None,
        progress: Progress | None = None,
        draws: int | None = None,
        chains: int | None = None,
        seed: int | None = None,
        start: Array | None = None,
        **unknown: Any,
    ) -> Fit:
        """Estimate the model.

        Args:
            method: "bayes" (nested Laplace), "ml", "reml" or "mcmc".
            integrate: False keeps "bayes" at the mode of the hyperparameters.
            threads: how many cores to use; all by default. Results do not depend on it.
            progress: called as progress(stage, done, total), where total may be None.
            draws, chains, seed: for "mcmc": 1,000 draws in each of 4 chains, from seed 0, unless given.
            start: `fit.posterior.theta` of a fit with the same hyperparameters, to search from.
        """
        _refuse(unknown, _FITTING, elsewhere=_BUILDING, home="Model(...)")
        method = method.lower() if isinstance(method, str) else method
        arguments.choice("method", method, METHODS)
        given: dict[str, Any] = {"integrate": arguments.flag("integrate", integrate)}
        counts = {"threads": (threads, 1), "draws": (draws, 4), "chains": (chains, 1), "seed": (seed, 0)}
        given |= {
            name: arguments.count(name, n, least) for name, (n, least) in counts.items() if n is not None
        }
        if progress is not None:
            if not callable(progress):
                raise GeovaryError(f"progress={progress!r} must be a function of (stage, done, total).")
            given["progress"] = progress
        if start is not None:
            given["start"] = self._start(start)
        settings = Settings(**given)

        self.design.require(method)
        if self.refinable:
            return refinement.fit_until_settled(self, method, settings)
        return Fit(self, infer(self.design.latent, method, settings), settings)

    def _start(self, start: Any) -> Array:
        size = len(self.design.latent.hypers)
        values = np.asarray(start)
        if values.shape != (size,) or values.dtype.kind not in "fiu" or not np.isfinite(values).all():
            raise GeovaryError(f"start= needs {size} finite numbers, such as another fit's posterior.theta.")
        return values.astype(float)

    def __repr__(self) -> str:
        rows, fields = len(self.design.table), len(self.design.effects)
        return f"<Model {self.formula!r}: {self.design.family!r}, {rows:,} rows, {fields} fields>"


def fit(
    formula: Any,
    data: Any,
    *,
    space: Any = None,
    time: str | None = None,
    family: Any = "gaussian",
    method: str = "bayes",
    standardize: bool = True,
    **options: Any,
) -> Fit:
    """Build a `Model` and fit it. `options` are those of `Model` and of `Model.fit`."""
    building = {name: options.pop(name) for name in _BUILDING if name in options}
    _refuse(set(options) - set(_FITTING), [*_BUILDING, *_FITTING])
    model = Model(formula, data, space=space, time=time, family=family, standardize=standardize, **building)
    return model.fit(method, **options)


def _options(function: Callable[..., Any]) -> list[str]:
    parameters = signature(function).parameters.values()
    return [p.name for p in parameters if p.name != "self" and p.kind is not Parameter.VAR_KEYWORD]


_BUILDING, _FITTING = _options(Model.__init__), _options(Model.fit)

# What users of other tools pass as an argument, and we take elsewhere.
_ADVICE: Mapping[str, str] = {
    "offset": "Write it in the formula, as offset(log(pop)).",
    "E": "Write it in the formula, as expected(E).",
    "mesh": "Pass the mesh as space=.",
    "reml": 'Use method="reml".',
    "prior": "A prior goes inside its term, as space(1, prior=pc(1, 0.01)).",
    "spatial_varying": "Write it in the formula, as space(1 + x).",
    "spatiotemporal": 'Write it in the formula, as spacetime(1, time_model="ar1").',
    "link": 'The link is an option of the family, as gv.families.binomial(link="probit").',
}


def _refuse(unknown: Iterable[str], known: list[str], elsewhere: Iterable[str] = (), home: str = "") -> None:
    for name in sorted(unknown):
        advice = f"It belongs to {home}." if name in elsewhere else _ADVICE.get(name)
        raise GeovaryError(f"There is no option {name}= here. {advice or arguments.suggestion(name, known)}")
