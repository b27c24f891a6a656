"""`fit.plot`: each method hands over to the module that draws."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from numpy.typing import ArrayLike

from geovary import arguments
from geovary.assess.text.captions import caption
from geovary.domains.areas.areas import Areas
from geovary.domains.domain import require
from geovary.domains.mesh.mesh import Mesh
from geovary.plots.content.coefficient_panels import local_maps, slope_maps
from geovary.plots.content.coefficient_views import choose
from geovary.plots.drawing.page import Page
from geovary.plots.figures import (
    coefficient_maps,
    curve_figures,
    diagnostic_figures,
    domain_figures,
    lag_figures,
    outcome_figures,
    outcome_maps,
    placebo_figures,
    prediction_figures,
    rank_figures,
    risk_maps,
    term_figures,
)
from geovary.plots.figures.forest_figure import forest_figure
from geovary.plots.figures.index_figure import index_figure
from geovary.plots.figures.series_figure import series_figure
from geovary.plots.figures.styled_maps import styled
from geovary.plots.options import ChartOptions, MapOptions, taking
from geovary.results.estimates.ratios import Per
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

    @taking(MapOptions)
    def map(
        self,
        name: str | None = None,
        period: Any = None,
        *,
        deviation: bool = False,
        ratio: bool | None = None,
        per: Per = "unit",
        part: Part = None,
        **options: Unpack[MapOptions],
    ) -> Page:
        """Maps a coefficient, beside its sd and the probability that it is positive.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            period: one of the time column's values. The default is the average over all.
            deviation: leave out the global slope.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            per: the change in the covariate that a slope is for, as for `Fit.coef`.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure with a row of maps for each level of a factor, and for each predictor.

        Example:
            >>> fit.plot.map("x", 2003)
        """
        views = choose(self._fit, name, part, "space", ratio, per)
        return styled(self._fit, local_maps(views, period, deviation), options)

    @taking(MapOptions)
    def slopes(
        self,
        period: Any = None,
        *,
        ratio: bool | None = None,
        per: Per = "unit",
        **options: Unpack[MapOptions],
    ) -> Page:
        """Maps every slope that varies in space, or else the baseline.

        Args:
            period: one of the time column's values. The default is the average over all.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            per: the change in the covariate that a slope is for, as for `Fit.coef`.

        Returns:
            A figure with a row for each slope, as `map` draws it.

        Example:
            >>> fit.plot.slopes()
        """
        return styled(self._fit, slope_maps(self._fit, period, ratio, per), options)

    @taking(MapOptions)
    def sign(
        self,
        name: str | None = None,
        period: Any = None,
        *,
        threshold: float | None = None,
        deviation: bool = False,
        ratio: bool = False,
        per: Per = "unit",
        part: Part = None,
        **options: Unpack[MapOptions],
    ) -> Page:
        """Maps the probability that a coefficient is above a threshold.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            period: one of the time column's values. The default is the average over all.
            threshold: the value to exceed. The default is no effect: 0, or a ratio of 1.
            deviation: leave out the global slope.
            ratio: the threshold is a rate, odds or hazard ratio.
            per: the change in the covariate that a slope is for, as for `Fit.coef`.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure with a map for each level of a factor, and for each predictor.

        Example:
            >>> fit.plot.sign("x", threshold=0.1)
        """
        views = choose(self._fit, name, part, "space", arguments.flag("ratio", ratio), per)
        return styled(self._fit, coefficient_maps.sign_maps(views, period, threshold, deviation), options)

    @taking(MapOptions)
    def panels(
        self,
        name: str | None = None,
        periods: Any = None,
        *,
        deviation: bool = False,
        ratio: bool | None = None,
        per: Per = "unit",
        part: Part = None,
        **options: Unpack[MapOptions],
    ) -> Page:
        """Maps a coefficient in each period, or at each level of a factor, on one colour scale.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            periods: one of the time column's values, or a list. The default is all, or 12 evenly spaced ones.
            deviation: leave out the global slope.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            per: the change in the covariate that a slope is for, as for `Fit.coef`.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure of small maps, above the same maps' uncertainty.

        Example:
            >>> fit.plot.panels("x", [2001, 2005])
        """
        views = choose(self._fit, name, part, "space", ratio, per)
        return styled(self._fit, coefficient_maps.panel_maps(views, periods, deviation), options)

    @taking(ChartOptions)
    def curve(
        self,
        name: str | None = None,
        place: Any = None,
        *,
        deviation: bool = False,
        ratio: bool | None = None,
        per: Per = "unit",
        part: Part = None,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws a coefficient over time.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            place: an area's id or name, or a pair of coordinates. The default is the average over space.
            deviation: leave out the global slope.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            per: the change in the covariate that a slope is for, as for `Fit.coef`.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A figure of curves with 50% and 95% bands.

        Example:
            >>> fit.plot.curve("x")
        """
        views = choose(self._fit, name, part, "time", ratio, per)
        return curve_figures.time_curves(views, place, deviation, options)

    @taking(ChartOptions)
    def area(self, place: Any, *, ratio: bool | None = None, **options: Unpack[ChartOptions]) -> Page:
        """Draws every varying coefficient at one place, against its average over space.

        Args:
            place: an area's id or name, or a pair of coordinates.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.

        Returns:
            A figure with a curve or an interval for each coefficient.

        Example:
            >>> fit.plot.area("005")
        """
        return curve_figures.place_profile(self._fit, place, ratio, options)

    @taking(ChartOptions)
    def ranked(
        self,
        name: str | None = None,
        period: Any = None,
        *,
        deviation: bool = False,
        ratio: bool | None = None,
        per: Per = "unit",
        part: Part = None,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws a coefficient's interval at each place, in the order of the estimates.

        Args:
            name: a coefficient, as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
            period: one of the time column's values. The default is the average over all.
            deviation: leave out the global slope.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            per: the change in the covariate that a slope is for, as for `Fit.coef`.
            part: one of the family's predictors, by name or position. The default is every one.

        Returns:
            A caterpillar plot with 50% and 95% bars.

        Example:
            >>> fit.plot.ranked("x", deviation=True)
        """
        views = choose(self._fit, name, part, "space", ratio, per)
        return rank_figures.ranked_figure(views, period, deviation, options)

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

    @taking(MapOptions)
    def effect(
        self,
        term: str | None = None,
        *,
        reference: Any = None,
        ratio: bool | None = None,
        scale: str = "link",
        others: str | None = None,
        part: Part = None,
        **options: Unpack[MapOptions],
    ) -> Page:
        """Draws one term of the predictor alone, or the expected response as a covariate changes.

        Args:
            term: any that `Fit.effect` takes, such as "s(depth)" or "(1 | vessel)". The default is every spline.
            reference: the value that a curve is read against, as for `Fit.effect`. Ratios default to the median.
            ratio: show rate, odds or hazard ratios. On the link scale, the default does wherever the link gives one.
            scale: "response" draws the expected response as a covariate changes.
            others: on the response scale, whether the other covariates are "held" or "averaged".
            part: one of the family's predictors, by name or position.

        Returns:
            A figure of curves, a surface, maps, or an interval for each level.

        Example:
            >>> fit.plot.effect("x")
        """
        return term_figures.effect_figure(self._fit, style=options, **passed(locals(), "self", "options"))

    @taking(ChartOptions)
    def lags(
        self,
        term: str | None = None,
        *,
        at: Any = None,
        reference: Any = None,
        per: Per = "unit",
        ratio: bool | None = None,
        part: Part = None,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws a distributed lag: its effect at each lag, and summed over them.

        Args:
            term: such as "lags(x)". It can be left out if the model has only one.
            at: one place and period, as {"area": "007", "year": 2020}. The default is the global effect.
            reference: the value that a curved effect is read against, as for `Fit.effect`. The default is the median.
            per: the amount of the covariate, for an effect that is not curved, as for `Fit.coef`.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            part: one of the family's predictors, by name or position.

        Returns:
            A figure of two charts, or of four for a curved effect.

        Example:
            >>> lagged = gv.fit("cases ~ lags(x, 2)", panel, space=areas, time="year", family="poisson")
            >>> lagged.plot.lags()
        """
        return lag_figures.lag_figure(self._fit, style=options, **passed(locals(), "self", "options"))

    @taking(ChartOptions)
    def forest(
        self,
        terms: _Names = None,
        *,
        ratio: bool | None = None,
        per: Per = "unit",
        part: Part = None,
        level: float = 0.95,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws the fixed effects as a forest plot, with each factor's reference level and the numbers beside them.

        Args:
            terms: the fixed effects to show, in this order. The default is all but the intercept.
            ratio: show rate, odds or hazard ratios. The default does wherever the link gives one.
            per: the change in each covariate that its slope is for, as for `Fit.fixed`.
            part: one of the family's predictors, by name or position. The default is every one.
            level: the probability in each interval.

        Returns:
            A figure with a row for each effect.

        Example:
            >>> fit.plot.forest(per="iqr")
        """
        return forest_figure(self._fit, **passed(locals(), "self"))

    @taking(ChartOptions)
    def series(
        self,
        new: Any = None,
        place: Any = None,
        *,
        since: Any = None,
        log: bool = False,
        seed: int = 0,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws the response over time: observed, fitted and forecast.

        The rows of a period are pooled: counts as their total, successes as a proportion, and all else as a mean.

        Args:
            new: rows of later periods to forecast, as for `Fit.predict`. Any response in them is drawn too.
            place: an area's id or name, or a pair of coordinates. The default pools all places.
            since: the first period to show.
            log: use a logarithmic axis.
            seed: the seed of the draws.

        Returns:
            A figure with 50% and 95% bands for a new observation, which marks where the data end and which
            periods have none.

        Example:
            >>> fit.plot.series(next_year, since=2003)
        """
        return series_figure(self._fit, **passed(locals(), "self"))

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

    @taking(MapOptions)
    def observed(self, period: Any = None, **options: Unpack[MapOptions]) -> Page:
        """Maps the response, as a rate where there is an offset, or as a ratio to expected cases.

        Args:
            period: one of the time column's values. The default pools them all.

        Returns:
            A figure of one map.

        Example:
            >>> fit.plot.observed(2003)
        """
        return styled(self._fit, outcome_maps.outcome_map(self._fit, period, "observed"), options)

    @taking(MapOptions)
    def fitted(self, period: Any = None, **options: Unpack[MapOptions]) -> Page:
        """Maps the fitted mean, as a rate where there is an offset, or as a ratio to expected cases.

        Args:
            period: one of the time column's values. The default pools them all.

        Returns:
            A figure of one map, between the same limits as `observed`.

        Example:
            >>> fit.plot.fitted(2003)
        """
        return styled(self._fit, outcome_maps.outcome_map(self._fit, period, "fitted"), options)

    @taking(MapOptions)
    def residual_map(self, period: Any = None, **options: Unpack[MapOptions]) -> Page:
        """Maps the quantile residuals, pooled by place.

        Args:
            period: one of the time column's values. The default pools them all.

        Returns:
            A figure of one map, whose values are standard normal if the model is right.

        Example:
            >>> fit.plot.residual_map()
        """
        return styled(self._fit, outcome_maps.residual_map(self._fit, period), options)

    @taking(MapOptions)
    def prediction(
        self,
        new: Any = None,
        period: Any = None,
        *,
        category: Any = None,
        times: float | ArrayLike | None = None,
        scale: str = "response",
        offset: bool = True,
        exclude: _Names = None,
        part: Part = None,
        **options: Unpack[MapOptions],
    ) -> Page:
        """Draws `Fit.predict` and its uncertainty. A forecast shows the median in place of the mean.

        Args:
            new: a table with one row for each place and period. The default is the data.
            period: one period or a list. The default is each of the table's.
            category: for "ordinal" and "multinomial", the one to show the probability of. The default is each.
            times: for "weibull" and "cox", when to show survival. The default is when half the events had happened.
            scale: "response" or "link".
            offset: False predicts at offset 0.
            exclude: terms to leave out, as for `Fit.predict`.
            part: one of the family's predictors, by name or position. The default is the mean of the response.

        Returns:
            A figure of maps, or of a curve over time if the model has no space.

        Example:
            >>> fit.plot.prediction(grid, [2001, 2005])
        """
        return prediction_figures.prediction_figure(
            self._fit, style=options, **passed(locals(), "self", "options")
        )

    @taking(ChartOptions)
    def survival(
        self,
        new: Any = None,
        *,
        by: str | None = None,
        times: ArrayLike | None = None,
        exclude: _Names = None,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws the survival curves of a "weibull" or "cox" model.

        Args:
            new: a table with a row for each curve. The default is the average over the data, beside Kaplan-Meier's.
            by: a column of the data, for a curve in each of its groups; or the column of `new` that names each curve.
            times: the times to draw through. The default spans the follow-up.
            exclude: with `new`, terms to leave out, as for `Fit.predict`.

        Returns:
            A figure of up to eight curves, with 50% and 95% bands.

        Example:
            >>> panel = panel.assign(days=2**-panel.x, died=panel.index % 4 > 0)
            >>> gv.fit("Surv(days, died) ~ 1", panel, family="weibull").plot.survival()
        """
        return outcome_figures.survival_figure(self._fit, **passed(locals(), "self"))

    @taking(ChartOptions)
    def categories(self, by: str | None = None, **options: Unpack[ChartOptions]) -> Page:
        """Draws the fitted and the observed share of each category of an "ordinal" or "multinomial" model.

        Args:
            by: a column of the data, such as the year, to give the shares for each of its values.

        Returns:
            A figure of the shares, with 50% and 95% intervals. `prediction` maps them.

        Example:
            >>> gv.fit("pmin(round(abs(x)), 2) ~ 1", panel, family="ordinal").plot.categories("year")
        """
        return outcome_figures.category_figure(self._fit, by, options)

    @taking(MapOptions)
    def risk(
        self,
        period: Any = None,
        *,
        threshold: float = 1.0,
        by: _Names = None,
        strata: _Names = None,
        reference: float | None = None,
        exclude: _Names = None,
        crude: bool = False,
        **options: Unpack[MapOptions],
    ) -> Page:
        """Maps `Fit.risk`, beside the probability that it exceeds a threshold.

        Args:
            period: one of the time column's values, a list of them, or "each". The default pools them all.
            threshold: the relative risk to exceed.
            by: as for `Fit.risk`. The default is the factors whose levels have a map each; [] pools them.
            strata: the columns to standardise by, as for `Fit.risk`.
            reference: the rate that risks are relative to. The default is that of all the data.
            exclude: terms to leave out, as for `Fit.predict`.
            crude: also map observed over expected cases, in the same colours.

        Returns:
            A figure with a row of maps for each level of `by`, or a small map for each period.

        Example:
            >>> fit.plot.risk(2003, threshold=1.2)
        """
        maps = risk_maps.risk_maps(self._fit, **passed(locals(), "self", "options"))
        return styled(self._fit, maps, options)

    @taking(ChartOptions)
    def index(
        self,
        grid: Any,
        area: str | ArrayLike = 1.0,
        *,
        by: _Names = None,
        log: bool = False,
        cell: _Names = None,
        exclude: _Names = None,
        extrapolate: bool = False,
        bias_correct: bool = True,
        seed: int = 0,
        **options: Unpack[ChartOptions],
    ) -> Page:
        """Draws the total over a grid in each period, from `Fit.index`.

        Args:
            grid: a row for each cell and period, as from `repeat_grid`.
            area: each cell's area: a number, a column's name or an array.
            by: columns of the grid. Each of their groups gets a chart.
            log: use a logarithmic axis.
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
        return index_figure(self._fit, style=options, **passed(locals(), "self", "options"))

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
