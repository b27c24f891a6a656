"""The methods of `Model` that simulate from parameters that the user chooses."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geovary import families
from geovary.domains.domain import Domain
from geovary.domains.rows import read_rows
from geovary.families.family import Family
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import Part
from geovary.results.model.signatures import passed
from geovary.results.simulation import chosen_parameters, sampling
from geovary.results.simulation.stand_in_responses import with_stand_ins
from geovary.sparse.threads import with_serial_blas


@with_serial_blas
class SimulationMethods(BuiltModel):
    @classmethod
    def planned(
        cls,
        formula: str | Sequence[str] | Mapping[str, str],
        data: Any,
        *,
        space: Domain | None = None,
        time: str | None = None,
        family: str | Family = "gaussian",
        standardize: bool = True,
        trials: str | int | None = None,
        se: str | None = None,
    ) -> Self:
        """The model of a study that has no responses yet. It can `simulate` them, but cannot be fitted without.

        Args:
            formula, space, time, family, standardize, trials, se: as for `Model`.
            data: the rows that would be sampled, with their places, periods and covariates.

        Returns:
            A model whose `with_responses` gives one that can be fitted.

        Example:
            >>> plan = gv.Model.planned("deaths ~ x", panel[["x"]], family="poisson")
            >>> plan.with_responses(plan.simulate({"Intercept": 2, "x": 0.1})[0]).fit()
        """
        options = passed(locals(), "cls", "formula", "data")
        table, column = with_stand_ins(formula, read_rows(data, space), families.resolve(family))
        model = cls(formula, table, **options)
        model.lacking = column
        return model

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that `simulate` needs."""
        return chosen_parameters.parameter_names(self.design)

    def simulate(
        self,
        parameters: Mapping[str, float] | pd.Series,
        n: int = 1,
        *,
        coef: str | None = None,
        part: Part = None,
        seed: int | np.random.Generator = 0,
    ) -> pd.DataFrame:
        """Responses from parameters that you choose. Each simulation draws every field afresh.

        Args:
            parameters: a number for each name in `model.parameters`, in the units of `fit.fixed()` and
                `fit.hyper()`. An sd of 0 turns its field off. A row of `fit.draws()` will do.
            n: the number of simulations.
            coef: give this coefficient's true local values, in place of the responses. With the same `n` and `seed`,
                they are the ones behind those responses.
            part: the predictor of that coefficient, if the family has several.
            seed: a number, or a generator.

        Returns:
            A row for each row of the table, or each place and period, and a column for each simulation.

        Example:
            >>> simple = gv.Model("cases ~ x + space(1, model='besag')", panel, space=areas, family="poisson")
            >>> simple.simulate({"Intercept": 2, "x": 0.1, "space(Intercept): sd": 0.3}, n=100)
        """
        simulated = chosen_parameters.simulate(self, parameters, n, coef, part, seed)
        return sampling.labelled(self.design.family, simulated) if coef is None else simulated

    def with_responses(self, values: ArrayLike) -> Self:
        """A copy of the model with other responses, such as simulated ones. A planned model can then be fitted.

        Args:
            values: the response of each row, as a number or a category. NaN holds that row out. A censored row stays
                censored if its new value lies within its bounds.

        Returns:
            The copy.

        Example:
            >>> model.with_responses(fit.simulate()[0]).fit()
        """
        model = super().with_responses(values)
        if self.lacking is None:
            return model
        # It is built afresh, so that the stand-ins set no prior.
        responses = np.full(self.design.n_data, np.nan)
        responses[self.design.kept] = model.design.values
        return self.replace(data=self.data.assign(**{self.lacking: responses}))
