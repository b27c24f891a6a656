"""The methods of `Fit` that give parameters, coefficients and effects."""

from typing import Any

import pandas as pd

from geovary.assess.bands import bands, excursions
from geovary.results.criteria.criteria_table import criteria_table
from geovary.results.estimates import parameter_tables
from geovary.results.estimates.contrasts import contrast
from geovary.results.estimates.local_coefficients import coefficient_table, of_each_part, require_ratio
from geovary.results.estimates.term_effects import term_effect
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
        """The number of fixed effects, unpenalised parts of fields, and estimated hyperparameters."""
        return parameter_tables.parameter_count(self.design)

    def fixed(self, *, level: float = 0.95) -> pd.DataFrame:
        """The fixed effects, per original unit. The intercept is the one at the covariates' means.

        Args:
            level: the probability in each interval.

        Returns:
            A row for each `term`, with `estimate`, `sd`, `lower`, `upper` and `p_positive`.

        Example:
            >>> fit.fixed(level=0.9)
        """
        return parameter_tables.fixed_table(self, level)

    def hyper(self, *, level: float = 0.95) -> pd.DataFrame:
        """The hyperparameters. The sd of a slope's field is per original unit of its covariate.

        Args:
            level: the probability in each interval.

        Returns:
            A row for each `term` and `parameter`, with `estimate`, `sd`, `lower`, `upper` and a `note`.

        Example:
            >>> fit.hyper()
        """
        return parameter_tables.hyperparameters(self, level)

    def edf(self) -> pd.DataFrame:
        """The effective degrees of freedom.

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

    def coef(
        self,
        name: str,
        *,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        per: str = "unit",
        ratio: bool = False,
        threshold: float | None = None,
        part: Part = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The whole local coefficient: the global slope plus every field of that covariate.

        Args:
            name: a covariate, a factor (a row per level), or "Intercept" for the baseline.
            average: "time", "space" or "both".
            at: a table or dict of the points, areas or periods wanted. On a mesh the default is the data's points.
            deviation: leave out the global slope.
            per: "sd" gives the slope per standard deviation of the covariate.
            ratio: give exp of the coefficient: a rate ratio or an odds ratio.
            threshold: add `p_above`, the probability of exceeding it, on the scale shown.
            part: one predictor of a family that has several. By default, each that has the coefficient.
            level: the probability in each interval.

        Returns:
            A row for each place and period over which the coefficient varies, with `estimate`, `sd`, `lower`,
            `upper` and `p_positive`.

        Example:
            >>> fit.coef("x", average="time", per="sd", ratio=True)
        """
        # `at` may be the path of a file, which can change between calls.
        table = cached(coefficient_table) if at is None else coefficient_table
        return table(self, name, average, at, deviation, per, ratio, threshold, part, level)

    def contrast(
        self,
        name: str,
        a: Any,
        b: Any,
        *,
        per: str = "unit",
        ratio: bool = False,
        threshold: float | None = None,
        part: Part = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The coefficient at `a` less that at `b`, from the joint posterior.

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
            require_ratio(self.design, name, part, ratio)
            return contrast(self, name, a, b, per, part).table(level, threshold, ratio)

        return of_each_part(self.design, name, part, one)

    def effect(self, term: str, *, at: Any = None, part: Part = None, level: float = 0.95) -> pd.DataFrame:
        """One term by itself, on the link scale. A slope's field is not multiplied by its covariate.

        Args:
            term: a label in `fit.model.fields`, such as "s(depth)" or "(1 | vessel)", or a fixed term.
            at: a table or dict of the values wanted. By default, the term's own levels.
            part: one predictor of a family that has several.
            level: the probability in each interval.

        Returns:
            A row for each level or value, with `estimate`, `sd`, `lower`, `upper` and `p_positive`.

        Example:
            >>> fit.effect("space(Intercept)")
        """
        return term_effect(self, term, at, part).table(level)

    def bands(
        self,
        name: str,
        *,
        average: str | None = None,
        at: Any = None,
        deviation: bool = False,
        per: str = "unit",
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
        per: str = "unit",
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
