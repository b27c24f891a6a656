"""How well a model predicts responses that it has not seen."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.observed.places import places_of
from geovary.assess.refits import Refit, refit_of
from geovary.assess.validation.folds import Fold, Folds, make_folds
from geovary.assess.validation.joint_folds import (
    JointValidation,
    joint_folds,
    labels_of,
    learning_together,
    with_others_until,
)
from geovary.assess.validation.outcome_scores import held_out_columns
from geovary.assess.validation.predictive_scores import log_predictive, scores
from geovary.assess.validation.ranked_probability import crps
from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.formula.evaluation.expressions import sources_of
from geovary.inference.settings import Progress
from geovary.parallel import Outcome, run_all
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
from geovary.results.model.outcome_fits import outcome_fits
from geovary.results.prediction.mean import Mean
from geovary.results.prediction.numeric_mean import has_numeric_mean
from geovary.results.prediction.predict import expected_columns
from geovary.results.prediction.predictors import predictors
from geovary.results.tabulation.summary_columns import joined, keyed
from geovary.sparse.threads import serial_blas
from geovary.translation import sentences, tr


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of `cross_validate`. `compare` ranks several that have the same folds.

    Attributes:
        scheme: how the folds were chosen: "random", "space", "forecast", or "given" by the user.
        level: the probability of the prediction intervals.
        rows: each held-out row's place and period, its `fold`, the `observed` response, the predicted mean
            (`estimate`) and `median`, the interval `lower` to `upper`, the response's `log_density`, and its `crps`.
            With `horizon=`, a row comes once for each `horizon`.
        failures: for each fold that could not be fitted, and so is missing from `rows`, the reason.
        doubts: for each fold that did not converge, or whose predicted means a far tail decides, a warning.

    Example:
        >>> validation = gv.cross_validate(fit, folds=2)
        >>> validation.scores.loc["rmse", "estimate"]
    """

    scheme: str
    level: float
    rows: pd.DataFrame
    failures: dict[Hashable, str]
    doubts: dict[Hashable, str]
    design: Design = field(repr=False)
    positions: Array = field(repr=False)  # of `rows` among the observed ones, and then by horizon
    blocks: Array | None = field(repr=False)  # a number for each of `rows`; those that share one may be alike

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each score over all held-out rows, with its `estimate` and standard error `se`.

        The scores are log_score (minus the mean log density), crps, rmse, mae, the coverage of the intervals, and
        for binary data auc. Rows count by their weights. With censored responses there is only log_score.
        """
        return scores(self.rows, self.blocks)

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each fold, with its number of `rows` and the estimates of the same scores."""
        return self._scores_by("fold")

    @property
    def horizons(self) -> pd.DataFrame:
        """For a forecast with `horizon=`, the same for each horizon."""
        if "horizon" not in self.rows.columns[self.rows.columns.get_loc("fold") :]:
            raise GeovaryError("This validation has no horizons. Ask for some, as horizon=[1, 2, 4].")
        return self._scores_by("horizon")

    def _scores_by(self, column: str) -> pd.DataFrame:
        groups = self.rows.groupby(column)
        return pd.DataFrame([{column: k, "rows": len(rows), **scores(rows).estimate} for k, rows in groups])

    def __repr__(self) -> str:
        lines = [
            f"Cross-validation over {self.rows.fold.nunique()} {self.scheme} folds, {len(self.rows):,} rows"
        ]
        lines += [f"Fold {k} FAILED and is left out: {why}" for k, why in self.failures.items()]
        lines += [f"Fold {k} is in doubt: {why}" for k, why in self.doubts.items()]
        return "\n".join([*lines, self.scores.to_string(float_format="{:.4g}".format)])


