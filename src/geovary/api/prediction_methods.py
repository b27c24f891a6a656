"""The methods of `Fit` that give predictions, totals, risks and draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geovary.errors import GeovaryError
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.model.signatures import passed
from geovary.results.prediction import rasters
from geovary.results.prediction.outcomes import predict_outcomes
from geovary.results.prediction.predict import raster_columns
from geovary.results.risk.relative_risk import risk
from geovary.results.simulation import sampling
from geovary.results.simulation.arviz_export import to_arviz
from geovary.results.totals import abundance
from geovary.results.totals.proportions import proportions
from geovary.results.totals.range_edges import range_edges
from geovary.sparse.threads import with_serial_blas

Names = str | Sequence[str] | None
Seed = int | np.random.Generator | None


@with_serial_blas
class PredictionMethods(FittedModel):
    def predict(
        self,
        new: Any = None,
        *,
        category: Any = None,
        times: float | ArrayLike | None = None,
        scale: str = "response",
        interval: str | None = "mean",
        threshold: float | str | None = None,
        terms: bool | str = False,
        offset: bool = True,
        exclude: Names = None,
        part: Part = None,
        level: float = 0.95,
    ) -> pd.DataFrame | Any:
        """Predicts the rows of a new table, or of the data. They may be in later periods or new groups.

        Under "ml" and "reml" the estimate is the likeliest value; otherwise it is the posterior mean.

        Args:
            new: a table; or an xarray Dataset, which gives a Dataset on the same grid.
            category: for "ordinal" and "multinomial", the one category whose probability is wanted. By default, all.
            times: for "weibull" and "cox", the times at which to give the chance of no event yet. By default, ten
                that span the events.
            scale: "link" gives the linear predictor; for a two-part family, the log of the overall mean.
            interval: "observation" is for a new response, such as a time to an event, and not its mean.
                None gives the estimate alone.
            threshold: a number, or a column of `new`. It adds `p_above`, the probability that what the interval
                describes is above it: with interval="observation", a new count.
            terms: True adds each field's own value. "contributions" adds the pieces that sum to the predictor.
            offset: False leaves out the offset, which gives rates per unit of exposure.
            exclude: terms to set to zero, by label or by kind, as ["space", "group"]. The columns that only they
                use may be absent or blank.
            part: one predictor of a family that has several. By default, the whole response.
            level: the probability in each interval.

        Returns:
            A row for each of `new`, in order, with `estimate`, `sd`, `lower` and `upper`. `far_tail` marks the rows
            whose mean comes mostly from the top 2.5% of the posterior: read their `median` instead. Probabilities
            repeat each row, and its index label, for each `category` or `time`.

        Example:
            >>> fit.predict(panel.assign(year=2005), interval="observation")
        """
        options = passed(locals(), "self", "new")
        if not rasters.is_raster(new):
            return predict_outcomes(self, new, **options)
        columns = raster_columns(self, offset, exclude, interval) + (
            [threshold] if isinstance(threshold, str) else []
        )
        return rasters.on_same_grid(new, columns, lambda cells: predict_outcomes(self, cells, **options))

    def index(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        by: Names = None,
        cell: Names = None,
        exclude: Names = None,
        extrapolate: bool = False,
        bias_correct: bool = True,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The index of abundance: the sum over a grid of each cell's area times its density per unit of effort.

        A grid that repeats a cell, or lacks one in some period, is refused. Cells outside the data's range that
        matter to a total are named in a warning, and listed in `attrs["outside"]`.

        Args:
            grid: a row per cell and period, as from `repeat_grid`.
            area: each cell's area: a number, a column's name or an array.
            by: further columns of the grid to total by, such as a stratum.
            cell: the columns that identify a cell, if the coordinates do not, as ["X", "Y", "age"].
            exclude: terms to set to zero, such as a vessel effect, as in `predict`.
            extrapolate: True accepts cells that lie very far outside the data's range, or that decide a total.
            bias_correct: under "ml" and "reml", False adds up the likeliest densities, which comes out too low.
            level: the probability in each interval.
            seed: under "bayes" the sd and interval come from joint draws.

        Returns:
            A row for each period and level of `by`, with `estimate`, `sd`, `lower`, `upper` and `median`; and, unless
            the link is the identity, `log_sd`, the sd of the total's log.

        Example:
            >>> fit.index(grid, area=4)
        """
        return abundance.index(self, **passed(locals(), "self"))

    def center_of_gravity(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        coords: Names = None,
        by: Names = None,
        cell: Names = None,
        exclude: Names = None,
        extrapolate: bool = False,
        bias_correct: bool = False,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The centre of gravity: each coordinate's mean over a grid, weighted by abundance.

        Args:
            coords: the grid's columns to average. By default, the coordinates of the mesh.
            bias_correct: under "ml" and "reml", True averages over the uncertainty of the densities.
            grid, area, by, cell, exclude, extrapolate, level, seed: as for `index`.

        Returns:
            A row for each `coordinate` and period, with `estimate`, `sd`, `lower` and `upper`.

        Example:
            >>> fit.center_of_gravity(grid, area=4, coords=["X", "Y"])
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return abundance.center_of_gravity(asked, coords, bias_correct)

    centre_of_gravity = center_of_gravity

    def weighted_mean(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        of: str | Sequence[str],
        by: Names = None,
        cell: Names = None,
        exclude: Names = None,
        extrapolate: bool = False,
        bias_correct: bool = False,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A column's mean over a grid, weighted by abundance: the depth or temperature of the average individual.

        Args:
            of: one or more numeric columns of the grid. They need not be in the model.
            bias_correct: as for `center_of_gravity`.
            grid, area, by, cell, exclude, extrapolate, level, seed: as for `index`.

        Returns:
            A row for each `variable` and period, with `estimate`, `sd`, `lower` and `upper`.

        Example:
            >>> fit.weighted_mean(grid, area=4, of="x")
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return abundance.weighted_mean(asked, of, bias_correct)

    def range_edges(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        coords: Names = None,
        quantiles: float | Sequence[float] = (0.05, 0.95),
        by: Names = None,
        cell: Names = None,
        exclude: Names = None,
        extrapolate: bool = False,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The edges of a range: along each coordinate, the values below which given shares of the abundance lie.

        Args:
            coords: the grid's columns to measure along, such as a depth. By default, the coordinates of the mesh.
            quantiles: the shares.
            grid, area, by, cell, exclude, extrapolate, level, seed: as for `index`.

        Returns:
            A row for each `coordinate`, `quantile` and period. `estimate`, `sd`, `lower` and `upper` come from
            joint draws, under every method.

        Example:
            >>> fit.range_edges(grid, area=4, coords="Y", quantiles=[0.05, 0.5, 0.95])
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return range_edges(asked, coords, quantiles)

    def proportions(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        of: str,
        by: Names = None,
        cell: Names = None,
        exclude: Names = None,
        extrapolate: bool = False,
        bias_correct: bool = True,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The share of each period's total that is in each level of a column, such as the proportions at age.

        Args:
            of: the grid's column of ages, species or strata.
            bias_correct: under "ml" and "reml", False uses the totals without their bias correction.
            grid, area, by, cell, exclude, extrapolate, level, seed: as for `index`.

        Returns:
            A row for each period and level, with `estimate`, `sd`, `lower` and `upper`. A period's estimates sum to 1.

        Example:
            >>> fit.proportions(grid, area=4, of="region")
        """
        return proportions(self, **passed(locals(), "self"))

    def area_occupied(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        by: Names = None,
        cell: Names = None,
        exclude: Names = None,
        extrapolate: bool = False,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The effective area occupied: the total divided by the abundance-weighted mean density.

        Args:
            grid, area, by, cell, exclude, extrapolate, level, seed: as for `index`.

        Returns:
            A row for each period, with `estimate`, `sd`, `lower` and `upper`, in the unit of `area`.

        Example:
            >>> fit.area_occupied(grid, area=4)
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return abundance.area_occupied(asked)

    def risk(
        self,
        threshold: float = 1.0,
        *,
        average: str | None = None,
        by: Names = None,
        strata: Names = None,
        reference: float | None = None,
        population: str | None = None,
        per: float = 100_000,
        exclude: Names = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The relative risk of each area, and of each period if the model has a time column.

        It is the fitted cases over the expected ones. Those come from the rate of all the data, unless the formula
        says `expected(E)` or `reference` is given. The column `relative_to` and `attrs["description"]` say which.

        Args:
            threshold: the relative risk whose probability of being exceeded is `p_exceed`.
            average: "time" pools each area's periods.
            by: columns of the data. One that divides an area's rows, such as a disease, gives a risk for each of
                its levels. One that groups areas gives a risk for each of those regions instead.
            strata: the columns to standardise over. By default, those of the model that differ among an area's rows.
            reference: the rate, in cases per unit of exposure, that counts as a relative risk of 1.
            population: the column of people at risk, when the offset or the trials do not give it.
            per: the number of people that a rate is given for.
            exclude: terms to set to zero, as in `predict`.
            level: the probability in each interval.

        Returns:
            `estimate`, `sd`, `lower`, `upper`, `p_exceed` and `risk_level`; the `observed` and `expected` cases and
            their `ratio`; the `structured`, `unstructured` and `total` spatial effects on the link scale; and `rate`.

        Example:
            >>> fit.risk(threshold=1.2, average="time")
        """
        return risk(self, **passed(locals(), "self"))

    def draws(
        self,
        n: int = 1000,
        seed: Seed = 0,
        *,
        coef: Names = None,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        new: Any = None,
        category: Any = None,
        times: float | ArrayLike | None = None,
        scale: str = "response",
        offset: bool = True,
        exclude: Names = None,
        part: Part = None,
    ) -> pd.DataFrame:
        """Random draws from the posterior, each one a plausible set of values for all the unknowns.

        With the same `n` and `seed`, row i is the same draw in every call.

        Args:
            n, seed: the number of draws, and their seed or generator.
            coef: a coefficient's name, or a list of names.
            average, at, deviation: with `coef`, as for `Fit.coef`.
            new: a table of rows to predict.
            category, times, scale, offset, exclude: with `new`, as for `predict`.
            part: one predictor of a family that has several.

        Returns:
            A row for each draw. The columns are the fixed effects and hyperparameters; or, given `coef`, the rows of
            `Fit.coef`; or, given `new`, the rows of `predict`.

        Example:
            >>> fit.draws(500, coef="x", average="time").idxmax(axis=1).value_counts()
        """
        if coef is not None and new is not None:
            raise GeovaryError("Give coef= or new=, not both. Two calls with one seed give the same draws.")
        if coef is None and (average is not None or at is not None or deviation):
            raise GeovaryError("average=, at= and deviation= describe a coefficient. Name it with coef=.")
        for name, value in ("exclude", exclude), ("category", category), ("times", times):
            if new is None and value is not None:
                raise GeovaryError(f"{name}= describes a prediction. Give its rows with new=.")
        if coef is not None:
            return sampling.coefficient_draws(
                self, n, seed, coef, average=average, at=at, deviation=deviation, part=part
            )
        if new is not None:
            return sampling.prediction_draws(
                self, n, seed, new, scale, offset, part, exclude, category, times
            )
        return sampling.parameter_draws(self, n, seed)

    def simulate(self, n: int = 1, seed: Seed = 0, *, new: Any = None, exclude: Names = None) -> pd.DataFrame:
        """Simulates new responses from the fit, with both its uncertainty and the family's noise.

        Args:
            n, seed: the number of simulations, and their seed or generator.
            new: a table of rows. By default, the data.
            exclude: terms to set to zero, as in `predict`.

        Returns:
            A row for each row of the table, and a column for each simulation. Times to an event are not censored.

        Example:
            >>> (fit.simulate(100) == 0).mean()
        """
        return sampling.labelled(self.design.family, sampling.simulate(self, n, seed, new, exclude))

    def to_arviz(self) -> Any:
        """The chains of an "mcmc" fit, for ArviZ.

        Returns:
            An xarray DataTree with the draws of `fixed`, `hyper` and each field, and each row's log likelihood.

        Example:
            >>> model.fit("mcmc", draws=100, chains=2).to_arviz()
        """
        if self.method != "mcmc":
            raise GeovaryError(
                f'A "{self.method}" fit has no chains. Fit with method="mcmc", or use fit.draws().'
            )
        return to_arviz(self)
