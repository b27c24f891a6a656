"""A model together with how to fit it, so that its variants are fitted the same way."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.design.formula import Formula, formula_text
from geovary.errors import GeovaryError
from geovary.inference.settings import Settings
from geovary.parallel import own_threads
from geovary.results.fit import Fit
from geovary.results.model import Model

_RESPONSE, _TRIALS = "response_in_fold", "trials_in_fold"


@dataclass(frozen=True)
class Recipe:
    model: Model
    method: str
    settings: Settings

    def changed(self, **changes: Any) -> "Recipe":
        return replace(self, model=self.model.replace(**changes))

    def with_formulas(self, formulas: list[Formula]) -> "Recipe":
        return self.changed(formula=formula_text(formulas))

    def learning_from(self, train: Array, test: Array) -> "Recipe":
        """Built afresh on these observed rows, so that no held-out response reaches a prior, a start or the mesh."""
        design, kept = self.model.design, train | test
        response = design.latent.response
        columns = {_RESPONSE: np.where(train, response.values, np.nan)}
        if response.trials is not None:
            columns[_TRIALS] = response.trials
        first, *others = (str(replace(formula, response=None)) for formula in design.formulas)
        return self.changed(
            formula=[f"{_RESPONSE} {first}", *others] if others else f"{_RESPONSE} {first}",
            data=design.table[design.observed].assign(**columns)[kept],
            trials=None if response.trials is None else _TRIALS,
        )

    def fit(self, threads: int | None) -> Fit:
        settings = self.settings
        sampling = {"draws": settings.draws, "chains": settings.chains, "seed": settings.seed}
        options: dict[str, Any] = sampling if self.method == "mcmc" else {}
        return self.model.fit(
            self.method, integrate=settings.integrate, threads=own_threads(threads), **options
        )


def recipe_of(source: Model | Fit, method: str | None = None) -> Recipe:
    if isinstance(source, Fit):
        return Recipe(source.model, method or source.method, source.settings or Settings())
    if isinstance(source, Model):
        return Recipe(source, method or "bayes", Settings())
    raise GeovaryError(
        f"Expected a Model or a Fit, not a {type(source).__name__}. Build one with gv.Model or gv.fit."
    )


def fit_recipe(job: tuple[Recipe, int | None]) -> Fit:
    return job[0].fit(job[1])
