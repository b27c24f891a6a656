"""The variance over the observed rows of each term of a predictor, in each posterior draw."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.assess.observed.model_columns import multiplier
from geovary.design import Design
from geovary.design.assembly.effects import Effect, FixedColumn
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel


class TermKey(NamedTuple):
    """Names one covariate's part of a linear predictor.

    Attributes:
        predictor: the position of that predictor.
        kind: "global", or what `kind_of` gives.
    """

    predictor: int
    name: str
    kind: str


@dataclass(frozen=True)
class ComponentVariances:
    """Variances over the observed rows, with one value for each posterior draw.

    Attributes:
        thetas: the hyperparameters of the draws.
        predictors: the variance of each linear predictor, without its offset.
        contributions: that of each covariate's part of a predictor.
        coefficients: that of each varying coefficient.
    """

    thetas: Array
    predictors: list[Array]
    contributions: dict[TermKey, Array]
    coefficients: dict[TermKey, Array]


def kind_of(design: Design, effect: Effect) -> str:
    """The axis along which an effect varies: "space", "time" or "spacetime". For any other effect, its own kind.

    A time curve for each region, or a map for each phase, counts as "spacetime".
    """
    if effect.smooth:
        return effect.kind
    if effect.per is not None and effect.per not in design.coefficient(effect.coefficient, effect.part).keys:
        return "spacetime"
    return "space" * effect.over_space + "time" * effect.over_time or effect.kind


def covariate_of(design: Design, term: Effect | FixedColumn) -> str:
    """The covariate to which a term's variance is credited. x, I(x^2) and the columns of poly(x, 2) are all x."""
    if len(term.variables) != 1 or term.coefficient == "Intercept":
        return term.coefficient
    terms: tuple[Effect | FixedColumn, ...] = (*design.fixed, *design.effects)
    several = any(
        other.variables == term.variables and other.coefficient != term.coefficient for other in terms
    )
    return term.variables[0] if several else term.coefficient


def contribution_of(design: Design, effect: Effect) -> TermKey:
    """The key under which an effect's variance is counted."""
    name = covariate_of(design, effect)
    if effect.is_baseline and not effect.varying:
        name = ", ".join(effect.over) if effect.smooth else effect.term
    return TermKey(effect.part, name, kind_of(design, effect))


def varying_coefficients(design: Design) -> dict[TermKey, list[Effect]]:
    """The effects that make up each varying coefficient, for each axis along which it varies."""
    found = defaultdict(list)
    for effect in design.effects:
        if effect.varying:
            found[TermKey(effect.part, effect.column, kind_of(design, effect))].append(effect)
    return dict(found)


