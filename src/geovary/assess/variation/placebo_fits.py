"""The same model fitted to placebos: covariates as smooth and persistent as a real one, but unrelated."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.observed.model_columns import column_of
from geovary.assess.refits import Refit
from geovary.assess.variation.likelihood_ratio import evidence
from geovary.assess.variation.placebo_covariates import basis_of
from geovary.assess.variation.variance_components import TermKey, varying_coefficients
from geovary.assess.wording import WHERE
from geovary.design.assembly.effects import Effect
from geovary.design.specification.model_formula import Formula, formula_text
from geovary.errors import GeovaryError, listing
from geovary.formula.parsing.products import INTERCEPT
from geovary.formula.parsing.syntax import Node
from geovary.inference.settings import Settings
from geovary.parallel import run_all
from geovary.results.estimates.local_coefficients import find_coefficient
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.tabulation.grouping import mean_within
from geovary.results.tabulation.linear import Linear
from geovary.sparse.threads import serial_blas
from geovary.terms import FieldTerm
from geovary.translation import joined, tr

MOST_PLACEBOS = 1000
_COLUMN = "placebo_covariate"
_Measured = tuple[pd.DataFrame, pd.DataFrame, Array]


@dataclass(frozen=True)
class Placebos:
    """The fits of one slope's placebos.

    Attributes:
        name, part: the slope and its predictor.
        table: as `placebo` returns it.
        places: the place of each value in `maps`, or the period if the slope does not vary over space.
        maps: the slope's departures from its global value, averaged over the other axis: first for the real
            covariate, and then for each placebo.
    """

    name: str
    part: int
    table: pd.DataFrame
    places: pd.DataFrame
    maps: list[Array]

    @property
    def sentence(self) -> str:
        """How the real covariate ranks among its placebos."""
        count, real = len(self.maps) - 1, self.table[self.table.placebo == 0]
        beaten = [
            tr(
                "{count} {where}",
                count=((self.table.over == row.over) & (self.table.evidence >= row.evidence)).sum() - 1,
                where=WHERE[row.over],
            )
            for row in real.itertuples()
        ]
        return tr(
            "Of {count} placebos, the number that show at least as much evidence of variation as "
            "{name} is {joined}.",
            count=count,
            name=self.name,
            joined=joined(beaten),
        )


def placebo(
    fit: FittedModel, name: str, n: int = 19, seed: int = 0, level: float = 0.95, part: Part = None
) -> pd.DataFrame:
    """A row for each covariate and axis. `placebo` is 0 for the real covariate, and then counts from 1.

    evidence: as in `Fit.varies`. p_value: the share of all these covariates that have at least that evidence.
    spread: the sd, over the observed rows, of the estimated local slopes along that axis.
    estimate, lower, upper: the slope averaged over those rows. A placebo has the real covariate's unit and sd.
    """
    return run_placebos(fit, name, n, seed, level, part).table.copy()


@serial_blas()
def run_placebos(fit: FittedModel, name: str, n: int, seed: int, level: float, part: Part) -> Placebos:
    """Fits n placebos for a slope, and records the run in `fit.last_placebos` for figures and the report."""
    arguments.tail(level)
    if arguments.count("n", n, 1) > MOST_PLACEBOS:
        raise GeovaryError(
            tr(
                "n={n:,} is past the limit of {most_placebos:,} placebos. Each is a whole fit.",
                n=n,
                most_placebos=MOST_PLACEBOS,
            )
        )
    tests = slope_tests(fit, name, part)
    effects = [effect for found in tests.values() for effect in found]
    design, first = fit.design, effects[0]
    covariate = column_of(design, first) / first.sd_factor
    drawn = np.hstack(list(basis_of(fit).placebos(covariate, n, arguments.generator(seed))))
    if first.multiplier.measures and all(measure.binary for measure in first.multiplier.measures):
        drawn = np.sort(covariate)[drawn.argsort(axis=0).argsort(axis=0)]
    formulas = list(design.formulas)
    formulas[first.part] = _with_placebo(formulas[first.part], effects)
    refit = Refit(fit.model, fit.method if fit.plug_in else "bayes", Settings(threads=fit.settings.threads))
    job = partial(_refit, refit, formula_text(formulas), first.part, level)
    found = [_measured(fit, tests, level)]
    found += [outcome.unwrap() for outcome in run_all(job, list(drawn.T), fit.settings.threads, alike=True)]
    table = pd.concat([rows for rows, _, _ in found], keys=range(n + 1), names=["placebo"])
    table = table.reset_index(level=0).reset_index(drop=True)
    ranks = table.groupby("over").evidence.rank(method="max", ascending=False)
    table.insert(3, "p_value", ranks / table.groupby("over").evidence.transform("count"))
    result = Placebos(first.column, first.part, table, found[0][1], [values for _, _, values in found])
    fit.last_placebos[first.part, first.column] = result
    return result


def latest_placebos(fit: FittedModel) -> list[Placebos]:
    """The last run of `placebo` for each slope."""
    return list(fit.last_placebos.values())


def slope_tests(fit: FittedModel, name: str, part: Part) -> dict[TermKey, list[Effect]]:
    """The effects of the named slope, for each axis along which it varies. It must be one column that does vary."""
    coefficient, pieces = find_coefficient(fit.design, name, part), varying_coefficients(fit.design)
    if coefficient.name == INTERCEPT:
        raise GeovaryError(
            tr("The baseline multiplies no covariate, so it has no placebo. Name a slope that varies.")
        )
    ours = {
        piece: effects
        for piece, effects in pieces.items()
        if piece.predictor == coefficient.part and coefficient.name in (piece.name, effects[0].coefficient)
    }
    columns = list(dict.fromkeys(piece.name for piece in ours))
    if not columns:
        others = dict.fromkeys(piece.name for piece in pieces if piece.name != INTERCEPT)
        advice = (
            tr("These do: {others}.", others=listing(others))
            if others
            else tr("Put it in vary(), and fit again.")
        )
        raise GeovaryError(
            tr(
                "{name!r} does not vary over space or time, so it has no placebo test. {advice}",
                name=name,
                advice=advice,
            )
        )
    if len(columns) > 1:
        raise GeovaryError(
            tr(
                "{name!r} has several columns. Name one of them: {columns}.",
                name=name,
                columns=listing(columns),
            )
        )
    return ours


def _with_placebo(formula: Formula, effects: list[Effect]) -> Formula:
    """The formula with the placebo in the covariate's place in each varying term. The global effect stays."""
    product = ((Node(_COLUMN, "name", _COLUMN, origin=(_COLUMN, 0)),),)
    added = [
        replace(e.source, intercept=True, products=product).with_options(baseline=False) for e in effects
    ]
    kinds = (FieldTerm, *map(type, added))
    shared = formula.without_varying([effects[0].coefficient], kinds)
    both = replace(shared, terms=(*shared.terms, *added))
    correlated = any(term.correlated for term in added)
    return both.with_options(kinds, correlated=None, correlation=None) if correlated else both


