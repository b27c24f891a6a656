"""Models of the same responses, side by side."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from geovary.arrays import Array
from geovary.assess.folds import make_folds
from geovary.assess.refits import Recipe, fit_recipe, recipe_of
from geovary.assess.scores import mean_and_error, scores
from geovary.assess.spread import AXES
from geovary.assess.validation import Validation, validate
from geovary.design import Design
from geovary.design.formula import Formula
from geovary.errors import GeovaryError, listing
from geovary.parallel import run_all
from geovary.results.criteria import pointwise
from geovary.results.fit import Fit
from geovary.results.model import Model


def compare(
    *models: Any,
    scheme: str | None = None,
    folds: int | None = None,
    method: str | None = None,
    level: float = 0.95,
    seed: int = 0,
    threads: int | None = None,
    **named: Any,
) -> pd.DataFrame:
    """Fits, models or validations, best first. Name them by keyword or in a dict.

    log_score is minus the mean log density of a left-out response: approximate leave-one-out, or with a
    `scheme`, from refits on the same folds. `difference` is from the best model, with its standard error.
    """
    given = _named(models, named)
    if all(isinstance(item, Validation) for item in given.values()):
        return _ranked(*_of_validations(given))
    recipes = {
        name: item if isinstance(item, Recipe) else recipe_of(item, method) for name, item in given.items()
    }
    designs = {name: recipe.model.design for name, recipe in recipes.items()}
    _require_same_responses(designs)
    if scheme is None:
        fits = {
            name: item
            for name, item in given.items()
            if isinstance(item, Fit) and method in (None, item.method)
        }
        waiting = [name for name in given if name not in fits]
        outcomes = dict(
            zip(
                waiting,
                run_all(fit_recipe, [(recipes[name], threads) for name in waiting], threads),
                strict=True,
            )
        )
        failures = {name: outcome.message for name, outcome in outcomes.items() if outcome.error is not None}
        if len(failures) == len(given):
            outcomes[waiting[0]].unwrap()
        fits.update({name: outcome.unwrap() for name, outcome in outcomes.items() if name not in failures})
        rows, losses, _ = _of_fits(fits)
        table = _ranked(
            rows + [{"model": name, "note": f"Failed: {why}"} for name, why in failures.items()], losses, None
        )
    else:
        needs = "time" if scheme == "forecast" else "space"
        guide = max(designs.values(), key=lambda design: getattr(design, needs) is not None)
        validations = validate(
            list(recipes.values()), scheme, make_folds(guide, scheme, folds, seed), level, threads, None
        )
        table = _ranked(*_of_validations(dict(zip(recipes, validations, strict=True))))
    table.attrs["scheme"] = scheme
    for item in given.values():
        if isinstance(item, Fit):
            item.cache["comparison"] = table.copy()
    return table


def ladder(
    model: Model | Fit, scheme: str | None = None, *, method: str | None = None, **options: Any
) -> pd.DataFrame:
    """`compare` for shared slopes, a varying baseline and varying slopes, with the rest of the model as it is.

    A rung that the formula lacks is added over space, and over time if there is a time column.
    """
    recipe = recipe_of(model, method)
    design = recipe.model.design
    if design.space is None and design.time is None:
        raise GeovaryError("The ladder needs something to vary over. Give the model space= or time=.")
    varying = "vary" if design.space is not None else "time"
    rungs: dict[str, Any] = {}
    steps = [
        (formula,) * 3 if part and _second_is_constant(design) else _rungs(formula, varying)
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
            rungs[name] = recipe.with_formulas(list(formulas))
        earlier = text
    table = compare(
        {name: rung for name, rung in rungs.items() if rung is not None},
        scheme=scheme,
        method=method,
        **options,
    )
    if isinstance(model, Fit):
        model.cache["comparison"] = table.copy()
    return table


def _second_is_constant(design: Design) -> bool:
    """Such as the chance of an extra zero. A bare formula that serves both parts grows in both."""
    first, second = (bool(formula.fixed or formula.terms) for formula in design.formulas)
    return not second and (first or not design.family.shares_formula)


def _rungs(formula: Formula, varying: str) -> tuple[Formula, Formula, Formula]:
    terms = [term for term in formula.terms if term.kind in AXES]
    shared = formula.without_fields()
    baseline = formula.without_varying(kinds=AXES).with_options(AXES, correlated=None)
    if not any(term.has_baseline for term in terms):
        kinds = dict.fromkeys(term.kind for term in terms) or [varying]
        baseline = shared.plus(" + ".join(f"{kind}(1)" for kind in kinds))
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
            "Give at least two models to compare, as in gv.compare(shared=first, varying=second)."
        )
    return given


def _require_same_responses(designs: dict[Hashable, Design]) -> None:
    (first, ours), *others = designs.items()
    for name, theirs in others:
        a, b = ours.latent.response.values, theirs.latent.response.values
        if not np.array_equal(a, b):
            raise GeovaryError(
                f"{first!r} models {len(a):,} values of {ours.response}, and {name!r} {len(b):,} of {theirs.response}, "
                "which are not the same. Fit both to the same rows in the same order, with the same response: "
                'in place of log(y), use family="lognormal".'
            )
        if _measure(ours) != _measure(theirs):
            raise GeovaryError(
                f"{first!r} ({ours.family.name}) gives {_measure(ours)} and {name!r} ({theirs.family.name}) gives "
                f"{_measure(theirs)}, so their log scores cannot be compared. Compare their rmse from "
                "gv.cross_validate."
            )


def _measure(design: Design) -> str:
    family = design.family
    if family.discrete:
        return "probabilities"
    has_atom = family.name == "tweedie" or "presence" in family.parts
    return "a probability for each zero" if has_atom and (design.values == 0).any() else "densities"


_Compared = tuple[list[dict[str, Any]], dict[Hashable, Array], Array | None]


def _of_fits(fits: dict[Hashable, Fit]) -> _Compared:
    kinds = {
        (fit.method, tuple(c.name for c in fit.design.fixed) if fit.method == "reml" else ())
        for fit in fits.values()
    }
    # A restricted likelihood is of other data whenever the fixed effects differ.
    shown = ("aic", "caic", "dic", "waic") if len(kinds) == 1 else ("caic", "dic", "waic")
    rows, losses = [], {}
    for name, fit in fits.items():
        criteria, losses[name] = fit.criteria(), -pointwise(fit.posterior).loo
        row = {"model": name, **{key: criteria[key] for key in shown if key in criteria}}
        rows.append(
            {**row, "log_score": losses[name].mean(), "note": " ".join(fit.posterior.diagnostics.problems)}
        )
    return rows, losses, None


def _of_validations(validations: dict[Hashable, Validation]) -> _Compared:
    """Only the rows that every model predicted count, so a failed fold favours none."""
    _require_same_responses({name: v.design for name, v in validations.items()})
    everywhere = np.flatnonzero(
        np.bincount(np.concatenate([v.positions for v in validations.values()])) == len(validations)
    )
    shared = {name: v.rows[np.isin(v.positions, everywhere)] for name, v in validations.items()}
    fold, first = next(iter(shared.values())).fold.to_numpy(), next(iter(validations.values()))
    if not len(fold) or any(not np.array_equal(rows.fold, fold) for rows in shared.values()):
        raise GeovaryError(
            f"{listing(validations)} have different folds. Give the models to gv.compare(..., scheme=)."
        )
    rows = []
    for name, validation in validations.items():
        notes = [f"Fold {k}: {why}" for k, why in {**validation.doubts, **validation.failures}.items()]
        rows.append({"model": name, **scores(shared[name], False).estimate, "note": " ".join(notes)})
    losses = {name: -table.log_density.to_numpy() for name, table in shared.items()}
    return rows, losses, None if first.scheme == "random" else fold


def _ranked(rows: list[dict[str, Any]], losses: dict[Hashable, Array], blocks: Array | None) -> pd.DataFrame:
    best = min(losses.values(), key=np.mean)
    for row in rows:
        if row["model"] in losses:
            row["difference"], row["difference_se"] = mean_and_error(losses[row["model"]] - best, blocks)
    table = pd.DataFrame(rows).sort_values("log_score", kind="stable", ignore_index=True)
    return table[[*table.columns.drop("note"), "note"]]
