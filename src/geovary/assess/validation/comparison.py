"""Models of the same responses, side by side."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from geovary.arrays import Array
from geovary.assess.refits import Refit, refit_of
from geovary.assess.validation.cross_validation import Validation, validate
from geovary.assess.validation.folds import make_folds
from geovary.assess.validation.predictive_scores import mean_and_error, scores
from geovary.assess.validation.stacking import stacking_weights
from geovary.design import Design
from geovary.design.specification.model_formula import Formula
from geovary.errors import GeovaryError, listing
from geovary.parallel import run_all
from geovary.read.columns import match_column
from geovary.results.criteria.criteria_table import criteria_table
from geovary.results.criteria.pointwise_densities import pointwise
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
from geovary.sparse.threads import serial_blas
from geovary.terms import FieldTerm
from geovary.translation import sentences, tr

Comparable: TypeAlias = BuiltModel | FittedModel | Validation


@serial_blas()
def compare(
    *models: Comparable | Sequence[Comparable] | Mapping[Any, Comparable],
    scheme: str | None = None,
    folds: int | str | ArrayLike | None = None,
    horizon: int | Sequence[int] | None = None,
    method: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
    **named: Comparable,
) -> pd.DataFrame:
    """Ranks models of the same responses by how well they predict left-out rows.

    Args:
        models: two or more fits or models, or the results of `cross_validate`. They may come as one list, or as
            one dict whose keys name them.
        scheme: None scores each fit by approximate leave-one-out. "random", "space" or "forecast" refits every
            model on the same folds, as `cross_validate` does.
        folds, horizon: as for `cross_validate`. Your own folds, or a horizon, need no `scheme`.
        method: how to fit. By default a fit keeps its own method, and a model uses "bayes".
        level: the probability of the prediction intervals whose coverage a `scheme` reports.
        seed: chooses the folds of the scheme "random".
        threads: the most cores to use; all by default.
        named: further fits, models or validations, each named by its keyword.

    Returns:
        A row for each model, best first. `log_score` is minus the mean log density of a left-out response, so
        lower is better. `difference` is from the best model's, with the standard error `difference_se`.
        `weight` is its stacking weight: its share in the mixture of the models that predicts best. Beside them
        stand the information criteria, or the other scores of a validation, and a `note` of any failure.

    Example:
        >>> gv.compare(shared=model.replace(formula="cases ~ offset(log(pop)) + x"), varying=fit)
    """
    return _compare(_named(models, named), scheme, folds, horizon, method, level, seed, threads)


def _compare(
    given: dict[Hashable, Any],
    scheme: str | None,
    folds: Any,
    horizon: Any,
    method: str | None,
    level: float,
    seed: int,
    threads: int | None,
) -> pd.DataFrame:
    if all(isinstance(item, Validation) for item in given.values()):
        return _ranked(*_of_validations(given))
    refits = {name: refit_of(item, method) for name, item in given.items()}
    designs = {name: refit.model.design for name, refit in refits.items()}
    _require_same_responses(designs)
    if scheme is None and folds is None and horizon is None:
        fits = {
            name: item
            for name, item in given.items()
            if isinstance(item, FittedModel) and method in (None, item.method)
        }
        waiting = [name for name in given if name not in fits]
        finished = run_all(partial(Refit.fit, threads=threads), [refits[name] for name in waiting], threads)
        outcomes = dict(zip(waiting, finished, strict=True))
        failures = {name: outcome.message for name, outcome in outcomes.items() if outcome.error is not None}
        if len(failures) == len(given):
            outcomes[waiting[0]].unwrap()
        fits.update({name: outcome.unwrap() for name, outcome in outcomes.items() if name not in failures})
        rows, losses, _, counts = _of_fits(fits)
        table = _ranked(
            rows + [{"model": name, "note": tr("Failed: {why}", why=why)} for name, why in failures.items()],
            losses,
            None,
            counts,
        )
    else:
        chosen = make_folds(_guide(refits, scheme, folds, horizon), scheme, folds, horizon, seed)
        scheme, validations = chosen.scheme, validate(list(refits.values()), chosen, level, threads, None)
        table = _ranked(*_of_validations(dict(zip(refits, validations, strict=True))))
    table.attrs["scheme"] = scheme
    for item in given.values():
        if isinstance(item, FittedModel):
            item.last_comparison = table.copy()
    return table


def _guide(refits: dict[Hashable, Refit], scheme: str | None, folds: Any, horizon: Any) -> BuiltModel:
    """The first model that has what the folds are made from."""

    def able(model: BuiltModel) -> bool:
        if isinstance(folds, str):
            return match_column(model.data.columns, folds) is not None
        return (model.time if scheme == "forecast" or horizon is not None else model.space) is not None

    return max((refit.model for refit in refits.values()), key=able)


@serial_blas()
def ladder(
    model: BuiltModel | FittedModel,
    scheme: str | None = None,
    *,
    folds: int | str | ArrayLike | None = None,
    horizon: int | Sequence[int] | None = None,
    method: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
) -> pd.DataFrame:
    """Compares three versions of a model: with shared slopes, with a varying baseline, and with varying slopes.

    A version that the formula lacks is built to vary over space, and over time if there is a time column. The rest
    of the model stays as it is.

    Args:
        model: a fit or a model, which needs `space=` or `time=`.
        scheme, folds, horizon, method, level, seed, threads: as for `compare`.

    Returns:
        The table of `compare`, with a row for each version that differs from the one before it.

    Example:
        >>> gv.ladder(fit, "space", folds=3)
    """
    refit = refit_of(model, method)
    design = refit.model.design
    if design.space is None and design.time is None:
        raise GeovaryError(tr("The ladder needs something to vary over. Give the model space= or time=."))
    varying = "vary" if design.space is not None else "time"
    rungs: dict[str, Any] = {}
    steps = [
        (formula,) * 3 if _stays_constant(design, part) else _rungs(formula, varying)
        for part, formula in enumerate(design.formulas)
    ]
    earlier = None
    for name, formulas in zip(
        ("shared slopes", "varying baseline", "varying slopes"), zip(*steps, strict=True), strict=True
    ):
        text = [str(formula) for formula in formulas]
        if text == [str(formula) for formula in design.formulas]:
            rungs[name] = model if text != earlier else None
        elif text != earlier:
            rungs[name] = refit.with_formulas(list(formulas))
        earlier = text
    given = {name: rung for name, rung in rungs.items() if rung is not None}
    table = _compare(_named((given,), {}), scheme, folds, horizon, method, level, seed, threads)
    if isinstance(model, FittedModel):
        model.last_comparison = table.copy()
    return table


def _stays_constant(design: Design, part: int) -> bool:
    """Whether a predictor is meant to be an intercept alone. A bare formula that serves several grows in all."""
    first, own = (bool(design.formulas[k].fixed or design.formulas[k].terms) for k in (0, part))
    return not own and (first or not design.family.predictors[part].shared)


def _rungs(formula: Formula, varying: str) -> tuple[Formula, Formula, Formula]:
    """The formula with shared slopes, with a varying baseline, and with varying slopes too."""
    terms = [term for term in formula.terms if isinstance(term, FieldTerm)]
    shared = formula.without_fields()
    baseline = formula.without_varying(kinds=FieldTerm).with_options(FieldTerm, correlated=None)
    if not any(term.has_baseline for term in terms):
        calls = dict.fromkeys(term.call for term in terms) or [varying]
        baseline = shared.plus(" + ".join(f"{call}(1)" for call in calls))
    if any(term.products for term in terms):
        return shared, baseline, formula
    covariates = " + ".join(":".join(map(str, product)) for product in formula.fixed)
    return (
        shared,
        baseline,
        baseline.plus(f"{varying}(1 + {covariates}, baseline=False)") if covariates else baseline,
    )


def _named(models: tuple[Any, ...], named: dict[str, Any]) -> dict[Hashable, Any]:
    items = models[0] if len(models) == 1 and isinstance(models[0], Mapping | list | tuple) else models
    given: dict[Hashable, Any] = (
        dict(items) if isinstance(items, Mapping) else {f"model {i}": item for i, item in enumerate(items, 1)}
    )
    given.update(named.items())
    if len(given) < 2:
        raise GeovaryError(
            tr("Give at least two models to compare, as in gv.compare(shared=first, varying=second).")
        )
    return given


def _outcomes(design: Design) -> Any:
    """The bounds of each response; or its category by name, since two models may put those in different orders."""
    family: Any = design.family
    response = design.latent.response
    return (
        np.array(family.levels, str)[response.values.astype(int)] if family.categorical else response.bounds
    )


def _require_same_responses(designs: dict[Hashable, Design]) -> None:
    (first, ours), *others = designs.items()
    for name, theirs in others:
        a, b = ours.latent.response, theirs.latent.response
        if not np.array_equal(_outcomes(ours), _outcomes(theirs)):
            raise GeovaryError(
                tr(
                    "{first!r} models {count:,} values of {response}, and {name!r} {other_count:,} of "
                    "{other_response}, which are not the same. Fit both to the same rows in the same order, "
                    'with the same response: in place of log(y), use family="lognormal".',
                    first=first,
                    count=len(a.values),
                    response=ours.response,
                    name=name,
                    other_count=len(b.values),
                    other_response=theirs.response,
                )
            )
        if not np.array_equal(a.counts, b.counts):
            raise GeovaryError(
                tr(
                    "{first!r} and {name!r} weight the rows differently, so their scores cannot be "
                    "compared. Give both the same weights=.",
                    first=first,
                    name=name,
                )
            )
        if _measure(ours) != _measure(theirs):
            raise GeovaryError(
                tr(
                    "{first!r} ({family}) gives {measure} and {second!r} ({other_family}) gives {other_measure}, so "
                    "their log scores cannot be compared. Compare their crps or rmse from gv.cross_validate.",
                    first=first,
                    family=ours.family.name,
                    measure=_measure(ours),
                    second=name,
                    other_family=theirs.family.name,
                    other_measure=_measure(theirs),
                )
            )


def _measure(design: Design) -> str:
    """What the family's log density measures. Log scores can be compared only where this is the same."""
    family = design.family
    if family.discrete:
        return tr("probabilities")
    has_zeros = family.support.mass_at_zero and (design.values == 0).any()
    return tr("a probability for each zero") if has_zeros else tr("densities")


