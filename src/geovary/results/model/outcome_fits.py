"""The fit of every outcome of a joint model, from that of any one."""

from geovary.inference.joint.outcome_posterior import OutcomePosterior, outcome_posterior
from geovary.results.model.fitted_model import FittedModel


def outcome_fits(fit: FittedModel) -> dict[str, FittedModel]:
    """By name, in order. A fit that is no outcome of a joint model stands alone, under the name ""."""
    outcome, posterior = fit.model.outcome, fit.posterior
    if outcome is None:
        return {"": fit}
    assert isinstance(posterior, OutcomePosterior)
    return {
        name: fit
        if name == outcome.name
        else FittedModel(
            model, outcome_posterior(posterior.joint, posterior.whole, name), fit.settings, fit.notes
        )
        for name, model in outcome.models.items()
    }
