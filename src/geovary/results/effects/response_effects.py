"""The expected response as some covariates change, with the others held or averaged over.

Each value of the covariates is put in every row of the data. "held" averages the rows' linear predictors, with the
other amounts at their means, and then takes the mean. "averaged" takes each row's mean, and averages those
by their trials or exposure.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.queries import grids
from geovary.errors import GeovaryError, listing
from geovary.families.links import LINKS
from geovary.formula.parsing.lag_calls import read_lag
from geovary.inference.posterior import Posterior
from geovary.read.columns import match_column, match_columns
from geovary.results.effects.link_effects import LinkEffect
from geovary.results.effects.references import is_measured, with_references
from geovary.results.estimates.lag_effects import basis_of, lag_term, sustained
from geovary.results.estimates.requested_points import points_at
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.predictors import reaching, used_columns
from geovary.results.tabulation.grouping import groups
from geovary.results.tabulation.summary_columns import (
    Columns,
    joined,
    normal_columns,
    sample_columns,
    saturated,
)
from geovary.results.totals.sums_of_draws import bounded

# The default number of values of one amount, and of each of several.
_ALONG_ONE, _ALONG_SEVERAL = 40, 10
# Rows times draws held at once.
_BATCH = 1_000_000


def covariates_of(fit: FittedModel, term: str, part: Part) -> list[str]:
    """The column of that name; or else the columns that the term of that name runs over."""
    if lagged := lag_term(fit.design, term, part):
        return read_lag(basis_of(lagged).window).columns
    column = match_column(used_columns(fit.design, offset=False), term)
    if column is not None:
        return [column]
    try:
        effect = LinkEffect(fit, term, part)
    except GeovaryError as error:
        covariates = listing(used_columns(fit.design, offset=False), most=25)
        raise GeovaryError(f"{error} Or name one of the columns {covariates}.") from None
    multiplied = [name for field in effect.fields for name in field.variables]
    return list(dict.fromkeys([*effect.covariates, *multiplied]))


def requested_values(design: Design, names: list[str], at: Any) -> pd.DataFrame:
    """The values of `at`, crossed with the usual ones of each of `names` that it lacks."""
    points, used = points_at(design, at), list(dict.fromkeys([*used_columns(design, offset=False), *names]))
    tables = []
    if points is not None:
        known = match_columns(points.columns, used)
        # A table may have further columns, such as an id. In a dict, one is a slip.
        unknown = [column for column in points.columns if column not in known]
        if not known or (unknown and isinstance(at, dict)):
            raise GeovaryError(f"at= names {listing(unknown)}, and the model reads {listing(used, most=25)}.")
        tables.append(pd.DataFrame(points[list(known)]).rename(columns=known))
    lacking = [name for name in names if not any(name in table.columns for table in tables)]
    rows = design.table[design.observed]
    amounts = [name for name in lacking if is_measured(design, name)]
    most = _ALONG_ONE if len(amounts) == 1 else _ALONG_SEVERAL
    for name in amounts:
        distinct = np.unique(rows[name])
        along = distinct if len(distinct) <= most else np.linspace(distinct[0], distinct[-1], most)
        tables.append(pd.DataFrame({name: along}))
    if levels := [name for name in lacking if name not in amounts]:
        tables.insert(0, groups(pd.DataFrame(rows[levels]), ordered=True)[0])
    crossed = grids.crossed(tables)
    return crossed[[*names, *crossed.columns.drop(names)]]


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Scenario k is the weighted average of the means of rows whose predictors are (base[p] + changes[k][p]) @ x."""

    design: Design
    posterior: Posterior
    part: int | None
    weights: Array
    base: list[Sparse]
    changes: list[list[Sparse]]

    @classmethod
    def of(cls, fit: FittedModel, values: pd.DataFrame, others: str, part: int | None) -> "Scenarios":
        design, values = fit.design, sustained(fit.design, values)
        rows = design.table[design.observed].reset_index(drop=True)
        weights = design.latent.response.counts * (1 if others == "held" else _exposures(design))
        free = [name for name in used_columns(design, offset=False) if name not in values.columns]
        if others == "held":
            held = [name for name in free if is_measured(design, name)]
            rows = rows.assign(**{name: np.average(rows[name], weights=weights) for name in held})
        group = groups(pd.DataFrame(rows[free]))[1]
        rows = rows.iloc[np.unique(group, return_index=True)[1]]
        weights = np.bincount(group, weights) / weights.sum()
        first = rows.iloc[np.zeros(len(values), np.intp)].reset_index(drop=True)
        design, posterior = reaching(fit, first.assign(**{name: values[name] for name in values.columns}))

        def matrices(k: int) -> list[Sparse]:
            same = np.full(len(rows), k)
            table = rows.assign(**{name: column.array.take(same) for name, column in values.items()})
            found = design.rows(table, offset=False).matrices
            return [csr_array(weights[None]) @ one for one in found] if others == "held" else list(found)

        base = matrices(0)
        changes = [
            [new - old for new, old in zip(matrices(k), base, strict=True)] for k in range(len(values))
        ]
        return cls(design, posterior, part, np.ones(1) if others == "held" else weights, base, changes)

    @property
    def mean(self) -> Mean:
        return Mean.of(self.design.family, len(self.design.latent.family_hypers), self.part)

    @property
    def _chosen(self) -> slice:
        return slice(None) if self.part is None else slice(self.part, self.part + 1)

    def at(self, x: Array, theta: Array) -> Array:
        """Each scenario, (m, K), in m draws."""
        found, step = [], max(_BATCH // len(self.weights), 1)
        for some in (slice(start, start + step) for start in range(0, len(x), step)):
            columns = np.ascontiguousarray(x[some].T)
            base = np.array([matrix @ columns for matrix in self.base])
            etas = (base + [matrix @ columns for matrix in change] for change in self.changes)
            means = (self.mean.function(self._bounded(eta), theta[some].T) for eta in etas)
            found.append(np.column_stack([self.weights @ one for one in means]))
        return np.concatenate(found)

    def gradients(self) -> Array:
        """Each scenario's gradient in the latent vector at the estimate, (K, size)."""
        family, x, found = self.design.family, self.posterior.estimate, []
        theta = self.posterior.theta[: len(self.design.latent.family_hypers)]
        for change in self.changes:
            matrices = [old + step for old, step in zip(self.base, change, strict=True)]
            eta = self._bounded(np.array([matrix @ x for matrix in matrices]))
            if self.part is None:
                slopes = family.mean_derivatives(eta, theta)[0]
            else:
                slopes = LINKS[family.links[self.part]].jet(eta, 1)[1]
            pairs = zip(slopes, matrices[self._chosen], strict=True)
            found.append(sum((self.weights * slope) @ matrix for slope, matrix in pairs))
        return np.array(found)

    def exact_columns(self, tail: float, plug_in: bool) -> Columns:
        """The summaries of scenarios of one row each, as `predict` makes them."""
        matrices = [
            vstack([base + change[p] for change in self.changes], format="csr")
            for p, base in enumerate(self.base)
        ]
        summarise = self.mean.plug_in_columns if plug_in else self.mean.posterior_columns
        return joined(
            summarise(one, tail) for one in self.posterior.moments(matrices[self._chosen], skew=True)
        )

    def _bounded(self, eta: Array) -> Array:
        return bounded(self.design.family, eta)[self._chosen]


def _exposures(design: Design) -> Array:
    """Each observed row's trials or exposure. Averages by it do not depend on how people are grouped into rows."""
    latent, part = design.latent, design.family.offset_part
    logs = latent.offset[part] * (design.family.links[part] == "log")
    return latent.response.multiplier * np.exp(logs - logs.max())


def response_columns(
    fit: FittedModel,
    values: pd.DataFrame,
    reference: dict[str, Any] | None,
    *,
    others: str,
    ratio: bool,
    part: int | None,
    tail: float,
    draws: int,
    rng: np.random.Generator,
) -> Columns:
    """The expected response at each row of `values`; or its difference from, or ratio to, that at the reference."""
    distinct, which = groups(values if reference is None else with_references(values, reference))
    scenarios, count = Scenarios.of(fit, distinct, others, part), len(values)
    if reference is None and others == "held":
        return {name: found[which] for name, found in scenarios.exact_columns(tail, fit.plug_in).items()}

    # A mean has its interval on its link's scale, a ratio on the log scale, and a difference as it is.
    link = LINKS[scenarios.mean.scale if reference is None else "log" if ratio else "identity"]

    def compared(linked: Array) -> Array:
        """From a value for each scenario, along the first axis, to one for each row of `values`."""
        return linked[which[:count]] - (0 if reference is None else linked[which[count:]])

    posterior = scenarios.posterior
    if fit.plug_in:
        centre = link.forward(scenarios.at(posterior.estimate[None], posterior.theta[None])[0])
        gradients = compared(scenarios.gradients() / link.jet(centre, 1)[1][:, None])
        sd = np.sqrt(np.maximum(np.diag(posterior.covariance(gradients)), 0))
        columns = normal_columns(compared(centre), sd, tail)
    else:
        n = len(posterior.thetas) if fit.method == "mcmc" else draws  # type: ignore[attr-defined]
        means = np.concatenate([scenarios.at(x, theta) for x, theta in posterior.draws(n, rng)]).T
        if reference is None:
            return sample_columns(compared(means).T, tail)
        columns = sample_columns(compared(link.forward(means)).T, tail)
    shown = {name: saturated(link.inverse(found)) for name, found in columns.items()}
    return shown | {"sd": saturated(link.jet(columns["estimate"], 1)[1] * columns["sd"])}


def lowest_curve(
    fit: FittedModel, names: list[str], others: str, part: int | None
) -> tuple[pd.DataFrame, Array]:
    """The usual values of these columns, and the expected response at each, at the estimate."""
    values = requested_values(fit.design, names, None)
    scenarios = Scenarios.of(fit, values, others, part)
    return values, scenarios.at(scenarios.posterior.estimate[None], scenarios.posterior.theta[None])[0]
