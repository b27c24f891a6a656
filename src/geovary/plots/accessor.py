"""`fit.plot`: each method hands over to the module that draws."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from geovary.assess.text.captions import caption
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.domains.mesh.mesh import Mesh
from geovary.plots.content.coefficient_panels import local_maps, slope_maps
from geovary.plots.content.coefficient_views import choose
from geovary.plots.drawing.map_pages import map_page
from geovary.plots.drawing.page import Page
from geovary.plots.figures import (
    coefficient_maps,
    curve_figures,
    diagnostic_figures,
    domain_figures,
    outcome_maps,
    placebo_figures,
    prediction_figures,
    rank_figures,
    risk_maps,
    term_figures,
)
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.model.signatures import passed
from geovary.sparse.threads import with_serial_blas

_Names = str | Sequence[str] | None


@with_serial_blas
class Plots:
    """The figures of a fit. Each method returns a Matplotlib figure, with its text in `.caption`.

    Example:
        >>> fit.plot.map("x").savefig("x.pdf")
    """

    def __init__(self, fit: FittedModel) -> None:
        self._fit = fit

    def map(
        self, name: str | None = None, period: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """Maps a coefficient, beside its sd and the probability that it is positive.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            period: one of the time column's values. The default is the average over all.
            deviation: leave out the global slope.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure with a row of maps for each level of a factor, and for each predictor.

        Example:
            >>> fit.plot.map("x", 2003)
        """
        return map_page(*local_maps(choose(self._fit, name, part, "space"), period, deviation))

    def slopes(self, period: Any = None) -> Page:
        """Maps every slope that varies in space, or else the baseline.

        Args:
            period: one of the time column's values. The default is the average over all.

        Returns:
            A figure with a row for each slope, as `map` draws it.

        Example:
            >>> fit.plot.slopes()
        """
        return map_page(*slope_maps(self._fit, period))

    def sign(
        self,
        name: str | None = None,
        period: Any = None,
        *,
        threshold: float = 0.0,
        deviation: bool = False,
        part: Part = None,
    ) -> Page:
        """Maps the probability that a coefficient is above a threshold.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            period: one of the time column's values. The default is the average over all.
            threshold: the value to exceed, per original unit of the covariate.
            deviation: leave out the global slope.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure with a map for each level of a factor, and for each predictor.

        Example:
            >>> fit.plot.sign("x", threshold=0.1)
        """
        return coefficient_maps.sign_maps(
            choose(self._fit, name, part, "space"), period, threshold, deviation
        )

    def panels(
        self, name: str | None = None, periods: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """Maps a coefficient in each period, or at each level of a factor, on one colour scale.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            periods: one of the time column's values, or a list. The default is all, or 12 evenly spaced ones.
            deviation: leave out the global slope.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure of small maps, above the same maps' uncertainty.

        Example:
            >>> fit.plot.panels("x", [2001, 2005])
        """
        return coefficient_maps.panel_maps(choose(self._fit, name, part, "space"), periods, deviation)

    def curve(
        self, name: str | None = None, place: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """Draws a coefficient over time.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            place: an area's id or name, or a pair of coordinates. The default is the average over space.
            deviation: leave out the global slope.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure of curves with 50% and 95% bands.

        Example:
            >>> fit.plot.curve("x")
        """
        return curve_figures.time_curves(choose(self._fit, name, part, "time"), place, deviation)

    def area(self, place: Any) -> Page:
        """Draws every varying coefficient at one place, against its average over space.

        Args:
            place: an area's id or name, or a pair of coordinates.

        Returns:
            A figure with a curve or an interval for each coefficient.

        Example:
            >>> fit.plot.area("005")
        """
        return curve_figures.place_profile(self._fit, place)

    def ranked(
        self, name: str | None = None, period: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """Draws a coefficient's interval at each place, in the order of the estimates.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            period: one of the time column's values. The default is the average over all.
            deviation: leave out the global slope.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A caterpillar plot with 50% and 95% bars.

        Example:
            >>> fit.plot.ranked("x", deviation=True)
        """
        return rank_figures.ranked_figure(choose(self._fit, name, part, "space"), period, deviation)

    def placebo(self, name: str, *, part: Part = None) -> Page:
        """Draws a slope among its placebos: those of the last `Fit.placebo`, or else 11 new ones, each a refit.

        Args:
            name: a slope that varies.
            part: the predictor that it is in, if the family has several.

        Returns:
            A figure of maps, or of curves if the slope varies only over time.

        Example:
            >>> fit.plot.placebo("x")
        """
        return placebo_figures.placebo_figure(self._fit, name, part)

    def effect(self, term: str | None = None, *, part: Part = None) -> Page:
        """Draws one term of the predictor alone.

        Args:
            term: any that `Fit.effect` takes, such as "s(depth)" or "(1 | vessel)". The default is every spline.
            part: one of the family's predictors, by name or position.

        Returns:
            A figure of curves, a surface, maps, or an interval for each level.

        Example:
            >>> fit.plot.effect("x")
        """
        return term_figures.effect_figure(self._fit, term, part)

    def importance(
        self,
        *,
        groups: Mapping[str, str | Sequence[str]] | None = None,
        draws: int | None = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> Page:
        """Draws each covariate's share of the variance, from `Fit.importance`.

        Args:
            groups: maps a name to the covariates that are to be counted together under it.
            draws: the number of joint draws, which by default depends on the model's size.
            level: the probability in each interval.
            seed: the seed of the draws.

        Returns:
            A figure of stacked bars, with an interval for each total.

        Example:
            >>> fit.plot.importance(level=0.9)
        """
        return rank_figures.importance_figure(self._fit, level, groups=groups, draws=draws, seed=seed)

    def observed(self, period: Any = None) -> Page:
        """Maps the response, as a rate where there is an offset.

        Args:
            period: one of the time column's values. The default pools them all.

        Returns:
            A figure of one map.

        Example:
            >>> fit.plot.observed(2003)
        """
        return outcome_maps.outcome_map(self._fit, period, "observed")

    def fitted(self, period: Any = None) -> Page:
        """Maps the fitted mean, as a rate where there is an offset.

        Args:
            period: one of the time column's values. The default pools them all.

        Returns:
            A figure of one map, between the same limits as `observed`.

        Example:
            >>> fit.plot.fitted(2003)
        """
        return outcome_maps.outcome_map(self._fit, period, "fitted")

    def residual_map(self, period: Any = None) -> Page:
        """Maps the quantile residuals, pooled by place.

        Args:
            period: one of the time column's values. The default pools them all.

        Returns:
            A figure of one map, whose values are standard normal if the model is right.

        Example:
            >>> fit.plot.residual_map()
        """
        return outcome_maps.residual_map(self._fit, period)

    def prediction(
        self,
        new: Any = None,
        period: Any = None,
        *,
        scale: str = "response",
        offset: bool = True,
        exclude: _Names = None,
        part: Part = None,
    ) -> Page:
        """Draws `Fit.predict` and its uncertainty. A forecast shows the median in place of the mean.

        Args:
            new: a table with one row for each place and period. The default is the data.
            period: one period or a list. The default is each of the table's.
            scale: "response" or "link".
            offset: False predicts at offset 0.
            exclude: terms to leave out, as for `Fit.predict`.
            part: one of the family's predictors, by name or position. The default is the mean of the response.

        Returns:
            A figure of maps, or of a curve over time if the model has no space.

        Example:
            >>> fit.plot.prediction(grid, [2001, 2005])
        """
        return prediction_figures.prediction_figure(self._fit, **passed(locals(), "self"))

    def risk(
        self,
        period: Any = None,
        *,
        threshold: float = 1.0,
        by: _Names = None,
        strata: _Names = None,
        reference: float | None = None,
        exclude: _Names = None,
    ) -> Page:
        """Maps `Fit.risk`, beside the probability that it exceeds a threshold.

        Args:
            period: one of the time column's values. The default pools them all.
            threshold: the relative risk to exceed.
            by: as for `Fit.risk`. The default is the factors whose levels have a map each; [] pools them.
            strata: the columns to standardise by, as for `Fit.risk`.
            reference: the rate that risks are relative to. The default is that of all the data.
            exclude: terms to leave out, as for `Fit.predict`.

        Returns:
            A figure with a row of maps for each level of `by`.

        Example:
            >>> fit.plot.risk(2003, threshold=1.2)
        """
        return risk_maps.risk_maps(self._fit, **passed(locals(), "self"))

    def index(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        cell: _Names = None,
        exclude: _Names = None,
        extrapolate: bool = False,
        bias_correct: bool = True,
        seed: int = 0,
    ) -> Page:
        """Draws the total over a grid in each period, from `Fit.index`.

        Args:
            grid: a row for each cell and period, as from `repeat_grid`.
            area: each cell's area: a number, a column's name or an array.
            cell: the columns that identify a cell, if the coordinates do not.
            exclude: terms to leave out, as for `Fit.predict`.
            extrapolate: True accepts cells that lie very far outside the range of the data.
            bias_correct: under "ml" and "reml", False gives the total at the mode, which is too low.
            seed: the seed of the draws.

        Returns:
            A figure with 50% and 95% bars.

        Example:
            >>> fit.plot.index(grid, area=4.0)
        """
        return curve_figures.index_curve(self._fit, **passed(locals(), "self"))

    def fit(self) -> Page:
        """Draws each observed response against its fitted mean.

        Returns:
            A scatter plot, with a line through the means of groups of rows.

        Example:
            >>> fit.plot.fit()
        """
        return diagnostic_figures.observed_against_fitted(self._fit)

    def roc(self) -> Page:
        """Draws the ROC curve of a binomial model, or of the presence part of a delta model.

        Returns:
            A figure of the curve, which states the area under it.

        Example:
            >>> fit.plot.roc()
        """
        return diagnostic_figures.roc_figure(self._fit)

    def residuals(self) -> Page:
        """Draws the quantile residuals.

        Returns:
            A figure of them against the normal distribution, and against the fitted mean.

        Example:
            >>> fit.plot.residuals()
        """
        return diagnostic_figures.residual_figure(self._fit)

    def mesh(self) -> Page:
        """Draws the mesh of a model that was fitted on one.

        Returns:
            A figure of the triangles, any barrier, and the data's points.

        Example:
            >>> fit.plot.mesh()
        """
        mesh = require(self._fit.design.space, Mesh, "This figure")
        return domain_figures.mesh_figure(mesh, self._fit.design.table, caption(self._fit, "mesh"))

    def neighbours(self) -> Page:
        """Draws the neighbour graph of a model that was fitted on areas.

        Returns:
            A figure of the links, with a colour for each connected piece and a ring around each island.

        Example:
            >>> fit.plot.neighbours()
        """
        areas = require(self._fit.design.space, Areas, "This figure")
        return domain_figures.neighbour_figure(areas, caption(self._fit, "neighbours"))

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(name for name in vars(type(self)) if not name.startswith('_'))}>"