def cross_validate(
    model: BuiltModel | FittedModel | Mapping[str, BuiltModel | FittedModel],
    scheme: str | None = None,
    folds: int | str | ArrayLike | None = None,
    *,
    horizon: int | Sequence[int] | None = None,
    method: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Refits a model without each fold's responses, and scores its predictions of them.

    Args:
        model: a fit or a model. Each fold's model is built afresh, so no held-out response reaches it.
            A joint one has rows held out of all its outcomes at once, and gives a `Validation` for each by name.
        scheme: "random" (the default) holds out rows, and "space" compact blocks of places. "forecast" predicts each
            of the last periods from those before it.
        folds: the number of folds: five, unless there are too few periods or places for that. Or your own: the
            name of a column, or a label for each row. A row with no label is never held out.
        horizon: how many periods ahead a forecast looks: 1, unless given. With several, each of the last periods is
            predicted from each. The covariates of the predicted period are taken as known.
        method: how to fit. By default a fit keeps its own method, and a model uses "bayes".
        level: the probability of the prediction intervals.
        seed: chooses the folds of the scheme "random".
        threads: the most cores to use; all by default.
        progress: called as progress(stage, done, total) while the folds are fitted.

    Returns:
        A `Validation`, with the `scores` overall, those of each of the `folds`, and the predicted `rows`.

    Example:
        >>> gv.cross_validate(fit, "forecast", folds=2).scores
        >>> gv.cross_validate(fit, folds="region").folds
    """
    if isinstance(model, Mapping) and model:
        refits = {name: refit_of(one, method) for name, one in model.items()}
        own = joint_folds({name: refit.model for name, refit in refits.items()}, scheme, folds, horizon, seed)
        return cast(Validation, _validate_together(refits, own, level, threads, progress))
    refit = refit_of(cast(FittedModel, model), method)
    chosen = make_folds(refit.model, scheme, folds, horizon, seed)
    return validate([refit], chosen, level, threads, progress)[0]


@serial_blas()
def validate(
    refits: list[Refit], folds: Folds, level: float, threads: int | None, progress: Progress | None
) -> list[Validation]:
    """Validates several models of the same rows on the same folds."""
    arguments.tail(level)
    for refit in refits:
        _require_known_lags(refit.model.design, folds)
    jobs = [
        (refit, fold, folds.scheme, level, threads) for refit in refits for fold in folds.by_label.values()
    ]
    outcomes = iter(run_all(_predict_fold, jobs, threads, progress=progress, stage="Validating", alike=True))
    return [
        _gathered(refit.model.design, folds, {label: next(outcomes) for label in folds.by_label}, level)
        for refit in refits
    ]


@serial_blas()
def _validate_together(
    refits: dict[str, Refit],
    folds: dict[str, Folds],
    level: float,
    threads: int | None,
    progress: Progress | None,
) -> JointValidation:
    """Validates the outcomes of one joint model, with one fit for each fold."""
    arguments.tail(level)
    first, labels = next(iter(refits.values())), labels_of(folds)
    if first.model.outcome is None or list(first.model.outcome.models) != list(refits):
        raise GeovaryError(
            "These are not the outcomes of one joint model. To validate several models, use gv.compare."
        )
    for name, own in folds.items():
        _require_known_lags(refits[name].model.design, own)
    each = [{name: own.by_label[k] for name, own in folds.items() if k in own.by_label} for k in labels]
    jobs = [(first, held, level, threads) for held in each]
    done = run_all(_predict_together, jobs, threads, progress=progress, stage="Validating", alike=True)
    found = JointValidation()
    for name, own in folds.items():
        outcomes = {
            label: outcome if outcome.error is not None else Outcome(outcome.unwrap()[name])
            for label, held, outcome in zip(labels, each, done, strict=True)
            if name in held and held[name].test.any()
        }
        if outcomes:
            found[name] = _gathered(refits[name].model.design, own, outcomes, level)
    return found


@serial_blas()
def _predict_together(
    job: tuple[Refit, dict[str, Fold], float, int | None],
) -> dict[str, tuple[pd.DataFrame, str]]:
    refit, folds, level, threads = job
    assert refit.model.outcome is not None
    fits, models = outcome_fits(learning_together(refit, folds).fit(threads)), refit.model.outcome.models
    return {
        n: _predicted(fits[n], models[n].design, fold, level) for n, fold in folds.items() if fold.test.any()
    }


def _require_known_lags(design: Design, folds: Folds) -> None:
    """Refuses a forecast whose rows would read, through a lag of the response, what was not yet known."""
    furthest = max(
        (int(fold.ahead.max()) for fold in folds.by_label.values() if fold.ahead is not None), default=1
    )
    response = design.formulas[0].response
    shortest = design.history.shortest(sources_of(response)) if design.history and response else None
    if shortest is not None and furthest > shortest:
        raise GeovaryError(
            f"The model reads the response {shortest} period{'s' * (shortest != 1)} back, which a forecast "
            f"{furthest} ahead would not know. Lag it by {furthest} or more, or use a shorter horizon."
        )


def _gathered(
    design: Design, folds: Folds, outcomes: dict[Hashable, Outcome[Any]], level: float
) -> Validation:
    """One model's folds, with their rows in the order of the data."""
    failures = {label: outcome.message for label, outcome in outcomes.items() if outcome.error is not None}
    if len(failures) == len(outcomes):
        first = next(iter(outcomes.values()))
        raise GeovaryError(
            tr("Every fold failed. The first: {message}", message=first.message)
        ) from first.error
    done = {label: outcome.unwrap() for label, outcome in outcomes.items() if label not in failures}
    chosen = [folds.by_label[label] for label in done]
    held = np.concatenate([np.flatnonzero(fold.test) for fold in chosen])
    number = np.repeat(np.arange(len(done)), [fold.test.sum() for fold in chosen])
    columns, positions = {"fold": pd.Index(list(done)).to_numpy()[number]}, held
    if chosen[0].ahead is not None:
        columns["horizon"] = np.concatenate([fold.ahead for fold in chosen])
        positions = held + (columns["horizon"] - 1) * len(chosen[0].test)
    columns |= {
        name: cells.to_numpy() for name, cells in pd.concat([rows for rows, _ in done.values()]).items()
    }
    order = np.argsort(positions)
    keys = design.table[design.observed].iloc[held[order]][[*design.place_columns, *design.time_columns]]
    rows = keyed(keys, {name: values[order] for name, values in columns.items()})
    blocks = places_of(design).period[held] if folds.scheme == "forecast" else number
    doubts = {label: doubt for label, (_, doubt) in done.items() if doubt}
    alike = None if folds.scheme == "random" else blocks[order]
    return Validation(folds.scheme, level, rows, failures, doubts, design, positions[order], alike)


@serial_blas()
def _predict_fold(job: tuple[Refit, Fold, str, float, int | None]) -> tuple[pd.DataFrame, str]:
    refit, fold, scheme, level, threads = job
    known = with_others_until(refit, fold) if scheme == "forecast" else refit
    learning = known.learning_from(fold.train, fold.test)
    fit = learning.asking(lambda own: own.rows(own.table[~own.observed]).matrices).fit(threads)
    return _predicted(fit, refit.model.design, fold, level)


def _predicted(fit: FittedModel, design: Design, fold: Fold, level: float) -> tuple[pd.DataFrame, str]:
    """A fold's predictions of the rows of `design` that it held out, with any warning about them."""
    new, response = fit.design.table[~fit.design.observed], design.latent.response.take(fold.test)
    has_mean, far = has_numeric_mean(design.family), 0
    rows, latent, rng = predictors(fit, new), fit.posterior.model, np.random.default_rng(0)
    moments = list(rows.moments(has_mean and rows.skewed))
    if has_mean:
        rows.require_finite_mean()
        mean, tail = Mean.of(latent.family, len(latent.family_hypers)), arguments.tail(level)
        # Only what the family reads beside the values, such as the trials, reaches a prediction.
        unseen = rows.required_response()
        with np.errstate(over="ignore", invalid="ignore"):
            predicted = joined(
                expected_columns(fit, mean, one, unseen.take(one.rows), tail) for one in moments
            )
        columns: dict[str, Any] = {"observed": np.where(response.censored, np.nan, response.values)}
        columns.update({name: predicted[name] for name in ("estimate", "median", "lower", "upper")})
        far = int(predicted["far_tail"].sum())
    else:
        columns = held_out_columns(fit, new, response, level)
    columns["log_density"] = log_predictive(latent, moments, response)
    if has_mean and not design.latent.response.censored.any():
        columns["crps"] = np.concatenate([crps(latent, one, response.take(one.rows), rng) for one in moments])
    if response.weights is not None:
        columns["weight"] = response.weights
    doubts: list[str] = list(fit.posterior.diagnostics.problems)
    if far:
        doubts.append(
            tr(
                "A far tail decides the predicted mean of {far:,} rows, so rely on log_score and not on "
                "rmse.",
                far=far,
            )
        )
    return pd.DataFrame(columns), sentences(*doubts)
