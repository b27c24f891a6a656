"""A model together with how to fit it, so that its variants are fitted the same way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geovary import arguments
from geovary.arrays import Array
from geovary.design.specification.model_formula import Formula, formula_text
from geovary.errors import GeovaryError
from geovary.inference.methods import METHODS
from geovary.inference.settings import Settings
from geovary.parallel import own_threads
from geovary.results.fitting.estimate import fit_model
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel

_RESPONSE = "response_in_fold"


@dataclass(frozen=True)
class Refit:
    """A model that is yet to be fitted, with the method and the settings to fit it by."""

    model: BuiltModel
    method: str
    settings: Settings

    def changed(self, **changes: Any) -> "Refit":
        return replace(self, model=self.model.replace(**changes))

    def with_formulas(self, formulas: list[Formula]) -> "Refit":
        return self.changed(formula=formula_text(formulas))

    def learning_from(self, train: Array, test: Array) -> "Refit":
        """The model of the `train` and `test` rows, with the responses of the latter removed.

        It is built afresh, so that no held-out response reaches a prior, a starting value or the mesh.
        """
        design, kept = self.model.design, train | test
        response = design.latent.response
        columns = {f"{name}_in_fold": values for name, values in response.inputs.items()}
        columns[_RESPONSE] = np.where(train, response.values, np.nan)
        first, *others = (str(replace(formula, response=None)) for formula in design.formulas)
        return self.changed(
            formula=[f"{_RESPONSE} {first}", *others] if others else f"{_RESPONSE} {first}",
            data=design.table[design.observed].assign(**columns)[kept],
            **{name: f"{name}_in_fold" for name in response.inputs},
        )

    def fit(self, threads: int | None) -> FittedModel:
        method = self.method.lower() if isinstance(self.method, str) else self.method
        arguments.choice("method", method, METHODS)
        return fit_model(self.model, method, replace(self.settings, threads=own_threads(threads)))


def refit_of(source: BuiltModel | FittedModel | Refit, method: str | None = None) -> Refit:
    """A fit keeps its method, unless one is given, and its settings. A model gets the defaults."""
    if isinstance(source, Refit):
        return source
    if isinstance(source, FittedModel):
        return Refit(source.model, method or source.method, source.settings)
    if isinstance(source, BuiltModel):
        return Refit(source, method or "bayes", Settings())
    raise GeovaryError(
        f"Expected a Model or a Fit, not a {type(source).__name__}. Build one with gv.Model or gv.fit."
    )
