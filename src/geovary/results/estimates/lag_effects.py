"""The effect of lags(x, 6) at each lag, and summed over the lags."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from geovary import arguments
from geovary.arrays import Array
from geovary.design import Design, Effect
from geovary.design.queries import grids
from geovary.errors import GeovaryError, listing
from geovary.formula.parsing.lag_calls import read_lag
from geovary.read.columns import match_column, match_columns
from geovary.results.estimates.requested_points import points_at, with_known_keys
from geovary.results.model.fitted_model import FittedModel, Part
from geovary.results.prediction.predictors import reaching
from geovary.results.tabulation.linear import Linear
from geovary.terms.lag_basis import LagBasis

LAG = "lag"
_CURVE_POINTS = 50


def lag_term(design: Design, term: str, part: Part) -> Effect | None:
    """The distributed lag that a name such as "lags(x)" or "x" stands for, if it stands for one."""
    if not any(effect.lags for effect in design.effects):
        return None
    try:
        found = [effect for effect in design.find(term, part) if effect.lags]
    except GeovaryError:
        return None
    if len(found) > 1:
        names = listing(design.family.labelled(effect.part, effect.term) for effect in found)
        raise GeovaryError(f"{term!r} could mean {names}. Name one, with part= if the parts differ.")
    return found[0] if found else None


def basis_of(effect: Effect) -> LagBasis:
    assert effect.lags is not None
    return effect.lags


def key_of(effect: Effect) -> str:
    """The column of a curved effect's table that holds the covariate."""
    name = basis_of(effect).covariate
    return f"{name}_" if name == LAG else name


def reference_value(fit: FittedModel, effect: Effect, reference: Any = None) -> float | None:
    """The covariate's value that a curved effect is read against: its median by default. None for a slope."""
    basis, name = basis_of(effect), basis_of(effect).covariate
    if basis.across is None:
        if reference is not None:
            raise GeovaryError(
                f"{effect.term} is the effect of one more unit of {name}, the same at any value, so it has no "
                "reference=. Give another amount with per=, or fit it with curved=True."
            )
        return None
    if isinstance(reference, dict):
        if len(reference) != 1 or match_column(reference, name) is None:
            raise GeovaryError(f"reference= takes one value of {name}, as reference={{{name!r}: 20}}.")
        (reference,) = reference.values()
    if not isinstance(reference, str | None):
        return arguments.number("reference", reference)
    arguments.choice("reference", reference or "median", ("median", "mean", "lowest"))
    if reference != "lowest":
        return basis.mean if reference == "mean" else float(basis.quantiles(0.5)[0])
    # The ends of a curve rest on few rows, so they do not compete.
    low, high = basis.quantiles(0.01, 0.99)
    x = np.linspace(low, high, 10 * _CURVE_POINTS)
    curve = lag_effect(fit, effect, {key_of(effect): x}, summed=True)
    totals = pd.Series(curve.matrix @ curve.posterior.estimate).groupby(curve.keys[key_of(effect)]).mean()
    return float(totals.idxmin())


def lag_effect(
    fit: FittedModel,
    effect: Effect,
    at: Any = None,
    summed: bool | str = False,
    reference: float | None = None,
) -> Linear:
    """The effect per unit of the covariate; or, if it is curved, that of each value against `reference`.

    Args:
        at: any of the lags, values of the covariate, places and periods. Without places or periods, the effect
            is the global one.
        summed: True adds up all the lags, and "running" those up to each.
    """
    if not isinstance(summed, bool):
        arguments.choice("summed", summed, (False, True, "running"))
    basis, name, points = basis_of(effect), key_of(effect), points_at(fit.design, at)
    design, posterior = reaching(fit, points)
    effect = next(other for other in design.effects if other.component is effect.component)
    coefficient = design.coefficient(basis.covariate, effect.part)
    own = [LAG] * (summed is not True) + [name] * (basis.across is not None)
    axes = [*design.place_columns, *design.time_columns]
    if points is not None:
        known = match_columns(points.columns, [*own, *axes, *coefficient.keys])
        if not known or (isinstance(at, dict) and len(known) < len(points.columns)):
            raise GeovaryError(
                f"at= names {listing(points.columns)}, and this effect runs over "
                f"{listing([*own, *axes, *coefficient.keys]) or 'nothing'}."
            )
        points = points.rename(columns={column: key for column, key in known.items() if key in own})
    if points is None or not set(axes) & set(known.values()):
        coefficient = coefficient.shared
    keys = design.coefficient_grid(coefficient, points)
    if points is not None:
        keys = with_known_keys(design, keys.reset_index(drop=True), points, [*own, *coefficient.keys])
    defaults = {LAG: basis.lags, name: _usual_values(basis)}
    keys = grids.crossed([keys, *(pd.DataFrame({k: defaults[k]}) for k in own[::-1] if k not in keys)])

    weights = _weights(keys, basis, summed)
    x, origin = np.ones(len(keys)), 0.0
    if basis.across is not None:
        x, origin = _numbers(keys[name]), reference_value(fit, effect, reference) or 0.0
    share = sparse.diags_array(weights.mean(axis=1) * (x - origin))
    departures = sparse.csr_array(basis.departures(weights, x, origin))
    placed = departures @ sparse.eye_array(design.latent.size, format="csr")[effect.slice]
    return Linear(
        keys, sparse.csr_array(share @ design.coefficient_matrix(coefficient, keys) + placed), posterior
    )


def _usual_values(basis: LagBasis) -> Array:
    distinct = np.unique(basis.values)
    return (
        distinct if len(distinct) <= _CURVE_POINTS else np.linspace(distinct[0], distinct[-1], _CURVE_POINTS)
    )


def _numbers(column: pd.Series) -> Array:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float)
    if not np.isfinite(values).all():
        raise GeovaryError(
            f"at= needs numbers for {column.name}, not {listing(column[~np.isfinite(values)])}."
        )
    return values


def _weights(keys: pd.DataFrame, basis: LagBasis, summed: bool | str) -> Array:
    """How much each lag counts in each row, (rows, lags)."""
    if summed is True:
        return np.ones((len(keys), len(basis.lags)))
    wanted = _numbers(keys[LAG])
    if len(others := np.setdiff1d(wanted, basis.lags)):
        raise GeovaryError(
            f"{basis.window} has the lags {basis.lags[0]} to {basis.lags[-1]}, and not {listing(others)}."
        )
    return 1.0 * (basis.lags <= wanted[:, None] if summed else basis.lags == wanted[:, None])


def sustained(design: Design, values: pd.DataFrame) -> pd.DataFrame:
    """The values of covariates, with each that has a distributed lag kept at its value over all those lags."""
    lags = (lag for effect in design.effects if effect.lags for lag in read_lag(effect.lags.window).lags)
    held = {lag.name: values[lag.column] for lag in lags if lag.column in values and lag.name not in values}
    return values.assign(**held)
