"""The penalised-complexity prior on the share of a BYM2 field's variance that is structured.

The distance from independent effects is d(phi) = sqrt(2 KL), where, over the positive eigenvalues g of the
structured part's covariance,

    2 KL = sum of phi (g - 1) - log(1 + phi (g - 1)).

The prior is exponential in d, cut off at d(1). The zero eigenvalue is the overall level, which belongs to the
intercept; counting it would put a tenth of the prior at shares that cannot be told from 1. On a map in pieces
the levels are measured from the largest's, so the prior is the same whichever level the intercept stands for.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, exprel

from geovary.arrays import Array
from geovary.errors import GeovaryError
from geovary.fields.spatial.graph import Graph
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, beta_density, make_hyper, pc
from geovary.parameters.scales import Logit

DEFAULT = pc(0.5, 2 / 3)
_NODES = 9


def squared_distances(graph: Graph, piece_levels: bool, logits: Array) -> Array:
    """d^2 at each logit of the share, then at a share of 1: one sparse factor for each logit."""
    spread, joined = graph.spread, graph.sizes > 1
    factor = spread.typical[graph.piece]
    rank = graph.size - len(graph.sizes)
    excess = (spread.variances / factor).sum() - rank
    # With s = phi / (1 - phi), the product of (1 + s g) is a ratio of determinants of the Laplacian.
    shifted = [graph.shifted_laplacian(math.exp(t) * ~graph.island / factor).log_determinant for t in logits]
    zeros = joined.sum() * logits - np.log(spread.typical).sum()
    logs = np.array(shifted) - zeros - spread.log_determinant - rank * np.logaddexp(0, logits)
    at_one = -spread.log_determinant - (graph.sizes - 1) @ np.log(spread.typical)
    shares = np.append(expit(logits), 1.0)
    levels = np.outer(shares, graph.sizes[graph.levelled_pieces()] - 1 if piece_levels else [])
    return shares * excess - np.append(logs, at_one) + (levels - np.log1p(levels)).sum(axis=1)


@dataclass(frozen=True)
class MixingDensity:
    """logit(d / d(1)) = t + p(tanh((t - middle) / width)), for t the logit of the share and a polynomial p.

    The two logits differ by a constant in each tail, so a few exact values settle the whole curve.
    rate: of the exponential in d / d(1).
    """

    coefficients: tuple[float, ...] = (0.0,)
    middle: float = 0.0
    width: float = 1.0
    rate: float = 0.0

    def stretched(self, t: float) -> tuple[float, float, float]:
        """logit(d / d(1)) and its first two derivatives."""
        u = math.tanh((t - self.middle) / self.width)
        p = first = second = 0.0
        for coefficient in self.coefficients:
            p, first, second = p * u + coefficient, first * u + p, second * u + 2 * first
        pace = (1 - u * u) / self.width
        return t + p, 1 + first * pace, pace * (second * pace - 2 * first * u / self.width)

    def __call__(self, t: float) -> tuple[float, float]:
        z, slope, bend = self.stretched(t)
        log_spread, tilt = beta_density(1.0, 1.0, z)
        distance = (1 - tilt) / 2
        density = log_spread + math.log(slope) - self.rate * distance - math.log(exprel(-self.rate))
        return density, slope * (tilt - self.rate * math.exp(log_spread)) + bend / slope


def _curve(graph: Graph, piece_levels: bool) -> MixingDensity:
    if graph.island.all():  # both parts are the same field, and the share itself serves as the distance
        return MixingDensity()
    # The curve bends between the reciprocals of the largest and the smallest eigenvalue.
    low, high = -math.log(graph.sizes.max()) - 1, 4.0
    middle, width = (low + high) / 2, (high - low) / 4
    nodes = np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)
    logits = middle + width * np.arctanh(nodes)
    distances = np.sqrt(squared_distances(graph, piece_levels, logits))
    gaps = np.log(distances[:-1] / (distances[-1] - distances[:-1])) - logits
    return MixingDensity(tuple(np.linalg.solve(np.vander(nodes), gaps).tolist()), middle, width)


def _rate(distance: float, probability: float) -> float:
    """The rate of the exponential on (0, 1) that puts this probability below this distance, by bisection."""
    low, high = math.asinh(-600.0), math.asinh(1e12)
    for _ in range(50):
        rate = math.sinh(middle := (low + high) / 2)
        below = math.expm1(-rate * distance) / math.expm1(-rate) if rate else distance
        low, high = (middle, high) if below < probability else (low, middle)
    return rate


def mixing_hyper(
    term: str, graph: Graph, prior: Prior | None = None, fixed: float | None = None, piece_levels: bool = True
) -> Hyper:
    """A BYM2 field's structured share. With pc(limit, probability), P(mixing < limit) = probability."""
    spec = DEFAULT if prior is None else prior
    if fixed is not None or not isinstance(spec, pc):
        return make_hyper(
            term, "mixing", Logit(), 0.5, partial(beta_density, 1.0, 1.0), None if fixed else prior, fixed
        )
    if spec.limit >= 1:
        raise GeovaryError(
            f"The prior {spec!r} on the mixing of {term} needs a limit below 1, as the mixing is a share. "
            "For example, pc(0.5, 0.67) says that it is below a half with probability 0.67."
        )
    curve = _curve(graph, piece_levels)
    distance = float(expit(curve.stretched(Logit().internal(spec.limit))[0]))
    density = replace(curve, rate=_rate(distance, spec.probability))
    return Hyper(term, "mixing", Logit(), 0.5, density, penalty=prior is not None)
