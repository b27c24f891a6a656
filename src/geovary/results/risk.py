"""Disease mapping: relative risks, rates and the parts of the spatial effect."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from geovary import arguments
from geovary.arrays import Array, Sparse
from geovary.design import Design
from geovary.design.expressions import sources_of
from geovary.domains.areas import Areas
from geovary.errors import GeovaryError, listing
from geovary.families.links import LINKS
from geovary.results.grouping import summing
from geovary.results.mean import Mean
from geovary.results.predictors import Predictors, predictors
from geovary.results.tables import Columns, joined, keyed

if TYPE_CHECKING:
    from geovary.results.fit import Fit

LEVELS = ("low", "probably low", "uncertain", "probably high", "high")
_CUTS = (0.05, 0.2, 0.8, 0.95)
# Totals alone cannot tell expected counts from thousands of people with about one case each.
_EXPECTED = re.compile(r"expect|esperad|期望|^(log[_.]?)?e$")
_PEOPLE = re.compile(r"(?<![a-z])(log)?pop|person|people|habitant|resident|人口")


def risk(
    fit: "Fit",
    threshold: float,
    average: str | None,
    reference: float | None,
    population: str | None,
    per: float,
    level: float,
) -> pd.DataFrame:
    design, tail = fit.design, arguments.tail(level)
    threshold = arguments.positive("threshold", threshold)
    per = arguments.positive("per", per)
    arguments.choice("average", average, (None, "time"))
    _require_risk_model(design)

    rows = predictors(fit, offset=False)
    exposure = exposure_of(design)
    if reference is None:
        reference = _reference(design, exposure)
    reference = arguments.positive("reference", reference)
    keys, cell = _cells(design, by_period=design.axis is not None and average is None)
    link = design.family.links[0] if len(design.family.parts) == 1 else "log"
    matrix, shift = _pooled(rows, exposure, cell, keys, link)

    mean = Mean(lambda eta, _: LINKS[link].inverse(eta[0]), (link,))
    summarise = mean.plug_in_columns if fit.plug_in else mean.posterior_columns
    bounded = link != "log" and threshold * reference >= 1
    limit = np.inf if bounded else LINKS[link].forward(np.array(threshold * reference))
    found = joined(
        {
            **summarise(chunk, tail),
            "p_exceed": np.zeros(len(chunk.mean)) if bounded else chunk.exceedance(float(limit)),
        }
        for chunk in fit.posterior.moments([matrix], shift[None], skew=True)
    )
    columns: dict[str, Any] = {name: found[name] / reference for name in ("estimate", "sd", "lower", "upper")}
    columns["p_exceed"] = found["p_exceed"]
    columns["risk_level"] = pd.Categorical.from_codes(
        np.digitize(found["p_exceed"], _CUTS), LEVELS, ordered=True
    )
    columns |= _spatial_effects(fit, keys)
    if (people := _people(fit, exposure, population)) is not None:
        exposed, counted = (np.bincount(cell, values, len(keys)) for values in (exposure, people))
        overall = np.full(len(keys), exposure.sum() / people.sum())
        factor = per * np.divide(exposed, counted, out=overall, where=counted > 0)
        columns |= {f"rate{end}": factor * found[name] for name, end in _RATE_COLUMNS.items()}
    table = keyed(keys, columns | {"n_rows": np.bincount(cell, minlength=len(keys))})
    table.attrs["reference"] = reference
    return table


_RATE_COLUMNS = {"estimate": "", "sd": "_sd", "lower": "_lower", "upper": "_upper"}


def _require_risk_model(design: Design) -> None:
    if not isinstance(design.space, Areas):
        raise GeovaryError(
            "A risk is given per area, and this fit has none. Use fit.predict, or fit with space=gv.Areas(...)."
        )
    if design.family.links == ("identity",):
        raise GeovaryError(
            f"A relative risk needs counts or proportions, and {design.response!r} was fitted as "
            f'{design.family.name}. Fit family="nbinom2", "poisson" or "binomial", or use fit.coef("Intercept").'
        )


def exposure_of(design: Design) -> Array:
    """What multiplies each row's rate: exp of its offset, or its trials."""
    rows = design.rows()
    if design.family.takes_trials or "log" not in design.family.links:
        return np.ones(len(design.table)) if rows.trials is None else np.asarray(rows.trials, float)
    return np.exp(rows.offset[design.family.offset_part])


def _reference(design: Design, exposure: Array) -> float:
    overall = float(design.values[design.observed].sum() / exposure[design.observed].sum())
    return 1.0 if _holds_expected_counts(design, overall) else overall


def _holds_expected_counts(design: Design, overall: float) -> bool:
    """The offset is the log of one column that is named so, or else totals within a factor of two of the cases."""
    offsets = design.formulas[design.family.offset_part].offsets
    plain = len(offsets) == 1 and all(node.kind in ("name", "call") for node in offsets[0].walk())
    if not (plain and "log" in design.family.links):
        return False
    name = " ".join(sources_of(offsets[0])).casefold()
    if _PEOPLE.search(name) and not _EXPECTED.search(name):
        return False
    return bool(_EXPECTED.search(name)) or 0.5 <= overall <= 2


