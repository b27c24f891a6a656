"""Refining an automatic mesh until the results settle."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import eye_array

from geovary import limits
from geovary.design import Design
from geovary.inference.methods import infer
from geovary.inference.posterior import Posterior
from geovary.inference.settings import Settings
from geovary.results.fit import Fit

if TYPE_CHECKING:
    from geovary.results.model import Model

# The results have settled when a finer mesh moves them by less than this many standard deviations.
SETTLED = 0.2
STEP = 0.7
# A model with many fields, or one per period, reaches this many unknowns before it reaches the vertex budget.
LATENT_BUDGET = 15_000
COMPARED_ROWS = 2_000


def applies(design: Design) -> bool:
    on_mesh = any(effect.kind in ("space", "spacetime") for effect in design.effects)
    return on_mesh and bool(getattr(design.space, "automatic", False))


def fit_until_settled(model: "Model", method: str, settings: Settings) -> Fit:
    """Each trial starts from the one before. Only the last mesh pays for integration or sampling."""
    trial_method = "bayes" if method == "mcmc" else method
    trial_settings = replace(settings, integrate=False) if trial_method == "bayes" else settings
    copies = sum(e.size for e in model.design.effects if e.kind in ("space", "spacetime")) / model.space.size
    budget = min(limits.AUTOMATIC_VERTICES, int(LATENT_BUDGET / max(copies, 1)))

    mesh = copy(model.space)
    mesh.automatic = False
    model = model.replace(space=mesh)
    posterior = infer(model.design.latent, trial_method, trial_settings)
    sizes, shift, settled = [model.space.size], np.inf, False
    while not settled and (mesh := model.space.refined(STEP, budget=budget)) is not None:
        settings.progress(f"Refining the mesh to {mesh.size:,} vertices", len(sizes), None)
        # A step that the budget cut short moves the results less, and is judged as if it had been whole.
        share = np.clip((1 - mesh.edge / model.space.edge) / (1 - STEP), 0.5, 1)
        model, coarse = model.replace(space=mesh), posterior
        posterior = infer(model.design.latent, trial_method, replace(trial_settings, start=coarse.theta))
        sizes.append(mesh.size)
        shift = _shift(coarse, posterior)
        settled = shift <= SETTLED * (share if mesh.size > 0.9 * budget else 1)

    if (trial_method, trial_settings) != (method, settings):
        posterior = infer(model.design.latent, method, replace(settings, start=posterior.theta))
    return Fit(model, posterior, settings, notes=(_account(sizes, shift, settled, budget),))


def _shift(coarse: Posterior, fine: Posterior) -> float:
    """In sds, the largest of: the predictor's root mean square move, a fixed effect's, half a hyperparameter's."""
    model = fine.model
    rows = slice(None, None, -(-model.offset.shape[1] // COMPARED_ROWS))
    moves = [0.0]
    for before, after in zip(coarse.model.matrices, model.matrices, strict=True):
        sd = np.concatenate([chunk.sd for chunk in fine.moments([after[rows]])])
        change = after[rows] @ fine.estimate - before[rows] @ coarse.estimate
        moves.append(np.sqrt(np.sum(change**2) / max(np.sum(sd**2), 1e-300)))
    if k := model.n_fixed:
        sd = np.sqrt(np.diag(fine.covariance(eye_array(k, model.size, format="csr"))))
        moves.append(np.max(np.abs(fine.estimate[:k] - coarse.estimate[:k]) / sd))
    sd = fine.hyper_draws(400, np.random.default_rng(0)).std(axis=0)
    moves += list(np.abs(fine.theta - coarse.theta)[sd > 1e-9] / sd[sd > 1e-9] / 2)
    return float(np.max(moves))


def _account(sizes: list[int], shift: float, settled: bool, budget: int) -> str:
    path = " to ".join(f"{size:,}" for size in sizes)
    moved = f"the last step moved them by {shift:.2f} sd"
    if settled:
        return f"The mesh was refined from {path} vertices, and the results settled: {moved}."
    advice = "To go finer, give Mesh a cutoff."
    if len(sizes) == 1:
        return (
            f"The automatic mesh has {path} vertices, and this model's budget of {budget:,} or the spacing of "
            f"the data allows no finer one, so it is not known whether the results have settled. {advice}"
        )
    return (
        f"The mesh was refined from {path} vertices. This model's budget of {budget:,} or the spacing of the "
        f"data was reached before the results settled: {moved}. {advice}"
    )
