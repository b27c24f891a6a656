"""A model with its posterior: what every function that computes a result takes first."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any

import pandas as pd

from geovary.design import Design
from geovary.inference.posterior import Posterior
from geovary.inference.settings import Settings
from geovary.results.model.built_model import BuiltModel

# One predictor of a family, by name or position. None leaves the choice to the call.
Part = str | int | None


class FittedModel:
    """The state of a fit. `geovary.Fit` adds the methods that users call.

    Attributes:
        notes: what the fitting has to tell the user, such as how the mesh was refined.
        cache: results that `cached` has stored.
        last_comparison: the latest table of `compare` or `ladder` that included this fit, for the report.
        last_placebos: the latest run of placebos for each slope, for figures and the report.
    """

    def __init__(
        self,
        model: BuiltModel,
        posterior: Posterior,
        settings: Settings | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        if (design := model.design.with_estimate(posterior.estimate)) is not model.design:
            model = copy(model)
            model.design = design
        self.model, self.posterior, self.notes = model, posterior, tuple(notes)
        self.settings = replace(
            settings or Settings(),
            progress=Settings().progress,
            start=None,
            handover=None,
            asked=(),
            ordering=None,
        )
        self.cache: dict[Any, Any] = {}
        self.last_comparison: pd.DataFrame | None = None
        self.last_placebos: dict[Any, Any] = {}

    @property
    def design(self) -> Design:
        """The model's terms and matrices."""
        return self.model.design

    @property
    def method(self) -> str:
        """How the model was fitted: "bayes", "ml", "reml" or "mcmc"."""
        return self.posterior.method

    @property
    def plug_in(self) -> bool:
        """Whether estimates are values at the mode, as under "ml" and "reml", and not posterior means."""
        return self.method in ("ml", "reml")

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The names of the coefficients that vary."""
        return tuple(dict.fromkeys(c.name for c in self.design.coefficients if c.varies))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "cache": {}}