def _people(fit: "Fit", exposure: Array, population: str | None) -> Array | None:
    """The population of each row: as named, or the trials, or the one column that the offset is the log of."""
    design = fit.design
    if population is not None:
        column = fit.model.column(population)
        people = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if np.any(bad := ~(np.isfinite(people) & (people >= 0))) or not people.any():
            raise GeovaryError(
                f"population={population!r} must count people in every row, but rows "
                f"{listing(column.index[bad])} hold {listing(column[bad])}. Mend them, or name another column."
            )
        return people
    if design.family.takes_trials:
        return exposure
    sources = {
        name for node in design.formulas[design.family.offset_part].offsets for name in sources_of(node)
    }
    if len(sources) != 1 or _reference(design, exposure) == 1.0:
        return None
    people = pd.to_numeric(design.table[sources.pop()], errors="coerce").to_numpy(float, na_value=np.nan)
    if design.values[design.observed].sum() >= 0.5 * people[design.observed].sum():
        return None  # with a case for every other one, the column counts hundreds or thousands of people
    return (
        people if np.allclose(people * exposure.sum(), exposure * people.sum(), rtol=1e-8, atol=0) else None
    )


def _cells(design: Design, by_period: bool) -> tuple[pd.DataFrame, Array]:
    """Every area of the map, by every period if asked, and the one that each row of the data lies in."""
    ids, column = design.space.ids, design.place_columns[0]
    area = design.space.locate(design.table[column])
    if not by_period:
        return pd.DataFrame({column: ids}), area
    labels = design.axis.labels
    keys = {column: ids.repeat(len(labels)), design.time: labels[np.tile(np.arange(len(labels)), len(ids))]}
    return pd.DataFrame(keys), area * len(labels) + design.axis.locate(design.table[design.time])


def _pooled(
    rows: Predictors, exposure: Array, cell: Array, keys: pd.DataFrame, link: str
) -> tuple[Sparse, Array]:
    """The link of each cell's rate as shift + matrix @ x.

    That is exact for a cell of one row. For several, such as age groups, it is the tangent at the estimate.
    """
    design, x = rows.design, rows.posterior.estimate
    family, theta = design.family, rows.posterior.theta[: len(design.latent.family_hypers)]
    exposed = np.bincount(cell, exposure, len(keys))
    filled = exposed > 0
    share = exposure / np.where(filled, exposed, 1)[cell]
    eta = rows.at(x)
    rate = np.where(filled, np.bincount(cell, share * family.mean(eta, theta), len(keys)), 0.5)
    value = LINKS[link].forward(np.clip(rate, 1e-300, None if link == "log" else 1 - 1e-16))
    share = share / LINKS[link].jet(value, 1)[1][cell]
    slopes = family.mean_derivatives(eta, theta)[0]
    matrix = sum(summing(cell, share * s, len(keys)) @ m for s, m in zip(slopes, rows.matrices, strict=True))

    if not filled.all():
        # A cell without rows has its own baseline, and the data's average of everything else.
        baseline, weights = _baseline(design, keys), exposed / exposed.sum()
        fixed = csr_array((weights @ matrix * (np.arange(len(x)) < design.latent.n_fixed))[None])
        empty = csr_array((~filled).astype(float)[:, None])
        matrix = matrix + diags_array((~filled).astype(float)) @ baseline + empty @ fixed
        value = np.where(filled, value, baseline @ x + weights @ (value - baseline @ x))
    return csr_array(matrix), value - matrix @ x


def _baseline_effects(design: Design) -> list[Any]:
    """The intercept's fields that the area and period alone determine."""
    main = Mean.of(design.family, 0).log_part or 0
    return [
        effect
        for effect in design.effects
        if effect.part == main
        and effect.column == "Intercept"
        and effect.per is None
        and effect.kind != "smooth"
        if effect.kind != "group" or tuple(effect.over) == design.place_columns
    ]


def _baseline(design: Design, keys: pd.DataFrame) -> Sparse:
    effects = [e for e in _baseline_effects(design) if design.time in keys.columns or "time" not in e.kind]
    return sum((design.effect_matrix(e, keys) for e in effects), csr_array((len(keys), design.latent.size)))


def _spatial_effects(fit: "Fit", keys: pd.DataFrame) -> Columns:
    design = fit.design
    areas = pd.DataFrame({design.place_columns[0]: design.space.ids})
    parts = dict.fromkeys(("structured", "unstructured"), csr_array((len(areas), design.latent.size)))
    for effect in _baseline_effects(design):
        if effect.kind == "group":
            parts["unstructured"] = parts["unstructured"] + design.effect_matrix(effect, areas)
        elif effect.kind == "space":
            for name, matrix in design.effect_parts(effect, areas).items():
                parts[name] = parts[name] + matrix
    parts["total"] = parts["structured"] + parts["unstructured"]
    columns: Columns = {}
    for name, matrix in parts.items():
        found = joined(
            {name: chunk.mean, f"{name}_sd": chunk.sd} for chunk in fit.posterior.moments([matrix])
        )
        columns |= {label: np.repeat(values, len(keys) // len(areas)) for label, values in found.items()}
    return columns
