"""The chains of a sampled fit, under the names that the tables use."""

from typing import Any

import numpy as np

from geovary.inference import memory
from geovary.results.estimates.parameter_tables import fixed_labels, hyper_labels, natural_hypers
from geovary.results.model.fitted_model import FittedModel


def to_arviz(fit: FittedModel) -> Any:
    """The variables are `fixed`, `hyper`, and each field at its own levels. `log_likelihood` has each row's."""
    design = fit.design
    posterior: Any = fit.posterior
    hypers = natural_hypers(design, posterior.thetas[:, design.latent.free])
    # The fixed effects of a dispersion formula are entries of theta too.
    own = np.flatnonzero(~np.isin(design.latent.free, design.latent.tied_indices))
    variables = {
        "fixed": ((design.fixed_matrix @ posterior.latent).T, "term", fixed_labels(design)),
        "hyper": (hypers[:, own], "parameter", np.array(hyper_labels(design))[own].tolist()),
    }
    for effect in design.effects:
        grid = design.effect_grid(effect)
        levels = [", ".join(map(str, row)) for row in grid.itertuples(index=False)]
        # To xarray a slash is a path.
        name = design.family.labelled(effect.part, effect.term).replace("/", "÷")
        variables[name] = (design.effect_matrix(effect, grid) @ posterior.latent).T, f"{name} level", levels
    model, rows = posterior.model, design.table.index[design.observed]
    total, k = len(posterior.thetas), len(model.family_hypers)
    advice = "Fit with fewer draws= or chains=."
    memory.require(
        8 * total * len(rows), f"The log likelihood of {len(rows):,} rows in {total:,} draws", advice
    )
    densities = np.empty((total, len(rows)))
    for moments in posterior.moments(model.matrices, model.offset):
        likelihood = model.family.likelihood(model.response.take(moments.rows), moments.thetas.T[:k, :, None])
        densities[:, moments.rows] = likelihood.log_density(moments.means.swapaxes(0, 1))
    # Labels that repeat, or have several levels, cannot be an axis.
    labels = rows if rows.is_unique and rows.nlevels == 1 else design.kept[design.observed]
    response = design.response.replace("/", "÷")
    return posterior.to_arviz(
        {name: value for name, value in variables.items() if value[2]},
        {response: (densities, "row" if response != "row" else "observation", labels)},
    )
