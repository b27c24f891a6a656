"""The methods of `Fit` that give parameters, coefficients and effects."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from geovary.assess.bands import bands, excursions
from geovary.results.criteria.criteria_table import criteria_table
from geovary.results.criteria.goodness_of_fit import goodness_of_fit
from geovary.results.effects.effect_table import effect_table
from geovary.results.estimates import parameter_tables
from geovary.results.estimates.all_coefficients import coefficients_table
from geovary.results.estimates.contrasts import contrast
from geovary.results.estimates.local_coefficients import (
    coefficient_table,
    of_each_part,
    require_coefficient_ratio,
)
from geovary.results.estimates.ratios import Per
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.model.signatures import passed
from geovary.sparse.threads import with_serial_blas


@with_serial_blas
class EstimateMethods(FittedModel):
    @property
    def loglik(self) -> float:
        """The marginal log likelihood; under "bayes" and "mcmc", the log evidence."""
        return parameter_tables.log_likelihood(self)

    @property
    def df(self) -> int:
        """The number of fixed effects and estimated hyperparameters. A spline's straight line counts as one."""
        return parameter_tables.parameter_count(self)

    def fixed(
        self, *, per: Per = "unit", ratio: bool = False, part: Part = None, level: float = 0.95
    ) -> pd.DataFrame:
        """The fixed effects, per original unit. The intercept is the one at the covariates' means.

        Args:
            per: the change in each numeric covariate that its effect is given for: "sd", "iqr" (the interquartile
                range), a number of units, or a dict of those by covariate.
            ratio: give exp of each effect: a rate, odds or hazard ratio. The column `measure` says which.
            part: one predictor of a family that has several. By default, all.
            level: the probability in each interval.

        Returns:
            A row for each `term`, with `estimate`, `sd`, `lower`, `upper` and `p_positive`. With a factor, `per` or
            `ratio`, `label` is the term in words, such as "education: secondary, against none".

        Example:
            >>> fit.fixed(ratio=True, per={"x": 10, "z": "iqr"})
        """
        return parameter_tables.fixed_table(self, level, per, ratio, part)

    def vcov(self, *, part: Part = None) -> pd.DataFrame:
        """The covariance matrix of the fixed effects, per original unit and on the link scale.

        Args:
            part: one predictor of a family that has several. By default, all.

        Returns:
            A square table, with a row and a column for each row of `fixed`.

        Example:
            >>> fit.vcov().loc["x", "z"]
        """
        return parameter_tables.fixed_covariance(self, part)

    def hyper(self, *, level: float = 0.95) -> pd.DataFrame:
        """The hyperparameters: each field's sd, range or correlation, and the family's dispersion.

        The sd of a slope's field is per original unit of its covariate.

        Args:
            level: the probability in each interval.

        Returns:
            A row for each `term` and `parameter`, with `estimate`, `sd`, `lower`, `upper` and a `note`.

        Example:
            >>> fit.hyper()
        """
        return parameter_tables.hyperparameters(self, level)

    def edf(self) -> pd.DataFrame:
        """The effective degrees of freedom: how many parameters each term's flexibility is worth.

        Returns:
            `term` and `edf`, with a row for the fixed effects together and one for each field.

        Example:
            >>> fit.edf()
        """
        return parameter_tables.effective_df(self)

    def criteria(self) -> pd.Series:
        """Information criteria, for choosing among models of the same responses. Lower is better.

        Returns:
            `dic`, `waic` and the leave-one-out `log_score`; under "ml" and "reml" also `aic` and `caic`.

        Example:
            >>> fit.criteria()["waic"]
        """
        return criteria_table(self)

    def goodness_of_fit(self) -> pd.Series:
        """How near the fitted means lie to the responses, in the response's own unit.

        The same rows made the fit, so a flexible model is flattered. `cross_validate` shows how it predicts.

        Returns:
            `r2`, one less the residual sum of squares over the total; `rmse` and `mae`, the root mean square and mean
            absolute residual; and `n`, the number of rows.

        Example:
            >>> fit.goodness_of_fit()["r2"]
        """
        return goodness_of_fit(self)

    def coef(
        self,
        name: str | Sequence[str] | None = None,
        *,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        per: Per = "unit",
        ratio: bool = False,
        threshold: float | None = None,
        part: Part = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """A coefficient in each place and period: the global slope plus the local departures from it.

        Args:
            name: a covariate, a factor (a row per level), or "Intercept" for the baseline. A list gives several,
                and no name gives all.
            average: "time" gives a value for each place, "space" one for each period, and "both" a single value.
            at: a table or dict of the points, areas or periods wanted. On a mesh the default is the data's points.
            deviation: give only the local departure, without the global slope.
            per: the change in the covariate that the slope is given for: "sd", "iqr" (the interquartile range), a
                number of units, or a dict of those by covariate.
            ratio: give exp of the coefficient: a rate, odds or hazard ratio.
            threshold: add `p_above`, the probability of exceeding it, on the scale shown.
            part: one predictor of a family that has several. By default, each that has the coefficient.
            level: the probability in each interval.

        Returns:
            A row for each place and period over which the coefficient varies, with `estimate`, `sd`, `lower`,
            `upper` and `p_positive`. With several, `coefficient` tells them apart, and `name` is the area's name.

        Example:
            >>> fit.coef("x", average="time", per=10, ratio=True)
            >>> fit.coef(average="time")
        """
        if not isinstance(name, str):
            return coefficients_table(self, name, average, at, deviation, per, ratio, threshold, part, level)
        # `at` may be the path of a file, which can change between calls.
        table = cached(coefficient_table) if at is None else coefficient_table
        return table(self, name, average, at, deviation, per, ratio, threshold, part, level)

    def contrast(
        self,
        name: str,
        a: Any,
        b: Any,
        *,
        per: Per = "unit",
        ratio: bool = False,
        threshold: float | None = None,
        part: Part = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The difference in a coefficient between two places or periods, `a` less `b`, with its own interval.

        Args:
            a, b: each a dict such as {"FIPS": "12086", "year": 1990}, or a table of such rows. A list means the
                average over its members, an axis left out is averaged whole, and another column of the data, as in
                {"state": "Ohio"}, stands for the places in that group.
            name, per, ratio, threshold, part, level: as for `coef`.

        Returns:
            One row, or one for each part, with the columns of `coef`.

        Example:
            >>> fit.contrast("x", {"year": 2003}, {"year": 2001})
        """

        def one(part: Part) -> pd.DataFrame:
            require_coefficient_ratio(self.design, name, part, ratio)
            return contrast(self, name, a, b, per, part).table(level, threshold, ratio)

        return of_each_part(self.design, name, part, one)

    def effect(
        self,
        term: str,
        *,
        at: Any = None,
        reference: Any = None,
        ratio: bool = False,
        per: Per = "unit",
        summed: bool | str = False,
        scale: str = "link",
        others: str | None = None,
        draws: int = 1000,
        part: Part = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """One term by itself, on the link scale; or the expected response as a covariate changes.

        Args:
            term: a label in `fit.model.fields`, such as "s(depth)" or "(1 | vessel)", or a fixed term. On the
                response scale, a covariate's name will do.
            at: a table or dict of the values wanted. By default, the term's own levels. On the response scale it
                may also set other covariates.
            reference: give each row as a difference from this value: a number or level, "median", "mean", "lowest"
                (where the effect is lowest), or a dict of those by column.
            ratio: give ratios. A curve's are against its covariate's median, unless `reference` says otherwise.
            per: for lags or a slope's field, the change in the covariate that the effect is for, as in `coef`.
            summed: for "lags(x)", which has a row for each lag: True adds up all lags, and "running" those up to each.
            scale: "response" gives the expected response, per unit of exposure if there is an offset.
            others: on the response scale, "held" (the default) sets the other numeric covariates to their means
                and all other terms to their average. "averaged" gives the average over the rows of the data,
                each counted by its trials or exposure.
            draws, seed: the joint draws that averages and comparisons on the response scale come from.
            part: one predictor of a family that has several.
            level: the probability in each interval.

        Returns:
            A row for each level or value, with `estimate`, `sd`, `lower` and `upper`; and on the link scale,
            `p_positive`. `attrs["measure"]` says what the estimates are.

        Example:
            >>> fit.effect("space(Intercept)")
            >>> fit.effect("z", reference=0, ratio=True)
            >>> fit.effect("x", scale="response", others="averaged")
        """
        return effect_table(self, **passed(locals(), "self"))

    def bands(
        self,
        name: str,
        *,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        per: Per = "unit",
        ratio: bool = False,
        draws: int = 4000,
        part: Part = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A coefficient with simultaneous intervals, which hold it everywhere at once with probability `level`.

        Args:
            name, average, at, deviation, per, ratio, part, level: as for `coef`.
            draws, seed: the number of joint draws that set the width, and their seed.

        Returns:
            The table of `coef`, with `lower` and `upper` widened.

        Example:
            >>> fit.bands("x", average="time")
        """
        return bands(self, **passed(locals(), "self"))

    def excursions(
        self,
        name: str,
        threshold: float | None = None,
        *,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        per: Per = "unit",
        ratio: bool = False,
        draws: int = 4000,
        part: Part = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The places where a coefficient is above or below a threshold, all of them with probability `level`.

        Args:
            threshold: on the scale shown. The default is no effect: 0, or 1 with `ratio`.
            name, average, at, deviation, per, ratio, part, level: as for `coef`.
            draws, seed: the number of joint draws, and their seed.

        Returns:
            The table of `coef`, with `joint`, the probability that this place and every more certain one all lie on
            their likelier side, and `side`, which names that side while `joint` is at least `level`.

        Example:
            >>> fit.excursions("x", threshold=0, average="time")
        """
        return excursions(self, **passed(locals(), "self"))
