"""How far a fit's conclusions depend on its priors, and on its neighbours or mesh."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.assess.refits import Refit, refit_of
from geovary.assess.variation.verdicts import bare_verdicts
from geovary.assess.wording import WHERE, in_part, subject_of
from geovary.design import Design
from geovary.design.specification.model_formula import formula_text
from geovary.errors import GeovaryError
from geovary.parallel import run_all
from geovary.parameters.priors import NARROW_SD, WIDE_SD, pc
from geovary.results.estimates.parameter_tables import fixed_table
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.linear import moments_of
from geovary.results.tabulation.summary_columns import Columns, joined
from geovary.sparse.threads import serial_blas
from geovary.terms import Term
from geovary.translation import in_words, speaking, tr, tr_as

_PRIOR_STEP = 3
# An interval that ends near zero crosses it at any touch. A sign has changed if the estimate also moved this many sds.
_MOVE_THAT_MATTERS = 0.5
COLUMNS = ["variant", "conclusion", "before", "after", "changed", "shift"]


class Conclusion(NamedTuple):
    """One claim of a fit, about a single quantity or, if `local`, about a coefficient in every place and period.

    `readings` has a word for each of the estimates, such as "positive" or "varies".
    """

    readings: Array
    estimate: Array
    sd: Array
    local: bool = False


def sensitivity(
    fit: FittedModel,
    level: float = 0.95,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    threads: int | None = None,
) -> pd.DataFrame:
    """Refits each variant, and sets its conclusions beside the fit's, with those that changed first.

    `variants` maps a name to the arguments of the model that differ, as in {"rook": {"space": rook_map}}.
    """
    table = pd.DataFrame(sensitivity_rows(fit, level, variants, threads), columns=COLUMNS)
    return table.astype({"changed": bool})


@serial_blas()
@speaking("en")  # programs read the table, and each conclusion is matched with its like by its English
def sensitivity_rows(
    fit: FittedModel,
    level: float = 0.95,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    threads: int | None = None,
) -> list[tuple[Any, ...]]:
    """The rows of `sensitivity`, whose words can still be given in another language."""
    arguments.tail(level)
    variants = {**_other_priors(fit), **_other_spaces(fit)} if variants is None else variants
    if not isinstance(variants, Mapping) or not all(isinstance(v, Mapping) for v in variants.values()):
        raise GeovaryError(
            'Write variants as {"name": {"space": other_map}}, with the arguments of the model to change.'
        )
    before, refit = _conclusions(fit, level), refit_of(fit)
    outcomes = run_all(
        _refit, [(refit, dict(changes), level, threads) for changes in variants.values()], threads, alike=True
    )
    rows: list[tuple[Any, ...]] = []
    for name, outcome in zip(variants, outcomes, strict=True):
        if outcome.error is not None:
            rows.append(
                (
                    name,
                    tr("the fit"),
                    tr("succeeded"),
                    tr("failed: {reason}", reason=outcome.message),
                    True,
                    np.nan,
                )
            )
        else:
            rows += [(name, *row) for row in _differences(before, outcome.unwrap())]
    return sorted(rows, key=lambda row: not row[COLUMNS.index("changed")])


def _other_priors(fit: FittedModel) -> dict[str, dict[str, Any]]:
    """Variants with wider and narrower priors on the sds; or, for a fit without priors, one with them."""
    design = fit.design
    if not any(h.fixed is None and h.parameter == "sd" for e in design.effects for h in e.hypers):
        return {}
    if fit.plug_in:
        return {tr("with priors"): {"method": "bayes"}}

    def stretched(term: Term, part: int, factor: float) -> Term:
        if term.sd is not None or "prior" not in term.accepted():
            return term
        if not isinstance(prior := term.prior, pc):
            is_matern = term.over_space and design.space is not None and not design.space.discrete
            default = WIDE_SD if is_matern and factor > 1 else NARROW_SD
            prior = pc(default.limit * design.units[part], default.probability)
        return term.with_options(prior=pc(prior.limit * factor, prior.probability))

    return {
        name: {
            "formula": formula_text(
                [
                    replace(f, terms=tuple(stretched(t, part, factor) for t in f.terms))
                    for part, f in enumerate(design.formulas)
                ]
            )
        }
        for name, factor in ((tr("wider priors"), _PRIOR_STEP), (tr("narrower priors"), 1 / _PRIOR_STEP))
    }


def _other_spaces(fit: FittedModel) -> dict[str, dict[str, Any]]:
    """A variant for each of the domain's alternatives, if any field depends on its structure."""
    space, effects = fit.design.space, fit.design.effects
    if space is None or not any(e.structured_in_space or (e.over_space and e.over_time) for e in effects):
        return {}
    return {name: {"space": other} for name, other in space.alternatives(fit.design.table)}


