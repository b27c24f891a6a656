"""From a built model to a fitted one."""

from dataclasses import replace

from geovary.errors import GeovaryError
from geovary.inference.methods import infer
from geovary.inference.settings import Settings
from geovary.results.fitting.mesh_refinement import choose_mesh
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse.threads import serial_blas


@serial_blas()
def fit_model(model: BuiltModel, method: str, settings: Settings) -> FittedModel:
    """Fits the model. Rough fits choose an automatic mesh first, so only the last mesh is integrated or sampled."""
    if model.lacking is not None:
        raise GeovaryError(
            "A planned model has no responses to fit. Give it some, as in "
            "model.with_responses(model.simulate(parameters)[0]).fit()."
        )
    model.design.require(method)
    if not model.refinable:
        return FittedModel(model, infer(model.design.latent, method, settings), settings)
    model, theta, error, note, handover = choose_mesh(model, settings)
    if settings.asked or not handover.system_for(model.design.latent, method):
        handover.release()
    posterior = infer(model.design.latent, method, replace(settings, start=theta, handover=handover))
    figures = {**posterior.diagnostics.figures, "mesh_error": error}
    posterior.diagnostics = replace(posterior.diagnostics, figures=figures)
    return FittedModel(model, posterior, settings, notes=(note,))
