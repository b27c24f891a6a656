"""`Model` and `Fit`, and the calls that make a fit: `fit` and `load`."""

from collections.abc import Mapping, Sequence
from inspect import signature
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from geovary import arguments
from geovary.api.assessment_methods import AssessmentMethods
from geovary.api.estimate_methods import EstimateMethods
from geovary.api.joint_fit import JointFit
from geovary.api.output_methods import OutputMethods
from geovary.api.prediction_methods import PredictionMethods
from geovary.api.simulation_methods import SimulationMethods
from geovary.design.assembly.fixed_priors import Priors
from geovary.domains.domain import Domain
from geovary.errors import GeovaryError
from geovary.families.family import Family
from geovary.files import PathLike
from geovary.inference.methods import METHODS
from geovary.inference.settings import Progress, Settings
from geovary.results.fitting.estimate import fit_model
from geovary.results.model.fitted_model import FittedModel
from geovary.results.model.signatures import advising, passed


class Model(SimulationMethods):
    """A formula, its data, and the space and time that they lie in. Building it checks them, and fits nothing.

    Args:
        formula: such as "y ~ offset(log(pop)) + vary(x)". A family with several predictors also takes one for each,
            as a list or as a dict by their names.
        data: a pandas or Polars frame, a GeoDataFrame, or the path of a table.
        space: an `Areas` or a `Mesh`.
        time: the column of periods.
        family: a name, or an object from `geovary.families`.
        standardize: centre and scale numeric covariates inside the model. Results stay per original unit.
        trials: for the binomial, the column with the number of trials, or one number for all rows.
        weights: the column that says how many times each row counts in the likelihood. Weights are not rescaled.
        se: for "gaussian" and "student", the column of known standard errors. No further noise is estimated.
            Each of these three may also be an array with a number for each row.
        priors: by the name of a fixed effect, its prior per original unit, as {"depth": gv.normal(0, 1)}. A number
            holds it.
        missing: "drop" leaves out rows that lack a covariate, offset, place or period.

    Example:
        >>> model = gv.Model("cases ~ offset(log(pop)) + space(1 + x)", panel, space=areas, family="poisson")
        >>> model.fields
    """

    @advising
    def fit(
        self,
        method: str = "bayes",
        *,
        integrate: bool = True,
        draws: int | None = None,
        chains: int | None = None,
        start: ArrayLike | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> "Fit":
        """Estimates the model.

        Args:
            method: "bayes" (nested Laplace), "ml", "reml" or "mcmc".
            integrate: False keeps "bayes" at the mode of the hyperparameters.
            draws, chains, seed: for "mcmc": 1,000 draws in each of 4 chains, from seed 0, unless given.
            start: `fit.posterior.theta` of a fit with the same hyperparameters, to search from.
            threads: how many cores to use; all by default. Results do not depend on it.
            progress: called as progress(stage, done, total), where total may be None.

        Returns:
            The fit. If the mesh was automatic, `fit.model.space` is the one that was chosen.

        Example:
            >>> model.fit("reml").summary()
        """
        method = method.lower() if isinstance(method, str) else method
        arguments.choice("method", method, METHODS)
        given: dict[str, Any] = {"integrate": arguments.flag("integrate", integrate)}
        counts = {"threads": (threads, 1), "draws": (draws, 4), "chains": (chains, 1), "seed": (seed, 0)}
        given |= {
            name: arguments.count(name, n, least) for name, (n, least) in counts.items() if n is not None
        }
        if progress is not None:
            if not callable(progress):
                raise GeovaryError(f"progress={progress!r} must be a function of (stage, done, total).")
            given["progress"] = progress
        if start is not None:
            size, theta = len(self.design.latent.hypers), np.asarray(start)
            if theta.shape != (size,) or theta.dtype.kind not in "fiu" or not np.isfinite(theta).all():
                raise GeovaryError(
                    f"start= needs {size} finite numbers, such as another fit's posterior.theta."
                )
            given["start"] = theta.astype(float)
        return _public(fit_model(self, method, Settings(**given)))


_BUILDING = tuple(signature(Model).parameters)


class Fit(EstimateMethods, PredictionMethods, AssessmentMethods, OutputMethods):
    """A fitted model, with the same methods however it was fitted. It comes from `fit`, `Model.fit` or `load`.

    Tables are keyed by the user's own ids and periods. An uncertain quantity has the columns `estimate`, `sd`,
    `lower` and `upper`.

    Example:
        >>> fit.coef("x", average="time")
        >>> fit.plot.map("x")
    """

    model: Model

    def __repr__(self) -> str:
        return f"<Fit of {self.model.formula!r} by {self.method}: see .summary()>"


@advising
def fit(
    formula: str | Sequence[str] | Mapping[str, str],
    data: Any,
    *,
    space: Domain | None = None,
    time: str | None = None,
    family: str | Family = "gaussian",
    standardize: bool = True,
    trials: str | int | ArrayLike | None = None,
    weights: str | ArrayLike | None = None,
    se: str | ArrayLike | None = None,
    priors: Priors = None,
    missing: str = "error",
    method: str = "bayes",
    integrate: bool = True,
    draws: int | None = None,
    chains: int | None = None,
    start: ArrayLike | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Fits a model whose coefficients may vary over space and time. It is `Model(...).fit(...)` in one call.

    Args:
        formula: such as "y ~ offset(log(pop)) + vary(x)". A family with several predictors also takes one for each,
            as a list or as a dict by their names.
        data: a pandas or Polars frame, a GeoDataFrame, or the path of a table.
        space: an `Areas` or a `Mesh`.
        time: the column of periods.
        family: a name, or an object from `geovary.families`.
        standardize: centre and scale numeric covariates inside the model. Results stay per original unit.
        trials: for the binomial, the column with the number of trials, or one number for all rows.
        weights: the column that says how many times each row counts in the likelihood. Weights are not rescaled.
        se: for "gaussian" and "student", the column of known standard errors. No further noise is estimated.
            Each of these three may also be an array with a number for each row.
        priors: by the name of a fixed effect, its prior per original unit, as {"depth": gv.normal(0, 1)}. A number
            holds it.
        missing: "drop" leaves out rows that lack a covariate, offset, place or period.
        method: "bayes" (nested Laplace), "ml", "reml" or "mcmc".
        integrate: False keeps "bayes" at the mode of the hyperparameters.
        draws, chains, seed: for "mcmc": 1,000 draws in each of 4 chains, from seed 0, unless given.
        start: `fit.posterior.theta` of a fit with the same hyperparameters, to search from.
        threads: how many cores to use; all by default. Results do not depend on it.
        progress: called as progress(stage, done, total), where total may be None.

    Returns:
        The fit. Start with its `summary`.

    Example:
        >>> fit = gv.fit("cases ~ offset(log(pop)) + vary(x)", panel, space=areas, time="year", family="nbinom2")
        >>> fit.summary()
    """
    options = passed(locals())
    building = {name: options.pop(name) for name in _BUILDING}
    return Model(**building).fit(**options)


def load(path: PathLike) -> Fit:
    """Opens a saved fit. It needs none of the original files, and runs no code from this one.

    Args:
        path: a file written by `Fit.save`, or the model.geovary of an exported folder.

    Returns:
        The fit, with only those columns of the data that were saved. A joint fit's file gives a `JointFit`.

    Example:
        >>> gv.load(fit.save("cases.geovary")).fixed()
    """
    from geovary.io.model_file import saved

    found = saved.load(path)
    return _public(found) if isinstance(found, FittedModel) else cast(Fit, public_outcomes(found))


def public_outcomes(fits: Mapping[str, FittedModel]) -> JointFit[Fit]:
    return JointFit({name: _public(fitted) for name, fitted in fits.items()})


def _public(fitted: FittedModel) -> Fit:
    """The same fit and model, as the classes that have the users' methods."""
    model = fitted.model
    if not isinstance(model, Model):
        model = Model.__new__(Model)
        vars(model).update(vars(fitted.model))
    return Fit(model, fitted.posterior, fitted.settings, fitted.notes)
