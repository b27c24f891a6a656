"""`joint` and `JointModel`: several outcomes that share fields."""

from collections.abc import Mapping

from geovary import arguments
from geovary.api.fit import Fit, Model, public_outcomes
from geovary.api.joint_fit import JointFit, Outcomes
from geovary.errors import GeovaryError, listing
from geovary.inference.settings import Progress, Settings
from geovary.results.fitting.mesh_refinement import choose_mesh
from geovary.results.model.outcome_fits import outcome_fits
from geovary.results.model.outcomes import joined
from geovary.results.model.signatures import advising, passed


class JointModel(Outcomes[Model]):
    """Several outcomes' models as one. It comes from `joint`, and maps each outcome's name to its `Model`.

    Example:
        >>> joint_model["cases"].fields
    """

    @advising
    def fit(
        self,
        method: str = "bayes",
        *,
        integrate: bool = True,
        draws: int | None = None,
        chains: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> JointFit[Fit]:
        """Estimates all the outcomes together.

        Args:
            method, integrate, draws, chains, seed, threads, progress: as for `Model.fit`.

        Returns:
            The joint fit, which holds an ordinary `Fit` for each outcome.

        Example:
            >>> joint_model.fit("reml").loadings()
        """
        options, name, models = passed(locals(), "self"), next(iter(self)), dict(self)
        # Fitting an outcome chooses its automatic mesh, and so any other must be chosen before.
        while len(meshes := {id(m.space): key for key, m in reversed(models.items()) if m.refinable}) > 1:
            settings = Settings(threads=threads and arguments.count("threads", threads, 1))
            outcome = choose_mesh(models[next(iter(meshes.values()))], settings).model.outcome
            assert outcome is not None
            models = dict(outcome.models)
        return public_outcomes(outcome_fits(models[next(iter(meshes.values()), name)].fit(**options)))

    def __repr__(self) -> str:
        return f"<Joint model of {listing(self)}: call .fit()>"


def joint(outcomes: Mapping[str, Model] | None = None, /, **named: Model) -> JointModel:
    """Joins the models of several outcomes, each with its own table, family and formula.

    Terms with one `share=` name are one field. It enters its first outcome as it is, and each later one times a
    loading. That is estimated, unless `loading=` holds it at a number; `loading=normal(1, 1)` gives it a prior.

    Args:
        outcomes, named: a `Model` for each outcome, by name: as keywords, or in a dict for names that are not words.
            Put first the outcome that says most about the shared fields.

    Returns:
        The joint model, which is yet to be fitted.

    Example:
        >>> terms = "offset(log(pop)) + space(1, share='risk')"
        >>> joint_model = gv.joint(
        ...     cases=gv.Model(f"cases ~ {terms}", panel, space=areas, family="nbinom2"),
        ...     deaths=gv.Model(f"deaths ~ {terms}", panel, space=areas, family="nbinom2"),
        ... )
        >>> both = joint_model.fit()
    """
    if not (outcomes is None or isinstance(outcomes, Mapping)):
        raise GeovaryError("Give each outcome a name, as in gv.joint(weight=first, seen=second).")
    if twice := [name for name in named if name in (outcomes or ())]:
        raise GeovaryError(f"The outcome {listing(twice)} is given twice. Give each a name of its own.")
    models = {**(outcomes or {}), **named}
    for name, model in models.items():
        arguments.text("an outcome's name", name, "weight")
        if not isinstance(model, Model):
            advice = (
                "Pass its .model."
                if isinstance(model, Fit)
                else "Options of the fit go to .fit(), and those of one outcome to its gv.Model(...)."
            )
            raise GeovaryError(
                f"The outcome {name!r} must be a gv.Model, not a {type(model).__name__}. {advice}"
            )
    if len(models) < 2:
        raise GeovaryError(
            "A joint model needs two outcomes or more, as in gv.joint(weight=first, seen=second)."
        )
    return JointModel(joined(models, strict=True))
