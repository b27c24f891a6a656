"""How far a fit's conclusions depend on its priors, and on its neighbours or mesh."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.refits import Recipe, recipe_of
from geovary.assess.variation import WHERE, subject_of, varies
from geovary.design.formula import Term, formula_text
from geovary.domains.areas import Areas
from geovary.domains.mesh import Mesh
from geovary.errors import GeovaryError
from geovary.parallel import run_all
from geovary.parameters.priors import NARROW_SD, WIDE_SD, pc
from geovary.results.fit import Fit

_PRIOR_STEP = 3
# An interval that ends near zero crosses it at any touch. A sign has changed if the estimate also moved this many sds.
_MOVE_THAT_MATTERS = 0.5
_COLUMNS = ["variant", "conclusion", "before", "after", "changed", "shift"]


class Conclusion(NamedTuple):
    """readings: in words, one for each of the estimates."""

    readings: Array
    estimate: Array
    sd: Array
    local: bool = False


def sensitivity(
    fit: Fit,
    level: float = 0.95,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Refits each variant, and sets its conclusions beside the fit's, with those that changed first.

    `variants` maps a name to the arguments of the model that differ, as in {"rook": {"space": rook_map}}.
    """
    arguments.tail(level)
    variants = {**_other_priors(fit), **_other_spaces(fit)} if variants is None else variants
    if not isinstance(variants, Mapping) or not all(isinstance(v, Mapping) for v in variants.values()):
        raise GeovaryError(
            'Write variants as {"name": {"space": other_map}}, with the arguments of the model to change.'
        )
    before, recipe = _conclusions(fit, level), recipe_of(fit)
    outcomes = run_all(
        _refit, [(recipe, dict(changes), level, threads) for changes in variants.values()], threads
    )
    rows: list[tuple[Any, ...]] = []
    for name, outcome in zip(variants, outcomes, strict=True):
        if outcome.error is not None:
            rows.append((name, "the fit", "succeeded", f"failed: {outcome.message}", True, np.nan))
        else:
            rows += [(name, *row) for row in _differences(before, outcome.unwrap())]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"changed": bool})
    return table.sort_values("changed", ascending=False, kind="stable", ignore_index=True)


def _other_priors(fit: Fit) -> dict[str, dict[str, Any]]:
    design = fit.design
    if not any(h.fixed is None and h.parameter == "sd" for e in design.effects for h in e.hypers):
        return {}
    if fit.plug_in:
        return {"with priors": {"method": "bayes"}}

    def stretched(term: Term, factor: float) -> Term:
        if "sd" in term.options:
            return term
        prior = term.options.get("prior")
        if not isinstance(prior, pc):
            is_matern = isinstance(design.space, Mesh) and term.kind in ("space", "spacetime")
            default = WIDE_SD if is_matern and factor > 1 else NARROW_SD
            prior = pc(default.limit * design.unit, default.probability)
        return replace(term, options={**term.options, "prior": pc(prior.limit * factor, prior.probability)})

    return {
        name: {
            "formula": formula_text(
                [replace(f, terms=tuple(stretched(t, factor) for t in f.terms)) for f in design.formulas]
            )
        }
        for name, factor in (("wider priors", _PRIOR_STEP), ("narrower priors", 1 / _PRIOR_STEP))
    }


def _other_spaces(fit: Fit) -> dict[str, dict[str, Any]]:
    space = fit.design.space
    if not any(e.kind in ("space", "spacetime") and e.model != "iid" for e in fit.design.effects):
        return {}
    others = _other_neighbours(space) if isinstance(space, Areas) else _other_meshes(fit)
    return {name: {"space": other} for name, other in others}


def _other_neighbours(areas: Areas) -> Iterator[tuple[str, Areas]]:
    if areas.geometry is None:
        graph = (areas.adjacency != 0).astype(float)
        wider = ((graph + graph @ graph) != 0).astype(float).tolil()
        wider.setdiag(0)
        yield "neighbours of neighbours", Areas.from_graph(wider.tocsr(), areas.id, ids=areas.ids)
        return
    rule, k = "rook" if areas.rule == "queen" else "queen", min(6, areas.size - 1)
    for name, other in (
        (f"{rule} neighbours", areas.with_neighbours(rule)),
        (f"{k} nearest neighbours", areas.with_neighbours("knn", k=k)),
    ):
        if other.adjacency.nnz and (other.adjacency != areas.adjacency).nnz:
            yield name, other


def _other_meshes(fit: Fit) -> Iterator[tuple[str, Mesh]]:
    mesh, table = fit.design.space, fit.design.table
    for name, factor in ("finer mesh", 0.7), ("coarser mesh", 1.4):
        other = mesh.refined(factor)
        if other is None and mesh.barrier is None:  # given as triangles, or at the budget
            other = Mesh(
                table, mesh.coords, crs=mesh.crs or "planar", vertices=max(round(mesh.size / factor**2), 20)
            )
        if other is not None:
            yield name, other


def _refit(job: tuple[Recipe, dict[str, Any], float, int | None]) -> dict[str, Conclusion]:
    recipe, changes, level, threads = job
    recipe = replace(recipe, method=changes.get("method", recipe.method))
    changes = {name: value for name, value in changes.items() if name != "method"}
    return _conclusions((recipe.changed(**changes) if changes else recipe).fit(threads), level)


def _conclusions(fit: Fit, level: float) -> dict[str, Conclusion]:
    design, found = fit.design, {}
    parts = [f" in the {part} part" if len(design.family.parts) > 1 else "" for part in design.family.parts]
    fixed = fit.fixed(level)
    for j, column in enumerate(design.fixed):
        if column.name != "Intercept":
            found[f"the global effect of {column.name}{parts[column.part]}"] = _signs(fixed.iloc[[j]])
    for row in varies(fit, level).itertuples():
        conclusion = Conclusion(np.array([row.verdict]), np.array([row.estimate]), np.array([row.sd]))
        found[f"whether {subject_of(row)} varies {WHERE[row.over]}"] = conclusion
    for c in design.coefficients:
        if c.varies and (c.over_space or c.over_time):
            baseline = c.name == "Intercept"
            table = fit.coef(c.name, deviation=baseline, level=level, part=c.part)
            found[
                ("the baseline's deviation" if baseline else f"the local effect of {c.name}") + parts[c.part]
            ] = _signs(table, True)
    return found


def _signs(table: pd.DataFrame, local: bool = False) -> Conclusion:
    readings = np.select([table["lower"] > 0, table["upper"] < 0], ["positive", "negative"], "undecided")
    return Conclusion(readings, table["estimate"].to_numpy(), table["sd"].to_numpy(), local)


def _differences(before: dict[str, Conclusion], after: dict[str, Conclusion]) -> Iterator[tuple[Any, ...]]:
    for name, old in before.items():
        new = after.get(name)
        if new is None or len(new.readings) != len(old.readings):
            yield name, _in_words(old), "not comparable", False, np.nan
            continue
        moves = np.abs(new.estimate - old.estimate) / np.maximum(old.sd, 1e-300)
        changed = (old.readings != new.readings) & ((moves > _MOVE_THAT_MATTERS) | (not old.local))
        detail = f" ({changed.sum():,} changed)" if old.local and changed.any() else ""
        yield name, _in_words(old), _in_words(new) + detail, bool(changed.any()), float(moves.max())


def _in_words(conclusion: Conclusion) -> str:
    if not conclusion.local:
        return str(conclusion.readings[0])
    return ", ".join(
        f"{np.sum(conclusion.readings == word):,} {word}" for word in ("positive", "negative", "undecided")
    )