def default_draws(fit: FittedModel) -> int:
    """The number of posterior draws. A large model gets fewer, as its shares are tightly determined."""
    return int(np.clip(4_000_000 // fit.posterior.model.size, 200, 1000))


@cached
def spread(fit: FittedModel, draws: int, seed: int) -> ComponentVariances:
    design, latent = fit.design, fit.posterior.model
    fields = _field_matrices(design)
    (contributions, levels), coefficients = _contributions(design, fields), _coefficients(design, fields)
    predictors = [
        sum(
            (m for piece, m in contributions.items() if piece.predictor == p),
            sparse.csr_array((len(latent.response.values), latent.size + levels.shape[0])),
        )
        for p in range(len(latent.matrices))
    ]
    matrices = [*predictors, *contributions.values(), *coefficients.values()]
    thetas, variances = _drawn_variances(fit, matrices, levels, draws, seed)
    rows = iter(variances)
    return ComponentVariances(
        thetas,
        [next(rows) for _ in predictors],
        {piece: next(rows) for piece in contributions},
        {piece: next(rows) for piece in coefficients},
    )


def coefficient_spread(fit: FittedModel, draws: int, seed: int) -> dict[TermKey, Array]:
    """The `coefficients` of `spread` alone."""
    matrices = _coefficients(fit.design, _field_matrices(fit.design))
    no_levels = sparse.csr_array((0, fit.posterior.model.size))
    variances = _drawn_variances(fit, list(matrices.values()), no_levels, draws, seed)[1]
    return dict(zip(matrices, variances, strict=True))


def _drawn_variances(
    fit: FittedModel, matrices: list[Sparse], levels: Sparse, draws: int, seed: int
) -> tuple[Array, Array]:
    """Draws of theta, and in each the variance over the rows of each matrix times x followed by `levels` @ x."""
    shares = _shares(fit.design)
    forms, variances, thetas = [_Variance(matrix, shares) for matrix in matrices], [], []
    for x, theta in fit.posterior.draws(draws, arguments.generator(seed)):
        values = np.empty((x.shape[1] + levels.shape[0], len(x)))
        values[: x.shape[1]] = x.T
        values[x.shape[1] :] = levels @ values[: x.shape[1]]
        variances.append([form(values) for form in forms])
        thetas.append(theta)
    return np.vstack(thetas), np.hstack(variances)


def _shares(design: Design) -> Array:
    """Each observed row's share of the total weight."""
    counts = design.latent.response.counts
    return counts / counts.sum()


def _field_matrices(design: Design) -> list[Sparse]:
    """The value of each effect's field in each observed row."""
    table = design.table[design.observed]
    return [design.effect_matrix(effect, table) for effect in design.effects]


def _coefficients(design: Design, fields: list[Sparse]) -> dict[TermKey, Sparse]:
    """The matrix of each varying coefficient."""
    found: dict[TermKey, Sparse] = {}
    for effect, field in zip(design.effects, fields, strict=True):
        if effect.varying:
            piece = contribution_of(design, effect)._replace(name=effect.column)
            found[piece] = found[piece] + field if piece in found else field
    return found


def _contributions(design: Design, fields: list[Sparse]) -> tuple[dict[TermKey, Sparse], Sparse]:
    """The matrices of the contributions, and `levels`.

    `levels` @ x is each field's average over the rows, and the contributions act on x followed by those averages. A
    slope's average counts towards the global slope, whether or not a constraint holds it at zero.
    """
    latent, table = design.latent, design.table[design.observed]
    n, size = len(table), latent.size
    width = size + len(design.effects)
    contributions: dict[TermKey, Sparse] = defaultdict(lambda: sparse.csr_array((n, width)))
    fixed = defaultdict(list)
    names = {name: covariate_of(design, c) for name, c in {c.coefficient: c for c in design.fixed}.items()}
    for j, column in enumerate(design.fixed):
        if column.name != "Intercept":
            fixed[TermKey(column.part, names[column.coefficient], "global")].append(j)
    for piece, columns in fixed.items():
        chosen = sparse.csr_array((np.ones(len(columns)), (columns, columns)), shape=(size, width))
        contributions[piece] = latent.matrices[piece.predictor] @ chosen
    levels = [sparse.csr_array((0, size))]
    for k, (effect, field) in enumerate(zip(design.effects, fields, strict=True)):
        piece, matrix = contribution_of(design, effect), design.contribution(effect, table)
        levels.append(sparse.csr_array(_shares(design)[None]) @ field)
        contributions[piece] += sparse.csr_array(
            (matrix.data, matrix.indices, matrix.indptr), shape=(n, width)
        )
        if not effect.is_baseline and not effect.smooth:
            level = sparse.csr_array(
                (multiplier(matrix, field), np.full(n, size + k), np.arange(n + 1)), shape=(n, width)
            )
            contributions[piece] -= level
            contributions[piece._replace(kind="global")] += level
    return dict(contributions), sparse.vstack(levels, format="csr")


class _Variance:
    """The variance over rows of matrix @ x, at a cost that does not grow with the rows."""

    def __init__(self, matrix: Sparse, shares: Array) -> None:
        self.used = np.flatnonzero(np.bincount(matrix.indices, minlength=1))
        matrix = matrix[:, self.used]
        self.gram = (matrix.T @ (sparse.diags_array(shares) @ matrix)).tocsr()
        self.mean = shares @ matrix

    def __call__(self, values: Array) -> Array:
        own = values[self.used]
        return np.maximum(np.einsum("jm,jm->m", own, self.gram @ own) - (self.mean @ own) ** 2, 0)
