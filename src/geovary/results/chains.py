"""The chains of a sampled fit, under the names that the tables use."""

from typing import TYPE_CHECKING, Any

from geovary.results.parameters import fixed_labels, hyper_labels, natural_hypers

if TYPE_CHECKING:
    from geovary.results.fit import Fit


def to_arviz(fit: "Fit") -> Any:
    """The variables are `fixed`, `hyper`, and each field at its own levels."""
    design = fit.design
    posterior: Any = fit.posterior
    hypers = natural_hypers(design, posterior.thetas[:, design.latent.free])
    variables = {
        "fixed": ((design.fixed_matrix @ posterior.latent).T, "term", fixed_labels(design)),
        "hyper": (hypers, "parameter", hyper_labels(design)),
    }
    for effect in design.effects:
        grid = design.effect_grid(effect)
        levels = [", ".join(map(str, row)) for row in grid.itertuples(index=False)]
        # To xarray a slash is a path.
        name = design.family.labelled(effect.part, effect.term).replace("/", "÷")
        variables[name] = (design.effect_matrix(effect, grid) @ posterior.latent).T, f"{name} level", levels
    return posterior.to_arviz({name: value for name, value in variables.items() if value[2]})
