"""A randomisation test: how often a placebo covariate would seem to vary as much as the real one does.

The residuals of the fit with the slope shared are kept, with whatever drift, repeats or uneven noise they hold. Only
the covariate is drawn again, so the test assumes nothing about the noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from geovary.arrays import Array
from geovary.assess.observed.model_columns import column_of
from geovary.assess.variation.placebo_covariates import basis_of, observations, separate_observations
from geovary.assess.variation.score_residuals import (
    WildBootstrap,
    clipped,
    gradient_variances,
    gradients,
    held_at_zero,
    without_curve,
)
from geovary.design.assembly.effects import Effect
from geovary.inference.laplace.marginal_likelihood import Point
from geovary.inference.laplace.prior_precision import Pieces
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse import Analysis
from geovary.sparse.patterns import ones_at

# One statistic is the best for faint variation, which only the broadest patterns show, and one for strong variation
# in fine detail. Each has the slopes' variance, over that of the global slope's estimate, and a cost to its p-value.
_TUNINGS = {30.0: 1.0, 1000.0: 2.0}
_LEAST_SKEWNESS = 0.4
_LEAST_MISMATCH = 0.5


@dataclass(frozen=True)
class Calibration:
    """The p-values of the randomisation test of one slope.

    Attributes:
        p_value: the chance that a placebo seems to vary as much, after allowing for a curved effect.
        if_straight: the same chance, if the covariate's effect is known not to be curved.
    """

    p_value: float
    if_straight: float


def calibrate(
    fit: FittedModel, full: Point, null: Point, effects: list[Effect], trends: Array
) -> Calibration:
    """Tests the fields of one slope against placebos.

    `full` is the fit with those fields, and `null` the fit with their sds at zero. `trends` has a row over the
    latent vector for each direction that the fields keep even then, such as the straight line of an rw2.
    """
    part, covariate = effects[0].part, column_of(fit.design, effects[0])
    if np.ptp(covariate) == 0:
        return Calibration(1.0, 1.0)
    covariate = covariate - fit.posterior.model.response.average(covariate)
    straight = clipped(null, part) + held_at_zero(null, trends)
    residuals = without_curve(null, straight, part, covariate)[part, :, None]
    statistics, rng = _ScoreStatistics(fit, null, effects), np.random.default_rng(0)
    count, drawn, own, usual = int(np.clip(5_000_000 // (observations(fit).max() + 1), 100, 1000)), [], [], []
    bootstrap = WildBootstrap(full, null, part, observations(fit), separate_observations(fit))
    for placebos in basis_of(fit).placebos(covariate, count, rng):
        drawn.append(statistics(residuals * placebos))
        simulated = bootstrap.draw(-(-placebos.shape[1] // 3), rng)
        own.append(statistics(simulated * covariate[:, None]))
        usual.append(statistics(simulated * placebos[:, : simulated.shape[1]]))
    # No placebo is exactly as smooth as the covariate, or extreme in the same noisy rows. This measures the gap.
    # Only blocks on a map make placebos rougher than it; and the bootstrap's residuals lack any `trends`.
    least = _LEAST_MISMATCH if effects[0].over_space and not len(trends) else 1.0
    mismatch = np.fmax(np.hstack(own).mean(axis=1) / np.hstack(usual).mean(axis=1), least)
    real = statistics(np.column_stack([residuals, straight[part]]) * covariate[:, None]) / mismatch[:, None]
    # With few periods the statistic has a long tail, which the placebos understate by about half.
    costs = np.array(list(_TUNINGS.values())) * (1 if effects[0].over_space else 2)
    tuned = list(zip(costs.tolist(), np.hstack(drawn), real, strict=True))
    return Calibration(*(min(cost * _tail(ours[k], others) for cost, others, ours in tuned) for k in (0, 1)))


def excess_noise(fit: FittedModel, full: Point, part: int) -> float:
    """The ratio of the observations' variance about the fit to the family's variance, or 1 if that is more."""
    totals = np.bincount(observations(fit), gradients(full)[part] / np.sqrt(separate_observations(fit)))
    return max(float(totals @ totals / gradient_variances(full, part).sum()), 1.0)


class _ScoreStatistics:
    """Score statistics for the variance of some fields: s' (Q + c A'WA)^-1 s, one for each tuning c."""

    def __init__(self, fit: FittedModel, null: Point, effects: Sequence[Effect]) -> None:
        design, latent = fit.design, fit.posterior.model
        table, chosen = design.table[design.observed], sorted({effect.field for effect in effects})
        whole = sum(design.effect_matrix(effect, table) / effect.sd_factor for effect in effects)
        levels = sparse.hstack([sparse.csr_array(whole)[:, latent.slices[k]] for k in chosen], format="csr")
        weights = gradient_variances(null, effects[0].part)
        weights /= weights.sum()
        self._sums, self._shares = sparse.csr_array(levels.T), levels.T @ weights

        fields, indices = [latent.fields[k] for k in chosen], [latent.hyper_indices[k] for k in chosen]
        pieces, theta = Pieces(np.zeros(0), fields, indices), latent.initial_theta()
        theta = np.where(null.system.is_sd[: len(theta)], theta, null.theta[: len(theta)])
        pattern = ones_at(pieces.rows, pieces.columns, pieces.size)
        analysis = Analysis(pattern + abs(levels).T @ abs(levels), pieces.constraints, uses=10)
        prior = pieces.on_pattern(analysis) @ pieces.at(theta).weights
        data = analysis.scatter(sparse.csr_array(levels.T @ (levels * weights[:, None])))
        data *= _unit_precision(analysis, prior, data, pieces.size - analysis.n_constraints - pieces.rank)
        self._factors = [analysis.factor(prior + tuning * data) for tuning in _TUNINGS]

    def __call__(self, products: Array) -> Array:
        """The statistics, (tunings, k), of k columns of residuals times covariates, less the global slope's part."""
        scores = self._sums @ products - np.outer(self._shares, products.sum(axis=0))
        return np.array([np.einsum("jk,jk->k", scores, factor.solve(scores)) for factor in self._factors])


def _unit_precision(analysis: Analysis, prior: Array, data: Array, flat: int) -> float:
    """The inverse of the prior's mean variance over the rows.

    As the data's weight goes to zero, the effective degrees of freedom approach that weight times the variance.
    """
    weak = prior[analysis.diagonal].mean() / data[analysis.diagonal].sum()
    for _ in range(8):
        weak /= 30
        freedom = (
            weak * analysis.factor(prior + weak * data).inverse() @ (analysis.multiplicity * data) - flat
        )
        if freedom < 0.3:
            break
    return float(weak / max(freedom, 1e-6))


def _tail(statistic: float, drawn: Array) -> float:
    """The chance of a larger statistic, from the shifted gamma distribution with the draws' first three moments."""
    if not (sd := drawn.std()) > 1e-9 * drawn.mean():
        return 1.0
    freedom = 8 / max(np.mean(((drawn - drawn.mean()) / sd) ** 3), _LEAST_SKEWNESS) ** 2
    return float(chdtrc(freedom, max(freedom + (statistic - drawn.mean()) / sd * np.sqrt(2 * freedom), 0)))
