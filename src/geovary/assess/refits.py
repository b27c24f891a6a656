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

_WEIGHT = "weight_in_fold"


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
        # A row of weight 0 is predicted and nothing more, whatever form the response has.
        weights = np.where(train, design.latent.response.counts, 0.0)
        # A fold must number the categories as the whole model does.
        fold = self.changed(
            family=design.family if design.family.categorical else self.model.family,
            data=design.table[design.observed].assign(**{_WEIGHT: weights})[kept],
            weights=_WEIGHT,
        )
        if not design.other_responses:
            return fold
        return replace(fold, model=fold.model.with_responses(design.values[design.observed][kept]))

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
