"""`fit.plot`: each method hands over to the module that draws."""

from typing import Any

from geovary.domains.areas import Areas
from geovary.domains.mesh import Mesh
from geovary.errors import GeovaryError
from geovary.plots import (
    coefficient_maps,
    curves,
    data_maps,
    diagnostics,
    domains,
    effects,
    placebos,
    predictions,
    ranks,
    risks,
)
from geovary.plots.ground import space_of
from geovary.plots.local import slope_maps
from geovary.plots.mapping import map_page
from geovary.plots.page import Page
from geovary.plots.views import choose
from geovary.results.fit import Fit, Part
from geovary.sparse.threads import with_serial_blas


@with_serial_blas
class Plots:
    """Every method returns a Matplotlib figure, with its text in `.caption`.

    name: as for `Fit.coef`. The default is the first slope that varies, or else the baseline.
    period: one of the time column's values. The default is the average over all.
    place: an area's id or name, or a pair of coordinates.
    deviation: leave out the global slope.
    part: one predictor of a two-part family. The default is both.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def map(
        self, name: str | None = None, period: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """The coefficient, beside its sd and the probability that it is positive."""
        return coefficient_maps.coefficient_maps(choose(self._fit, name, part, "space"), period, deviation)

    def slopes(self, period: Any = None) -> Page:
        """As `map`, with a row for each slope that varies in space."""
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
        """The probability that the coefficient is above `threshold`."""
        return coefficient_maps.sign_maps(
            choose(self._fit, name, part, "space"), period, threshold, deviation
        )

    def panels(
        self, name: str | None = None, periods: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """A small map for each period, or each level of a factor, on one scale."""
        return coefficient_maps.panel_maps(choose(self._fit, name, part, "space"), periods, deviation)

    def curve(
        self, name: str | None = None, place: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """The coefficient over time, at one place or averaged over space."""
        return curves.time_curves(choose(self._fit, name, part, "time"), place, deviation)

    def area(self, place: Any) -> Page:
        """Every varying coefficient at one place."""
        return curves.place_profile(self._fit, place)

    def ranked(
        self, name: str | None = None, period: Any = None, *, deviation: bool = False, part: Part = None
    ) -> Page:
        """Each place's interval, in the order of the estimates."""
        return ranks.ranked_figure(choose(self._fit, name, part, "space"), period, deviation)

    def placebo(self, name: str, *, part: Part = None) -> Page:
        """The slope's map among those of placebos, from the last `Fit.placebo` or else from 11 new ones."""
        return placebos.placebo_figure(self._fit, name, part)

    def effect(self, term: str | None = None, *, part: Part = None) -> Page:
        """Any term that `Fit.effect` takes, such as "s(depth)" or "(1 | vessel)". The default is every spline."""
        return effects.effect_figure(self._fit, term, part)

    def importance(self, **options: Any) -> Page:
        """Takes the options of `Fit.importance`."""
        return ranks.importance_figure(self._fit, **options)

    def observed(self, period: Any = None) -> Page:
        """A map of the response, as a rate where there is an offset."""
        return data_maps.outcome_map(self._fit, period, "observed")

    def fitted(self, period: Any = None) -> Page:
        """A map of the fitted mean, between the same limits as `observed`."""
        return data_maps.outcome_map(self._fit, period, "fitted")

    def residual_map(self, period: Any = None) -> Page:
        return data_maps.residual_map(self._fit, period)

    def prediction(
        self,
        new: Any = None,
        period: Any = None,
        *,
        scale: str = "response",
        offset: bool = True,
        exclude: Any = None,
        part: Part = None,
    ) -> Page:
        """Maps of `Fit.predict` and its uncertainty, in one period, a list of them, or each of the table's.

        A model with no map gets a curve over time. A forecast shows the median in place of the mean.
        """
        options = {"scale": scale, "offset": offset, "exclude": exclude, "part": part}
        return predictions.prediction_figure(self._fit, new, period, **options)

    def risk(
        self,
        period: Any = None,
        *,
        threshold: float = 1.0,
        by: Any = None,
        strata: Any = None,
        reference: float | None = None,
        exclude: Any = None,
    ) -> Page:
        """`Fit.risk`, beside the probability that it exceeds `threshold`.

        By default there is a row for each level that has a map of its own, as several diseases do. `by=[]` pools them.
        """
        options = {"strata": strata, "reference": reference, "exclude": exclude}
        return risks.risk_maps(self._fit, period, threshold, by, **options)

    def index(self, grid: Any, area: Any = 1.0, **options: Any) -> Page:
        """The total in each period. Takes the options of `Fit.index`, but for `by` and `level`."""
        if extra := {"by", "level"} & options.keys():
            raise GeovaryError(
                f"This figure has one total a period, at fixed levels. Leave out {min(extra)}=."
            )
        return curves.index_curve(self._fit, grid, area, **options)

    def fit(self) -> Page:
        """Observed against fitted."""
        return diagnostics.observed_against_fitted(self._fit)

    def roc(self) -> Page:
        """For a binomial model, or the presence part of a delta model."""
        return diagnostics.roc_figure(self._fit)

    def residuals(self) -> Page:
        """Quantile residuals, against the normal distribution and against the fitted mean."""
        return diagnostics.residual_figure(self._fit)

    def mesh(self) -> Page:
        return domains.mesh_figure(
            space_of(self._fit, Mesh), self._fit.design.table, self._fit.caption("mesh")
        )

    def neighbours(self) -> Page:
        return domains.neighbour_figure(space_of(self._fit, Areas), self._fit.caption("neighbours"))

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(name for name in vars(type(self)) if not name.startswith('_'))}>"
