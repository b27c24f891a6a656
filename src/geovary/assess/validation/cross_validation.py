"""How well a model predicts responses that it has not seen."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.refits import Refit, refit_of
from geovary.assess.validation.folds import Fold, make_folds
from geovary.assess.validation.predictive_scores import log_predictive, scores
from geovary.design import Design
from geovary.errors import GeovaryError
from geovary.inference.settings import Progress
from geovary.parallel import run_all
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.predict import predict
from geovary.results.prediction.predictors import predictors
from geovary.results.tabulation.summary_columns import keyed
from geovary.sparse.threads import serial_blas


@dataclass(frozen=True, eq=False)
class Validation:
    """The result of `cross_validate`. `compare` ranks several that have the same folds.

    Attributes:
        scheme: how the folds were chosen: "random", "space" or "forecast".
        level: the probability of the prediction intervals.
        rows: each held-out row's place and period, its `fold`, the `observed` response, the predicted mean
            (`estimate`) and `median`, the interval `lower` to `upper`, and the response's `log_density`.
        failures: for each fold that could not be fitted, and so is missing from `rows`, the reason.
        doubts: for each fold that did not converge, or whose predicted means a far tail decides, a warning.

    Example:
        >>> validation = gv.cross_validate(fit, folds=2)
        >>> validation.scores.loc["rmse", "estimate"]
    """

    scheme: str
    level: float
    rows: pd.DataFrame
    failures: dict[int, str]
    doubts: dict[int, str]
    design: Design = field(repr=False)
    positions: Array = field(repr=False)  # of `rows` among the observed ones

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each score over all held-out rows, with its `estimate` and standard error `se`.

        The scores are log_score (minus the mean log density), rmse, mae, the coverage of the intervals, and for
        binary data auc.
        """
        return scores(self.rows, self.scheme != "random")

    @property
    def folds(self) -> pd.DataFrame:
        """A row for each fold, with its number of `rows` and the estimates of the same scores."""
        by_fold = [
            {"fold": k, "rows": len(rows), **scores(rows, False).estimate}
            for k, rows in self.rows.groupby("fold")
        ]
        return pd.DataFrame(by_fold)

    def __repr__(self) -> str:
        lines = [
            f"Cross-validation over {self.rows.fold.nunique()} {self.scheme} folds, {len(self.rows):,} rows"
        ]
        lines += [f"Fold {k} FAILED and is left out: {why}" for k, why in self.failures.items()]
        lines += [f"Fold {k} is in doubt: {why}" for k, why in self.doubts.items()]
        return "\n".join([*lines, self.scores.to_string(float_format="{:.4g}".format)])


def cross_validate(
    model: BuiltModel | FittedModel,
    scheme: str = "random",
    folds: int | None = None,
    *,
    method: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Refits a model without each fold's responses, and scores its predictions of them.

    Args:
        model: a fit or a model. Each fold's model is built afresh, so no held-out response reaches it.
        scheme: "random" holds out rows, and "space" compact blocks of places. "forecast" predicts each of the
            last periods from those before it.
        folds: the number of folds: five, unless there are too few periods or places for that.
        method: how to fit. By default a fit keeps its own method, and a model uses "bayes".
        level: the probability of the prediction intervals.
        seed: chooses the folds of the scheme "random".
        threads: the most cores to use; all by default.
        progress: called as progress(stage, done, total) while the folds are fitted.

    Returns:
        A `Validation`, with the `scores` overall, those of each of the `folds`, and the predicted `rows`.

    Example:
        >>> gv.cross_validate(fit, "forecast", folds=2).scores
    """
    refit = refit_of(model, method)
    chosen = make_folds(refit.model.design, scheme, folds, seed)
    return validate([refit], scheme, chosen, level, threads, progress)[0]


def validate(
    refits: list[Refit],
    scheme: str,
    folds: list[Fold],
    level: float,
    threads: int | None,
    progress: Progress | None,
) -> list[Validation]:
    """Validates several models of the same rows on the same folds."""
    arguments.tail(level)
    jobs = [(refit, fold, level, threads) for refit in refits for fold in folds]
    outcomes = iter(run_all(_predict_fold, jobs, threads, progress=progress, stage="Validating"))
    validations = []
    for refit in refits:
        design, own = refit.model.design, {k: next(outcomes) for k in range(1, len(folds) + 1)}
        failures = {k: outcome.message for k, outcome in own.items() if outcome.error is not None}
        if len(failures) == len(folds):
            raise GeovaryError(f"Every fold failed. The first: {failures[1]}") from own[1].error
        done = {k: outcome.unwrap() for k, outcome in own.items() if k not in failures}
        positions = np.concatenate([np.flatnonzero(folds[k - 1].test) for k in done])
        order = np.argsort(positions)
        table = pd.concat([rows.assign(fold=k) for k, (rows, _) in done.items()]).iloc[order]
        keys = design.table[design.observed].iloc[positions[order]][
            [*design.place_columns, *design.time_columns]
        ]
        rows = keyed(keys, {name: table[name].to_numpy() for name in ("fold", *table.columns[:-1])})
        doubts = {k: doubt for k, (_, doubt) in done.items() if doubt}
        validations.append(Validation(scheme, level, rows, failures, doubts, design, positions[order]))
    return validations


@serial_blas()
def _predict_fold(job: tuple[Refit, Fold, float, int | None]) -> tuple[pd.DataFrame, str]:
    """Fits one fold, and returns its predictions of the held-out rows, with any warning about them."""
    refit, fold, level, threads = job
    design = refit.model.design
    fit = refit.learning_from(*fold).fit(threads)
    new, response = fit.design.table[~fit.design.observed], design.latent.response.take(fold.test)
    predicted = predict(fit, new, interval="observation", level=level)
    columns: dict[str, Any] = {"observed": response.values}
    columns.update({name: predicted[name].to_numpy() for name in ("estimate", "median", "lower", "upper")})
    columns["log_density"] = log_predictive(fit.posterior.model, predictors(fit, new).moments(), response)
    doubts: list[str] = list(fit.posterior.diagnostics.problems)
    if far := int(predicted.far_tail.sum()):
        doubts.append(
            f"A far tail decides the predicted mean of {far:,} rows, so rely on log_score and not on rmse."
        )
    return pd.DataFrame(columns), " ".join(doubts)
