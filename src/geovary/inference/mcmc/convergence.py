"""Whether the chains can be trusted."""

import numpy as np

from geovary.arrays import Array
from geovary.inference.model import LatentModel
from geovary.inference.posterior import Diagnostics
from geovary.inference.problems import Problem, ProblemKind
from geovary.translation import tr

MOST_R_HAT, LEAST_ESS = 1.01, 400
_MOST_DIVERGENT = 0.01

# Of the fixed effects and of the fields' entries, how many of the slowest get the full, costly diagnostics.
_SUSPECTS = 6


def slowness(draws: Array) -> Array:
    """About how many draws are worth one independent draw, for each of q quantities (q, chains, draws).

    It compares the variance of batch means with that of the draws; chains that disagree raise it too.
    """
    count, chains, n = draws.shape
    if n < 2:
        return np.ones(count)
    length = max(1, min(int(np.sqrt(n * chains)), n // 2))
    batches = draws[:, :, : n - n % length].reshape(count, chains * (n // length), length)
    between, whole = batches.mean(axis=2).var(axis=1, ddof=1), batches.var(axis=(1, 2))
    return np.where(whole > 0, length * between / np.maximum(whole, 1e-300), length)


def diagnose(model: LatentModel, latent: Array, thetas: Array, rates: Array) -> Diagnostics:
    """latent: (size, chains, draws). thetas: (d, chains, draws). rates: (chains * draws, 3)."""
    from arviz_stats.base import array_stats

    slow = np.concatenate([slowness(latent[i : i + 256]) for i in range(0, len(latent), 256)])
    fixed, rest = np.argsort(-slow[: model.n_fixed]), model.n_fixed + np.argsort(-slow[model.n_fixed :])
    suspects = np.concatenate([fixed[:_SUSPECTS], rest[:_SUSPECTS]])
    draws = np.concatenate([thetas[model.free], latent[suspects]])
    names = [
        tr("the {parameter} of {term}", parameter=model.hypers[i].parameter, term=model.hypers[i].term)
        for i in model.free
    ]
    names += [_name(model, i) for i in suspects]

    # R-hat needs two chains, so a single one is compared with itself, half against half.
    halves = draws if draws.shape[1] > 1 else draws[:, 0, draws.shape[2] % 2 :].reshape(len(draws), 2, -1)
    stuck = (halves == halves[..., :1]).all(axis=(1, 2)) | (halves.shape[2] < 4)
    r_hat, bulk, tail = np.full(len(draws), np.inf), np.ones(len(draws)), np.ones(len(draws))
    if not stuck.all():
        r_hat[~stuck] = np.nan_to_num(array_stats.rhat(halves[~stuck]), nan=np.inf, posinf=np.inf)
        bulk[~stuck] = np.nan_to_num(array_stats.ess(draws[~stuck], method="bulk"), nan=1.0)
        tail[~stuck] = np.nan_to_num(
            array_stats.ess(draws[~stuck], method="tail", prob=(0.05, 0.95)), nan=1.0
        )
    least = np.minimum(bulk, tail)
    acceptance, latent_acceptance, divergent = rates.mean(axis=0)

    problems, n = {}, draws.shape[2]
    enough = int(-(-n * max(2.0, 2 * LEAST_ESS / least.min()) // 500) * 500)
    advice = tr("Run it again with draws={least}.", least=min(enough, max(10 * n, 1000)))
    if r_hat.max() > MOST_R_HAT:
        problems[ProblemKind.R_HAT] = tr(
            "The chains disagree about {names} (R-hat {most:.3f}, where at most {most_r_hat} is "
            "wanted), so do not trust this run. {advice} If they still disagree, simplify the model "
            "or tighten its priors.",
            names=names[r_hat.argmax()],
            most=r_hat.max(),
            most_r_hat=MOST_R_HAT,
            advice=advice,
        )
    if least.min() < LEAST_ESS:
        problems[ProblemKind.FEW_DRAWS] = tr(
            "The draws of {names} are worth only {least:.0f} independent ones (the effective sample "
            "size; at least {least_ess} are wanted), so do not trust the intervals. {advice}",
            names=names[least.argmin()],
            least=least.min(),
            least_ess=LEAST_ESS,
            advice=advice,
        )
    if divergent > _MOST_DIVERGENT:
        problems[ProblemKind.DIVERGENT] = tr(
            "{divergent:.0%} of the sampler's paths broke down, so it may have missed part of the "
            "posterior; do not trust the tails. Look for groups whose responses are all zero or all "
            "alike, or tighten the priors.",
            divergent=divergent,
        )
    figures = {
        "r_hat": r_hat.max(),
        "ess": bulk.min(),
        "ess_tail": tail.min(),
        "acceptance": acceptance,
        "latent_acceptance": latent_acceptance,
        "divergent": divergent,
    }
    found = tuple(Problem(kind, text) for kind, text in problems.items())
    return Diagnostics(found, (), {name: float(value) for name, value in figures.items()})


def _name(model: LatentModel, entry: int) -> str:
    for field, place in zip(model.fields, model.slices, strict=True):
        if place.start <= entry < place.stop:
            return tr("the values of {term}", term=field.hypers[0].term if field.hypers else tr("a field"))
    return tr("a fixed effect")
