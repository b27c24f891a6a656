"""Rows that are copies of other rows, beyond the ties that counts and rounding give by chance."""

import numpy as np
import pandas as pd
from scipy.special import gammainc

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.checks.dispersion import is_binary
from geovary.assess.observed.pearson_residuals import family_theta, fitted_rows, named_rows
from geovary.design import Design
from geovary.formula.evaluation.expressions import sources_of
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_NAME = "repeated rows"
_SHARE_THAT_MATTERS = 0.02
_RATIO_THAT_MATTERS = 2.0


def repeated_rows(fit: FittedModel) -> CheckRow:
    """Fails if more rows are copies of others than chance explains.

    Rows that agree in all but the response form a group, within which the model gives the chance of a tie.
    """
    values, group = fit.posterior.model.response.values, _groups(fit.design)
    levels, level = np.unique(values, return_inverse=True)
    keys, first, kind, copies = np.unique(
        group * len(levels) + level, return_index=True, return_inverse=True, return_counts=True
    )
    passed = CheckRow(_NAME, "pass", tr("No more rows are alike than chance explains."), "", 0.0)
    if copies.max() == 1:
        return passed
    is_copy = np.arange(len(values)) != first[kind]

    # Each count of copies is a multiple of k with a chance of at most about 1/k.
    factor, unusual = int(np.gcd.reduce(copies)), level[first] != np.bincount(level).argmax()
    if factor > 1 and unusual.sum() * np.log(factor) > -np.log(CHANCE / 10):
        if copies.max() > factor:
            finding = tr(
                "Every row appears {factor} times, or a multiple of that, in every column that the "
                "model uses.",
                factor=factor,
            )
        elif factor == 2:
            finding = tr("Every row appears twice, in every column that the model uses.")
        else:
            finding = tr(
                "Every row appears {factor} times, in every column that the model uses.", factor=factor
            )
        return _failure(fit, finding, is_copy, 1 - 1 / factor)

    size = np.bincount(group)[group[first]]
    # A pile of zeros is for the check of excess zeros.
    tried = np.flatnonzero((size > 1) & ((values[first] != 0) | is_binary(fit)))
    if not (copies[tried] > 1).any():
        return passed
    others = (np.bincount(level)[level[first]] - copies) / np.maximum(len(values) - size, 1)
    chance = _tie_chances(fit, first[tried], levels, level, others[tried])
    ties = size[tried] * chance / -np.expm1(size[tried] * np.log1p(-chance)) - 1
    telling, expected = tried[ties < 1], float(ties[ties < 1].sum())
    observed = int((copies[telling] - 1).sum())
    beyond = observed > _RATIO_THAT_MATTERS * expected and gammainc(observed, expected) < CHANCE
    # Rounding that ties two responses puts twice as many one step apart, even where the model has the noise wrong.
    adjacent = np.append(copies[1:] * (np.diff(keys) == 1), 0)
    beyond &= is_binary(fit) or (copies * (copies - 1) / 2 - copies * adjacent)[telling].sum() > 0
    # If a measurement is never repeated except exactly, its copies are all that the model knows of the noise.
    exact = not fit.design.family.discrete and (copies[tried] == size[tried]).all()
    if not (beyond or exact):
        return passed
    is_copy &= np.isin(kind, tried if exact else telling)
    share = (is_copy.sum() - (0 if exact else expected)) / len(values)
    finding = tr("Some rows are exact copies of others, in every column that the model uses.")
    if expected > 1 and not exact:
        finding = sentences(
            finding,
            tr(
                "There are {observed:,}, where chance gives {expected:,.0f}.",
                observed=observed,
                expected=expected,
            ),
        )
    # The fit passes through a pair whose leverages sum to 1, and takes that for a lack of noise.
    interpolated = exact and (fitted_rows(fit).leverage * copies[kind])[is_copy].min() > 0.95
    if interpolated or (share > _SHARE_THAT_MATTERS and (beyond or is_copy.sum() > 2)):
        return _failure(fit, finding, is_copy, share)
    return CheckRow(_NAME, "note", sentences(finding, _rows(fit, is_copy)), _ADVICE, share)


_ADVICE = tr(
    "If they were copied by mistake, as by a join on a key that is not unique, keep one of each: "
    "data.drop_duplicates(subset=...) on the columns that identify an observation."
)


def _rows(fit: FittedModel, is_copy: Array) -> str:
    return tr("The repeats are {rows}.", rows=named_rows(fit, np.flatnonzero(is_copy)))


def _failure(fit: FittedModel, finding: str, is_copy: Array, share: float) -> CheckRow:
    finding = sentences(
        finding, _rows(fit, is_copy), tr("Each counts as new evidence, so noise is mapped as pattern.")
    )
    return CheckRow(_NAME, "fail", finding, _ADVICE, share, (Caveat(tr("rows are repeated")),))


def _groups(design: Design) -> Array:
    """A number for each observed row, the same for rows that agree in all but the response."""
    read = {name for formula in design.formulas for node in formula.nodes() for name in sources_of(node)}
    response = design.formulas[0].response
    assert response is not None
    outcome = set(sources_of(response)) - read - {*design.place_columns, *design.time_columns}
    table = design.table.loc[design.observed, [name for name in design.table if name not in outcome]]
    keys = np.zeros(len(table), np.uint64)
    for values in design.latent.response.inputs.values():
        keys = keys * np.uint64(3) + pd.util.hash_array(values)
    if table.shape[1]:
        keys = keys * np.uint64(3) + pd.util.hash_pandas_object(table, index=False).to_numpy()
    # Censored rows tie by their bounds, which says nothing of their values.
    censored = design.latent.response.censored
    return pd.factorize(np.where(censored, -1 - np.arange(len(keys)), pd.factorize(keys)[0]))[0]


def _tie_chances(fit: FittedModel, rows: Array, levels: Array, level: Array, elsewhere: Array) -> Array:
    """For each of these rows, the chance that another of its group has the same response.

    It is the model's mass on the values nearer to that response than to any other in the data, which allows for
    rounding; or, if more, what the response's frequency in other groups implies, which allows for favourite values.
    """
    latent, fitted = fit.posterior.model, fitted_rows(fit)
    family, response = latent.family, latent.response.take(rows)
    arguments = fitted.predictor[:, rows], family_theta(fit.posterior), response
    if family.discrete:
        below, through = family.cdf(response.values, *arguments)
        return np.clip(np.maximum(through - below, elsewhere), 1e-12, 1 - 1e-12)
    edges = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, levels[-1:]])
    below, through = (family.cdf(edges[level[rows] + side], *arguments)[1] for side in (0, 1))
    concentration = np.sqrt(np.maximum(latent.response.values.var() / fitted.variance[rows], 1))
    return np.clip(np.maximum(through - below, elsewhere * concentration), 1e-12, 1 - 1e-12)
