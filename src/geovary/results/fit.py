"""The front door to every result. Each method hands over to the module that does the work."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.inference.posterior import Posterior
from geovary.inference.settings import Settings
from geovary.results import (
    abundance,
    coefficients,
    contrasts,
    effects,
    parameters,
    prediction,
    rasters,
    risk,
    sampling,
    summary,
)
from geovary.sparse.threads import with_serial_blas

if TYPE_CHECKING:
    from geovary.results.model import Model

Part = str | int | None


@with_serial_blas
class Fit:
    """A fitted model, whatever the method.

    Tables are keyed by the user's own ids and periods. An uncertain quantity has the columns `estimate`, `sd`,
    `lower` and `upper`, and `level` sets the interval. `part` picks one predictor of a two-part family.
    """

    def __init__(
        self,
        model: "Model",
        posterior: Posterior,
        settings: Settings | None = None,
        notes: Iterable[str] = (),
    ) -> None:
        self.model, self.posterior, self.notes = model, posterior, tuple(notes)
        self.settings = replace(settings or Settings(), progress=Settings().progress, start=None)
        self.cache: dict[Any, Any] = {}

    @property
    def design(self) -> Design:
        return self.model.design

    @property
    def method(self) -> str:
        return self.posterior.method

    @property
    def plug_in(self) -> bool:
        """Whether estimates are values at the mode, as under "ml" and "reml", and not posterior means."""
        return self.method in ("ml", "reml")

    @property
    def loglik(self) -> float:
        """The marginal log likelihood; under "bayes" and "mcmc", the log evidence."""
        return parameters.log_likelihood(self)

    @property
    def df(self) -> int:
        """The number of fixed effects, unpenalised parts of fields, and estimated hyperparameters."""
        return parameters.parameter_count(self.design)

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The names of the coefficients that vary."""
        return tuple(dict.fromkeys(c.name for c in self.design.coefficients if c.varies))

    def summary(self) -> str:
        """A page of text. A failed check heads it."""
        return summary.summary(self, self.check())

    def fixed(self, level: float = 0.95) -> pd.DataFrame:
        """One row per fixed effect, per original unit. The intercept is the one at the covariates' means."""
        return self._kept(("fixed", level), lambda: parameters.fixed_effects(self).table(level))

    def hyper(self, level: float = 0.95) -> pd.DataFrame:
        """One row per hyperparameter. The sd of a slope's field is per original unit of its covariate."""
        return self._kept(("hyper", level), lambda: parameters.hyperparameters(self, level))

    def edf(self) -> pd.DataFrame:
        """The effective degrees of freedom of the fixed effects and of each term."""
        return self._kept(("edf",), lambda: parameters.effective_df(self))

    def criteria(self) -> pd.Series:
        """`dic`, `waic` and the leave-one-out `log_score`; under "ml" and "reml" also `aic` and `caic`."""
        from geovary.results.scores import scores

        return self._kept(("criteria",), lambda: scores(self))

    def coef(
        self,
        name: str,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        *,
        level: float = 0.95,
        per: str = "unit",
        ratio: bool = False,
        threshold: float | None = None,
        part: Part = None,
    ) -> pd.DataFrame:
        """The whole local coefficient, for each place and period over which it varies.

        Args:
            name: a covariate, a factor (a row per level), or "Intercept" for the baseline.
            average: "time", "space" or "both".
            at: a table or dict of the points, areas or periods wanted. On a mesh the default is the data's points.
            deviation: leave out the global slope.
            per: "sd" gives the slope per standard deviation of the covariate.
            ratio: give exp of the coefficient: a rate ratio or an odds ratio.
            threshold: add `p_above`, the probability of exceeding it, on the scale shown.
        """

        def one(part: Part) -> pd.DataFrame:
            coefficients.require_ratio(self.design, name, part, ratio)
            linear = coefficients.local_coefficient(self, name, average, at, deviation, per, part)
            table = linear.table(level, threshold, ratio)
            return coefficients.with_reference(table, self.design, name, part, deviation)

        def table() -> pd.DataFrame:
            return coefficients.of_each_part(self.design, name, part, one)

        key = ("coef", name, average, deviation, level, per, ratio, threshold, part)
        return self._kept(key, table) if at is None else table()

    def contrast(
        self,
        name: str,
        a: Any,
        b: Any,
        *,
        level: float = 0.95,
        per: str = "unit",
        ratio: bool = False,
        threshold: float | None = None,
        part: Part = None,
    ) -> pd.DataFrame:
        """The coefficient at `a` less that at `b`, from the joint posterior.

        Each is a dict such as {"FIPS": "12086", "Year": 1990}, or a table of such rows. A list means the average
        over its members, an axis left out is averaged whole, and another column of the data, as in
        {"state": "Ohio"}, stands for the places in that group.
        """

        def one(part: Part) -> pd.DataFrame:
            coefficients.require_ratio(self.design, name, part, ratio)
            return contrasts.contrast(self, name, a, b, per, part).table(level, threshold, ratio)

        return coefficients.of_each_part(self.design, name, part, one)

    def effect(self, term: str, at: Any = None, *, level: float = 0.95, part: Part = None) -> pd.DataFrame:
        """One term on the link scale, such as "s(depth)" or "(1 | vessel)", at its own levels or at `at`."""
        return effects.term_effect(self, term, at, part).table(level)

    def predict(
        self,
        new: Any = None,
        scale: str = "response",
        interval: str | None = "mean",
        terms: bool | str = False,
        *,
        offset: bool = True,
        exclude: Any = None,
        level: float = 0.95,
        part: Part = None,
    ) -> Any:
        """One row per row of `new`, or of the data, in order. Later periods and new groups are welcome.

        Under "ml" and "reml" the estimate is the value at the mode; otherwise it is the posterior mean. `far_tail`
        marks the rows whose mean comes mostly from the top 2.5% of the posterior: read their `median` instead.

        Args:
            new: a table; or an xarray Dataset, which gives a Dataset on the same grid.
            scale: "link" gives the linear predictor; for a two-part family, the log of the overall mean.
            interval: "observation" is for a new response and not its mean. None gives the estimate alone.
            terms: True adds each field's own value. "contributions" adds the pieces that sum to the predictor.
            offset: False gives rates, at offset 0.
            exclude: terms to set to zero, by label or by kind, as ["space", "group"]. The columns that only they
                use may be absent or blank.
        """

        def table(rows: Any) -> pd.DataFrame:
            return prediction.predict(self, rows, scale, interval, terms, offset, level, part, exclude)

        if rasters.is_raster(new):
            return rasters.on_same_grid(
                new, prediction.raster_columns(self, offset, exclude, interval), table
            )
        return table(new)

    def index(
        self,
        grid: Any,
        area: Any = 1.0,
        *,
        by: Any = None,
        cell: Any = None,
        exclude: Any = None,
        extrapolate: bool = False,
        bias_correct: bool = True,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The total of area times expected response for each period, at offset 0.

        A grid that repeats a cell, or lacks one in some period, is refused. Cells outside the data's range that
        matter to a total are named in a warning, and listed in `attrs["outside"]`.

        Args:
            grid: a row per cell and period, as from `repeat_grid`.
            area: each cell's area: a number, a column's name or an array.
            by: further columns of the grid to total by, such as a stratum.
            cell: the columns that identify a cell, if the coordinates do not, as ["X", "Y", "age"].
            exclude: terms to set to zero, such as a vessel effect, as in `predict`.
            extrapolate: True accepts cells that lie very far outside the data's range, or that decide a total.
            bias_correct: under "ml" and "reml", False gives the total at the mode, which is too low.
            seed: under "bayes" the sd and interval come from joint draws.
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return abundance.index(asked, bias_correct)

    def center_of_gravity(
        self,
        grid: Any,
        area: Any = 1.0,
        *,
        by: Any = None,
        coords: Any = None,
        cell: Any = None,
        exclude: Any = None,
        extrapolate: bool = False,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Each coordinate's mean, weighted by abundance. `coords` names columns other than the mesh's.

        The other arguments are those of `index`.
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return abundance.center_of_gravity(asked, coords)

    centre_of_gravity = center_of_gravity

    def area_occupied(
        self,
        grid: Any,
        area: Any = 1.0,
        *,
        by: Any = None,
        cell: Any = None,
        exclude: Any = None,
        extrapolate: bool = False,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The effective area occupied: the total divided by the abundance-weighted mean density.

        The arguments are those of `index`.
        """
        asked = abundance.request(self, grid, area, by, cell, exclude, extrapolate, level, seed)
        return abundance.area_occupied(asked)

    def risk(
        self,
        threshold: float = 1.0,
        *,
        average: str | None = None,
        by: Any = None,
        strata: Any = None,
        reference: float | None = None,
        population: str | None = None,
        per: float = 100_000,
        exclude: Any = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The relative risk of each area, and of each period if the model has a time column.

        It is the fitted cases over the expected ones. Those come from the rate of all the data, unless the formula
        says `expected(E)` or `reference` is given. The column `relative_to` and `attrs["description"]` say which.
        Beside it stand `p_exceed`, `risk_level`, the `observed` and `expected` cases and their `ratio`, the
        `structured`, `unstructured` and `total` spatial effects on the link scale, and the `rate` per `per` people.

        Args:
            average: "time" pools each area's periods.
            by: columns of the data. One that divides an area's rows, such as a disease, gives a risk for each of
                its levels. One that groups areas gives a risk for each of those regions instead.
            strata: the columns to standardise over. By default, those of the model that differ among an area's rows.
            reference: the expected response at offset 0 that counts as a relative risk of 1.
            population: the column of people at risk, when the offset or the trials do not give it.
            exclude: terms to set to zero, as in `predict`.
        """
        return risk.risk(
            self,
            threshold,
            average=average,
            by=by,
            strata=strata,
            reference=reference,
            population=population,
            per=per,
            exclude=exclude,
            level=level,
        )

    def draws(
        self,
        n: int = 1000,
        seed: Any = 0,
        *,
        coef: Any = None,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        new: Any = None,
        scale: str = "response",
        offset: bool = True,
        exclude: Any = None,
        part: Part = None,
    ) -> pd.DataFrame:
        """Joint posterior draws, one per row. With the same `n` and `seed`, row i is the same draw in every call.

        The columns are the fixed effects and hyperparameters; or, given `coef` (a name or a list), the rows of
        `Fit.coef`; or, given `new`, the rows of `Fit.predict`.
        """
        if coef is not None and new is not None:
            raise GeovaryError("Give coef= or new=, not both. Two calls with one seed give the same draws.")
        if coef is None and (average is not None or at is not None or deviation):
            raise GeovaryError("average=, at= and deviation= describe a coefficient. Name it with coef=.")
        if new is None and exclude is not None:
            raise GeovaryError("exclude= describes a prediction. Give its rows with new=.")
        if coef is not None:
            return sampling.coefficient_draws(
                self, n, seed, coef, average=average, at=at, deviation=deviation, part=part
            )
        if new is not None:
            return sampling.prediction_draws(self, n, seed, new, scale, offset, part, exclude)
        return sampling.parameter_draws(self, n, seed)

    def simulate(self, n: int = 1, seed: Any = 0, *, new: Any = None, exclude: Any = None) -> pd.DataFrame:
        """New responses from the posterior predictive distribution: a row per data row, a column per simulation."""
        return sampling.simulate(self, n, seed, new, exclude)

    def residuals(self, kind: str = "quantile", *, seed: Any = 0) -> pd.Series:
        """Randomised quantile residuals, standard normal when the model is right; or "response" or "pearson"."""
        return sampling.residuals(self, kind, seed)

    def to_arviz(self) -> Any:
        """The chains of an "mcmc" fit, for ArviZ."""
        if self.method != "mcmc":
            raise GeovaryError(
                f'A "{self.method}" fit has no chains. Fit with method="mcmc", or use fit.draws().'
            )
        from geovary.results.chains import to_arviz

        return to_arviz(self)

    def importance(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Each covariate's share of the variance, split into space and time. Takes `level` and `groups`."""
        from geovary.assess.importance import importance

        return importance(self, *arguments, **options)

    def varies(self, level: float = 0.95) -> pd.DataFrame:
        """For each coefficient and axis, the size of its variation and a verdict against sharing it."""
        from geovary.assess.variation import varies

        return varies(self, level)

    def placebo(
        self, name: str, n: int = 19, *, seed: int = 0, level: float = 0.95, part: Part = None
    ) -> pd.DataFrame:
        """The evidence of `varies` for `name`, and for `n` covariates that are as smooth and persistent but unrelated.

        Each placebo takes the covariate's place in the varying terms, and the model is fitted again.
        """
        from geovary.assess.placebo import placebo

        return placebo(self, name, n, seed, level, part)

    def check(self) -> pd.DataFrame:
        """Diagnostics, each with a verdict and advice."""
        from geovary.assess.checks import check

        return check(self)

    def sensitivity(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        """Refits under other priors and neighbours or meshes, and lists how far the conclusions move."""
        from geovary.assess.sensitivity import sensitivity

        return sensitivity(self, *arguments, **options)

    def bands(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """`coef` with intervals that hold for the whole map at once."""
        from geovary.assess.bands import bands

        return bands(self, name, *arguments, **options)

    def excursions(self, name: str, *arguments: Any, **options: Any) -> pd.DataFrame:
        """`coef` with the places that are jointly above or below `threshold`."""
        from geovary.assess.bands import excursions

        return excursions(self, name, *arguments, **options)

    def caption(self, kind: str, name: str | None = None, **options: Any) -> str:
        """What a map or table shows, and what it does not establish."""
        from geovary.assess.captions import caption

        return caption(self, kind, name, **options)

    def findings(self) -> list[str]:
        """The results in plain sentences, failed checks first."""
        from geovary.assess.findings import findings

        return findings(self)

    def methods_text(self) -> str:
        """A paragraph for the methods section of a paper."""
        from geovary.assess.methods import methods_text

        return methods_text(self)

    @property
    def plot(self) -> Any:
        """Matplotlib figures, as in `fit.plot.map("x")`."""
        from geovary.plots.front import Plots

        return Plots(self)

    def report(self, path: str | Path, comparison: pd.DataFrame | None = None) -> Path:
        """Writes one HTML file that needs no network."""
        from geovary.report import write_report

        return write_report(self, path, comparison)

    def save(self, path: str | Path, *, keep: Any = ()) -> Path:
        """Writes a versioned file of data only, which `geovary.load` reads.

        Of the table it holds only the columns that the model uses, so that sharing it gives away no others.
        `keep` names more, such as a state for `contrast` or a population for `risk`.
        """
        from geovary.io.saved import save

        return save(self, path, keep)

    def export(self, folder: str | Path) -> list[Path]:
        """Writes all that `geovary fit` does: tables, workbook, GeoPackage, model and report."""
        from geovary.io.exports import export

        return export(self, folder)

    def _repr_html_(self) -> str:
        from geovary.report import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Fit of {self.model.formula!r} by {self.method}: see .summary()>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "cache": {}}

    def _kept(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        """A table is computed once. Each caller gets a copy to do with as they like."""
        if not all(isinstance(item, Hashable) for item in key):
            return make()
        if key not in self.cache:
            self.cache[key] = make()
        return self.cache[key].copy()
