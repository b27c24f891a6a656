"""Rows that lie further from what the other rows predict than the family allows."""

import numpy as np
from scipy.special import gammainc, ndtr, ndtri

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.checks.dispersion import dispersion, has_fixed_dispersion
from geovary.assess.observed.case_deletion import left_out, row_terms
from geovary.assess.observed.pearson_residuals import family_theta, fitted_rows, named_rows
from geovary.inference.numerics import small_matrices
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr, tr_plural

_NAME = "outliers"
# A row is far if fewer than this share of rows should lie as far, on either side.
_FAR = 0.001
_FAR_RATIO_THAT_MATTERS = 4.0
# About that of Student's t with 7 degrees of freedom.
_KURTOSIS_THAT_MATTERS = 3.7
# The outliers' share of the squared residuals: where it matters to local estimates, and where to all.
_SHARE_THAT_MATTERS, _SHARE_THAT_SWAYS_ALL = 0.01, 0.05
_NODES = np.linspace(-8, 8, 49)


@cached
def deviates(fit: FittedModel) -> Array:
    """Each response as a standard normal deviate, under the distribution that the other rows predict for it.

    Where the response has a mass, as a count has, it is the deviate nearest to zero, so tails are never overstated.
    """
    latent, rows, row = fit.posterior.model, fitted_rows(fit), row_terms(fit)
    if latent.family.quadratic and len(row.score) == 1:
        # A row's weight adds to its pull, and does not narrow its own distribution.
        rest = 1 - row.leverage
        residual = row.score[0] / np.sqrt(
            row.weight[0, 0] * rest * (latent.response.counts * rest + row.leverage)
        )
        # Maximum likelihood understates the noise when there are many fixed effects.
        estimated = any(hyper.fixed is None for hyper in latent.family_hypers)
        return residual / (max(1.0, np.sqrt(np.mean(residual**2))) if estimated else 1.0)
    every = np.arange(len(row.leverage))
    found = _deviate(*_tails(fit, every, rows.predictor)) / np.sqrt(1 - row.leverage)
    # That is close in the centre. In the tails, average over the doubt about the predictor.
    mean, variance = left_out(fit)
    part = latent.family.main_part
    weights = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
    far = np.flatnonzero(abs(found) > 2.5)
    for some in np.array_split(far, 1 + len(far) // 4096) if len(far) else ():
        eta = np.repeat(mean[:, None, some], len(_NODES), axis=1)
        eta[part] += _NODES[:, None] * np.sqrt(variance[part, some])
        lower, upper = _tails(fit, some, np.clip(eta, *_bounds(fit, rows.predictor[:, None, some])))
        found[some] = _deviate(weights @ lower, weights @ upper)
    return found


def _bounds(fit: FittedModel, centre: Array) -> tuple[Array, Array]:
    """Limits on the left-out predictors. That of a row which no other informs could overflow its inverse link."""
    reach = np.array([np.inf if link == "identity" else 12.0 for link in fit.design.family.links])[
        :, None, None
    ]
    return centre - reach, centre + reach


def _tails(fit: FittedModel, rows: Array, eta: Array) -> tuple[Array, Array]:
    """P(Y <= y) and P(Y >= y) for these rows' responses y, given their predictors eta."""
    response = fit.posterior.model.response.take(rows)
    below, through = fit.design.family.cdf_at(response, eta, family_theta(fit.posterior))
    return through, 1 - below


def _deviate(lower: Array, upper: Array) -> Array:
    size = -ndtri(np.clip(np.minimum(lower, upper), 1e-16, 0.5))
    return np.where(upper < lower, size, -size)


def tail_chances(fit: FittedModel) -> Array:
    """For each row, the chance of a response as far out on either side."""
    return 2 * ndtr(-abs(deviates(fit)))


def cook_distances(fit: FittedModel) -> Array:
    """The furthest that leaving each row out moves any linear quantity, in its posterior sds."""
    score = row_terms(fit).left_score
    return np.sqrt(
        np.maximum((score * small_matrices.times(fitted_rows(fit).covariance, score)).sum(axis=0), 0)
    )


def outliers(fit: FittedModel) -> CheckRow:
    """Fails if the residuals have heavy tails, or if far rows move the estimates."""
    found, chances = deviates(fit), tail_chances(fit)
    size, far = len(found), np.flatnonzero(chances < _FAR)
    # Deviates stop at about 8, where a distribution function runs out of digits.
    distance = np.maximum(abs(found), np.where(abs(found) > 8, abs(fitted_rows(fit).residual), 0))
    far = far[np.argsort(-distance[far], kind="stable")]
    extreme, value = far[chances[far] < CHANCE / size], float(distance.max())
    many = len(far) > _FAR_RATIO_THAT_MATTERS * _FAR * size and gammainc(len(far), _FAR * size) < CHANCE
    heavy = many or _is_peaked(fit)
    if not (heavy or len(extreme)):
        return CheckRow(
            _NAME, "pass", tr("No row lies further from the fit than chance explains."), "", value
        )

    if len(extreme):
        finding = tr_plural(
            "There is an outlier in {rows}, as unlikely as {size:.1f} standard deviations.",
            "There are outliers in {rows}, the first as unlikely as {size:.1f} standard deviations.",
            len(extreme),
            rows=named_rows(fit, extreme),
            size=value,
        )
    else:
        finding = tr(
            "The furthest out are {rows}.", rows=named_rows(fit, np.argsort(-distance)[: max(len(far), 3)])
        )
    if heavy:
        finding = sentences(_heavy_tails(fit.design.family.name, len(far), _FAR * size), finding)
    share = float(np.sum(distance[extreme] ** 2) / np.sum(distance**2))
    # A heavy-tailed family gives a far row almost no weight, so there it cannot inflate the noise.
    share *= not fit.design.family.heavy_tailed
    if not (heavy or share > _SHARE_THAT_MATTERS or (cook_distances(fit)[extreme] > 1).any()):
        return CheckRow(
            _NAME, "note", sentences(finding, tr("The estimates hardly depend on that.")), _LOOK, value
        )
    finding = sentences(
        finding,
        tr("Such rows pull the local estimates towards themselves, and can be mapped as varying slopes."),
    )
    reason = tr("the data hold outliers") if len(extreme) else tr("the residuals have heavy tails")
    caveat = Caveat(reason, "estimates" if share > _SHARE_THAT_SWAYS_ALL else "local")
    return CheckRow(_NAME, "fail", finding, sentences(_LOOK, _remedy(fit, heavy)), value, (caveat,))


def _heavy_tails(family: str, far: int, expected: float) -> str:
    if far <= 1 + expected:
        return tr("The residuals have heavier tails than {family} allows.", family=family)
    return tr(
        "The residuals have heavier tails than {family} allows: {far:,} rows lie where it expects "
        "{expected:,.3g}.",
        family=family,
        far=far,
        expected=expected,
    )


def _is_peaked(fit: FittedModel) -> bool:
    """Whether the residuals' kurtosis, estimated by Geary's ratio of the sd to the mean absolute deviation, is high.

    It finds tails so heavy, or outliers so many, that they inflate the noise and no row stands out.
    """
    family, response = fit.design.family, fit.posterior.model.response
    has_masses = family.discrete or (family.support.mass_at_zero and (response.values == 0).any())
    if has_masses or family.heavy_tailed or response.censored.any():
        return False
    found = deviates(fit)
    if not found.any():
        return False
    kurtosis = 13.29 * np.log(np.sqrt(np.mean(found**2)) / np.mean(abs(found)))
    error = 3.54 / np.sqrt((1 - row_terms(fit).leverage).sum() + 2)
    # Its upper tail is a little longer than the normal one.
    return bool(kurtosis > _KURTOSIS_THAT_MATTERS and ndtr((3 - kurtosis) / error) < CHANCE / 10)


_LOOK = tr("Look those rows up, and correct any error or make its response missing.")


def _remedy(fit: FittedModel, heavy: bool) -> str:
    family, residual = fit.design.family, fitted_rows(fit).residual
    skewed = bool(heavy and np.mean(residual**3) > np.mean(residual**2) ** 1.5)
    if (
        advice := family.outlier_advice(fit.design.response, fit.posterior.model.response, skewed)
    ) is not None:
        return advice
    if has_fixed_dispersion(fit) and (heavy or dispersion(fit).excessive):
        return family.overdispersion_advice
    return tr("If they are right, look for a covariate that sets them apart.")
