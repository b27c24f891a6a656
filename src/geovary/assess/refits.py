"""A model together with how to fit it, so that its variants are fitted the same way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.specification.model_formula import Formula, formula_text
from geovary.errors import GeovaryError
from geovary.inference.integrate.mixture import Mixture
from geovary.inference.integrate.quick_fit import rough_fit
from geovary.inference.joint.in_whole import InWhole
from geovary.inference.laplace.system import System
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

    def asking(self, rows: Callable[[Design], Sequence[Sparse]]) -> "Refit":
        """The fit will store the variances of these rows, which would take further factorisations."""
        design = self.model.design
        if self.model.refinable or not design.latent.self_contained:
            return self
        return replace(self, settings=replace(self.settings, asked=tuple(rows(design))))

    def fit(self, threads: int | None) -> FittedModel:
        method = self.method.lower() if isinstance(self.method, str) else self.method
        arguments.choice("method", method, METHODS)
        return fit_model(self.model, method, replace(self.settings, threads=own_threads(threads)))

    def fit_at_mode(self, threads: int | None) -> FittedModel:
        """The fit at the best hyperparameters, for results that need nothing of their distribution."""
        latent, settings = self.model.design.latent, replace(self.settings, threads=own_threads(threads))
        # The effects in a dispersion's formula are hyperparameters, and "ml" needs the errors of its own.
        if self.method != "bayes" or latent.ties is not None or not latent.self_contained:
            return replace(self, settings=replace(settings, integrate=False)).fit(threads)
        self.model.design.require(self.method)
        return FittedModel(self.model, rough_fit(System(latent), settings)[0], settings)


def refit_of(source: BuiltModel | FittedModel | Refit, method: str | None = None) -> Refit:
    """A fit keeps its method, unless one is given, and its settings. A model gets the defaults."""
    if isinstance(source, Refit):
        return source
    if isinstance(source, FittedModel):
        engine = InWhole(source.posterior).joint
        ordering = engine.system.analysis.ordering if isinstance(engine, Mixture) else None
        settings = replace(source.settings, ordering=ordering)
        return Refit(source.model, method or source.method, settings)
    if isinstance(source, BuiltModel):
        return Refit(source, method or "bayes", Settings())
    raise GeovaryError(
        f"Expected a Model or a Fit, not a {type(source).__name__}. Build one with gv.Model or gv.fit."
    )
