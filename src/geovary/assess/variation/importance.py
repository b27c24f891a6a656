"""How much each covariate matters: its share of the variance, and BSTVC's index beside it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.observed.pearson_residuals import fitted_rows
from geovary.assess.variation.variance_components import TermKey, contribution_of, default_draws, spread
from geovary.errors import GeovaryError
from geovary.fields.shared import SharedField
from geovary.inference.optimise.objective import REACH
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.summary_columns import sample_columns

# The order of a covariate's rows. Kinds of term from outside the package follow these.
_ORDER = ("total", "global", "space", "time", "spacetime", "smooth", "group")
_NOISE_ROWS = 256
_INDEX_DRAWS = 4000


def importance(
    fit: FittedModel,
    level: float = 0.95,
    groups: Mapping[str, Sequence[str] | str] | None = None,
    draws: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Each covariate's share of the variance on the link scale, in total and by part, largest first.

    The predictor has var(predictor) / (var(predictor) + noise) of the whole, offsets apart. Its pieces divide
    that in proportion to their own variances, so no share is negative and the totals sum to 1.
    `groups` maps a name to the covariates that are to be counted together under it.
    """
    tail = arguments.tail(level)
    draws = default_draws(fit) if draws is None else arguments.count("draws", draws, 20)
    variances = spread(fit, draws, arguments.count("seed", seed, 0))
    names = _renaming(groups or {}, (piece.name for piece in variances.contributions))
    hypers = _bounded(fit, fit.posterior.hyper_draws(_INDEX_DRAWS, arguments.generator(seed)))
    parts, rows = fit.design.family.parts, []
    for p, explained in enumerate(variances.predictors):
        own = {piece: value for piece, value in variances.contributions.items() if piece.predictor == p}
        if p and not own:  # a further predictor that is constant has no variance to share
            continue
        residual = 1 / (1 + explained / _noise_variance(fit, p, _bounded(fit, variances.thetas)))
        whole = np.maximum(sum(own.values()), 1e-300)
        shares = {piece: (1 - residual) * value / whole for piece, value in own.items()}
        shares[TermKey(p, "Residual", "residual")] = residual
        index = _summed(_stvpi(fit, p, hypers), names)
        for (name, kind), share in _ranked(_summed(shares, names)):
            row = {"predictor": parts[p]} if len(parts) > 1 else {}
            summary = {column: value[0] for column, value in sample_columns(share[:, None], tail).items()}
            rows.append(
                {
                    **row,
                    "covariate": name,
                    "part": kind,
                    **summary,
                    **_index_columns(index.get((name, kind)), tail),
                }
            )
    return pd.DataFrame(rows)


def _noise_variance(fit: FittedModel, part: int, thetas: Array) -> Array:
    """The variance of the family's noise on one predictor's scale, averaged over rows, for each draw of theta."""
    family, response, fitted = fit.design.family, fit.posterior.model.response, fitted_rows(fit)
    rows = np.argsort(fitted.variance if response.inputs else fitted.predictor[part])
    ends = np.cumsum(response.counts[rows])
    count = min(max(round(ends[-1]), len(rows)), _NOISE_ROWS)
    rows = rows[np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count, side="right")]
    variance = family.noise_variance(part, response, fitted.predictor, thetas, rows)
    if family.heavy_tailed and family.links[part] == "identity":
        # The family's variance can be infinite, and that of the residuals cannot.
        return np.minimum(variance, 2 * response.average(fitted.residual**2 * fitted.variance))
    return variance


def _bounded(fit: FittedModel, thetas: Array) -> Array:
    """The draws of theta, clipped near its estimate: one that the likelihood hardly determines could overflow."""
    return np.clip(thetas, fit.posterior.theta - REACH, fit.posterior.theta + REACH)


def _renaming(groups: Mapping[str, Sequence[str] | str], covariates: Iterable[str]) -> dict[str, str]:
    """Checks the user's groups, and maps each covariate in one to the group's name."""
    covariates = list(dict.fromkeys(covariates))
    if not isinstance(groups, Mapping):
        raise GeovaryError(
            f'groups={groups!r} is not a dict. Write groups={{"economy": ["income", "jobs"]}}.'
        )
    names: dict[str, str] = {}
    for group, members in groups.items():
        for member in [members] if isinstance(members, str) else members:
            if member not in covariates:
                raise GeovaryError(
                    f"Group {group!r} lists {member!r}, which is not in the model. "
                    f"{arguments.suggestion(member, covariates)}"
                )
            if names.setdefault(member, group) != group:
                raise GeovaryError(
                    f"{member!r} is in both {names[member]!r} and {group!r}. Keep it in one group."
                )
    for group in groups:
        if group == "Residual" or (group in covariates and group not in names):
            raise GeovaryError(f"Group {group!r} has the name of another row of the table. Rename the group.")
    return names


def _summed(pieces: dict[TermKey, Array], names: dict[str, str]) -> dict[tuple[str, str], Array]:
    sums: dict[tuple[str, str], Any] = {}
    for piece, value in pieces.items():
        name = names.get(piece.name, piece.name)
        for kind in ("total",) if piece.kind == "residual" else ("total", piece.kind):
            sums[name, kind] = sums.get((name, kind), 0) + value
    return sums


def _ranked(shares: dict[tuple[str, str], Array]) -> list[tuple[tuple[str, str], Array]]:
    def rank(key: tuple[str, str]) -> tuple[bool, float, str, int]:
        position = (*_ORDER, key[1]).index(key[1])
        return key[0] == "Residual", -shares[key[0], "total"].mean(), key[0], position

    return [(key, shares[key]) for key in sorted(shares, key=rank)]


def _stvpi(fit: FittedModel, predictor: int, thetas: Array) -> dict[TermKey, Array]:
    """Each term's sd over the sum of all the sds, that of the noise included where the family has one."""
    latent = fit.posterior.model
    sds = {h: h.scale.natural(thetas[:, j]) for j, h in enumerate(latent.hypers) if h.parameter == "sd"}
    pieces: dict[TermKey, Any] = {}
    for effect in fit.design.effects:
        if effect.part == predictor and not effect.smooth:
            piece = contribution_of(fit.design, effect)
            sd = np.sqrt(sum(sds[h] ** 2 for h in effect.hypers if h in sds))
            if isinstance(field := latent.fields[effect.field], SharedField) and field.loading is not None:
                own, first = field.scales[effect.first // effect.size]
                loading = field.loading.scale.natural(thetas[:, latent.hypers.index(field.loading)])
                sd = sd * np.abs(loading) * own / first
            pieces[piece] = pieces.get(piece, 0) + sd
    if pieces and predictor == latent.family.main_part:
        pieces.update(
            {TermKey(predictor, "Residual", "residual"): sds[h] for h in latent.family_hypers if h in sds}
        )
        family = latent.family
        if {p.name for p in family.unwrapped.parameters} - {p.name for p in family.parameters} == {"sd"}:
            # The sd differs by row, so its root mean square stands in.
            noise = _noise_variance(fit, predictor, _bounded(fit, thetas[:200]))
            pieces[TermKey(predictor, "Residual", "residual")] = np.sqrt(np.resize(noise, len(thetas)))
    whole = sum(pieces.values())
    return {piece: sd / whole for piece, sd in pieces.items()}


def _index_columns(draws: Array | None, tail: float) -> dict[str, float]:
    values = [np.nan] * 3 if draws is None else np.quantile(draws, [0.5, tail, 1 - tail])
    return dict(zip(("stvpi", "stvpi_lower", "stvpi_upper"), values, strict=True))