@serial_blas()
def _refit(job: tuple[Refit, dict[str, Any], float, int | None]) -> dict[str, Conclusion]:
    refit, changes, level, threads = job
    refit = replace(refit, method=changes.get("method", refit.method))
    changes = {name: value for name, value in changes.items() if name != "method"}
    return _conclusions((refit.changed(**changes) if changes else refit).fit(threads), level)


def _conclusions(fit: FittedModel, level: float) -> dict[str, Conclusion]:
    design, found = fit.design, {}
    fixed = fixed_table(fit)
    for j, column in enumerate(design.fixed):
        if column.name != "Intercept":
            subject = tr("the global effect of {name}", name=column.name)
            found[in_part(fit, column.part, subject)] = _signs(fixed.iloc[[j]], level)
    for piece, (verdict, estimate, sd) in bare_verdicts(fit, level).items():
        subject = subject_of(fit, piece.predictor, piece.name)
        name = tr("whether {subject} varies {where}", subject=subject, where=WHERE[piece.kind])
        found[name] = Conclusion(np.array([verdict]), np.array([estimate]), np.array([sd]))
    local = _local_matrices(design)
    chunks: list[list[Columns]] = [[] for _ in local]
    for i, one in moments_of(fit.posterior, list(local.values()), skew=True):
        chunks[i].append({"estimate": one.mean, "sd": one.sd, "p_positive": one.exceedance(0.0)})
    for (part, name), own in zip(local, chunks, strict=True):
        baseline = name == "Intercept"
        subject = tr("the baseline's deviation") if baseline else tr("the local effect of {name}", name=name)
        found[in_part(fit, part, subject)] = _signs(pd.DataFrame(joined(own)), level, local=True)
    return found


def _local_matrices(design: Design) -> dict[tuple[int, str], Sparse]:
    """By part and name, each local slope in every place and period, and the baseline's deviation likewise."""
    return {
        (c.part, c.name): design.coefficient_matrix(
            c, design.coefficient_grid(c), set(c.kinds) - {"global"} if c.name == "Intercept" else None
        )
        for c in design.coefficients
        if c.varies and (c.over_space or c.over_time)
    }


def _signs(table: pd.DataFrame, level: float, local: bool = False) -> Conclusion:
    """Whether each interval lies above or below zero, which its probability tells without the cost of its ends."""
    tail, positive = arguments.tail(level), table["p_positive"]
    readings = np.select([positive > 1 - tail, positive < tail], ["positive", "negative"], "undecided")
    return Conclusion(readings, table["estimate"].to_numpy(), table["sd"].to_numpy(), local)


def _differences(before: dict[str, Conclusion], after: dict[str, Conclusion]) -> Iterator[tuple[Any, ...]]:
    for name, old in before.items():
        new = after.get(name)
        if new is None or len(new.readings) != len(old.readings):
            yield name, _in_words(old), tr("not comparable"), False, np.nan
            continue
        moves = np.abs(new.estimate - old.estimate) / np.maximum(old.sd, 1e-300)
        changed = (old.readings != new.readings) & ((moves > _MOVE_THAT_MATTERS) | (not old.local))
        after_words = _in_words(new)
        if old.local and changed.any():
            after_words = tr("{readings} ({count:,} changed)", readings=after_words, count=changed.sum())
        yield name, _in_words(old), after_words, bool(changed.any()), float(moves.max())


def _in_words(conclusion: Conclusion) -> str:
    if not conclusion.local:
        reading = str(conclusion.readings[0])
        return tr_as("sign", "positive") if reading == "positive" else in_words(reading)
    counts = {word: np.sum(conclusion.readings == word) for word in ("positive", "negative", "undecided")}
    return tr("{positive:,} positive, {negative:,} negative, {undecided:,} undecided", **counts)