_Compared = tuple[list[dict[str, Any]], dict[Hashable, Array], Array | None, Array]


def _of_fits(fits: dict[Hashable, FittedModel]) -> _Compared:
    """Each fit's row of the table, its leave-one-out loss in each observed row, and the rows' weights."""
    kinds = {
        (fit.method, tuple(c.name for c in fit.design.fixed) if fit.method == "reml" else (), _beside(fit))
        for fit in fits.values()
    }
    # A restricted likelihood is of other data whenever the fixed effects differ.
    shown = ("aic", "caic", "dic", "waic") if len(kinds) == 1 else ("caic", "dic", "waic")
    rows, losses = [], {}
    for name, fit in fits.items():
        criteria, losses[name] = criteria_table(fit), -pointwise(fit.posterior).loo
        row = {"model": name, **{key: criteria[key] for key in shown if key in criteria}}
        rows.append(
            {
                **row,
                "log_score": criteria["log_score"],
                "note": sentences(*fit.posterior.diagnostics.problems),
            }
        )
    return rows, losses, None, fit.design.latent.response.counts


def _beside(fit: FittedModel) -> bytes:
    """The responses of the other outcomes, if it is one of a joint model: its AIC is of theirs too."""
    others = filter(None, (fit.design.latent.outcomes or {}).values())
    return b"".join(other.response.values.tobytes() for other in others)