@serial_blas()
def _refit(refit: Refit, formula: str | list[str], part: int, level: float, values: Array) -> _Measured:
    design = refit.model.design
    column = np.zeros(len(design.table))
    column[design.observed] = values
    model = refit.model.replace(formula=formula, data=design.table.assign(**{_COLUMN: column}))
    fit = replace(refit, model=model.with_responses(design.values)).fit_at_mode(refit.settings.threads)
    return _measured(fit, slope_tests(fit, _COLUMN, part), level)


def _measured(fit: FittedModel, tests: dict[TermKey, list[Effect]], level: float) -> _Measured:
    """One covariate's rows of the table of `placebo`, and the places and values of its map."""
    design, estimate = fit.design, fit.posterior.estimate
    rows, piece = design.table[design.observed], next(iter(tests))
    coefficient = design.coefficient(piece.name, piece.predictor)
    shares = design.latent.response.counts / design.latent.response.counts.sum()
    mean = sparse.csr_array(shares[None]) @ design.coefficient_matrix(coefficient, rows)
    slope = Linear(pd.DataFrame(index=[0]), mean, fit.posterior).table(level).iloc[0]
    table = pd.DataFrame(
        {
            "over": [piece.kind for piece in tests],
            "evidence": [found.statistic for found in evidence(fit, list(tests.values()), calibrated=False)],
            "spread": [
                np.sqrt(shares @ (slopes - shares @ slopes) ** 2)
                for effects in tests.values()
                for slopes in [sum(design.effect_matrix(effect, rows) @ estimate for effect in effects)]
            ],
            **{name: slope[name] for name in ("estimate", "lower", "upper")},
        }
    )
    axis = list(design.place_columns) if coefficient.over_space else [design.time]
    grid = design.coefficient_grid(coefficient)
    kinds = {e.kind for e in coefficient.effects if e.varying} | {"per"}
    places, matrix = mean_within(grid[axis], design.coefficient_matrix(coefficient, grid, kinds))
    return table, places, matrix @ estimate