def _of_validations(validations: dict[Hashable, Validation]) -> _Compared:
    """Each validation's row of the table, its loss in each held-out row, any blocks of rows, and their weights.

    Only the rows that every model predicted count, so a failed fold favours none.
    """
    _require_same_responses({name: v.design for name, v in validations.items()})
    everywhere = np.flatnonzero(
        np.bincount(np.concatenate([v.positions for v in validations.values()])) == len(validations)
    )
    shared = {name: v.rows[np.isin(v.positions, everywhere)] for name, v in validations.items()}
    fold, first = next(iter(shared.values())).fold.to_numpy(), next(iter(validations.values()))
    if not len(fold) or any(not np.array_equal(rows.fold, fold) for rows in shared.values()):
        raise GeovaryError(
            tr(
                "{validations} have different folds. Give the models to gv.compare(..., scheme=).",
                validations=listing(validations),
            )
        )
    rows = []
    for name, validation in validations.items():
        notes = [
            tr("Fold {fold}: {why}", fold=k, why=why)
            for k, why in {**validation.doubts, **validation.failures}.items()
        ]
        rows.append({"model": name, **scores(shared[name]).estimate, "note": sentences(*notes)})
    losses = {name: -table.log_density.to_numpy() for name, table in shared.items()}
    counts, kept = first.design.latent.response.counts, np.isin(first.positions, everywhere)
    return (
        rows,
        losses,
        None if first.blocks is None else first.blocks[kept],
        counts[everywhere % len(counts)],
    )


def _ranked(
    rows: list[dict[str, Any]], losses: dict[Hashable, Array], blocks: Array | None, counts: Array
) -> pd.DataFrame:
    best = min(losses.values(), key=lambda loss: loss @ counts)
    stacked = -np.column_stack(list(losses.values()))
    weights = dict(zip(losses, stacking_weights(stacked, counts), strict=True))
    for row in rows:
        if row["model"] in losses:
            row["difference"], row["difference_se"] = mean_and_error(
                losses[row["model"]] - best, blocks, counts
            )
            row["weight"] = weights[row["model"]]
    table = pd.DataFrame(rows).sort_values("log_score", kind="stable", ignore_index=True)
    return table[[*table.columns.drop("note"), "note"]]
