"""Whether the covariates can tell their slopes apart, overall and place by place."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.assess.lines import Doubt, Line
from geovary.assess.places import neighbourhoods
from geovary.design import Design
from geovary.design.effects import Effect, FixedColumn
from geovary.errors import listing
from geovary.results.fit import Fit

_INFLATION_THAT_MATTERS = 10.0
# A covariate hardly varies in a place when its sd there is below this share of its overall sd.
_FLAT = 0.1


def collinearity(fit: Fit) -> Line | None:
    inflation = variance_inflation(fit)
    if not inflation:
        return None
    worst = max(inflation.values())
    if worst <= _INFLATION_THAT_MATTERS:
        return Line("collinearity", "pass", f"The largest variance inflation is {worst:.1f}.", "", worst)
    terms = [name for name, value in inflation.items() if value > _INFLATION_THAT_MATTERS]
    names = listing(terms)
    finding = (
        f"{names} can be nearly predicted from the other covariates (variance inflation up to {worst:,.0f})."
    )
    advice = "Their separate slopes and maps are unstable, though predictions are not. Drop or combine some."
    coefficients = dict.fromkeys(c.coefficient for c in fit.design.fixed if c.term in terms)
    doubts = tuple(
        Doubt(f"{name} is nearly collinear with other covariates", name=name) for name in coefficients
    )
    return Line("collinearity", "fail", finding, advice, worst, doubts)


def variance_inflation(fit: Fit) -> dict[str, float]:
    """Fox and Monette's generalised factor per column, for each term against those of other variables.

    A power or an interaction is bound to resemble its own variables, so those are not held against it.
    """
    latent = fit.posterior.model
    inflation: dict[str, float] = {}
    for part, matrix in enumerate(latent.matrices):
        own = [(j, c) for j, c in enumerate(fit.design.fixed) if c.part == part and c.variables]
        if len({c.variables for _, c in own}) < 2:
            continue
        columns = matrix[:, [j for j, _ in own]]
        mean = np.asarray(columns.mean(axis=0)).ravel()
        covariance = (columns.T @ columns).toarray() / columns.shape[0] - np.outer(mean, mean)
        sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        correlation = covariance / np.outer(sd, sd)
        for term, variables in {c.term: set(c.variables) for _, c in own}.items():
            ours = [k for k, (_, c) in enumerate(own) if c.term == term]
            others = [k for k, (_, c) in enumerate(own) if not variables & set(c.variables)]
            if others:
                across = _whitening(correlation, ours).T @ correlation[np.ix_(ours, others)]
                canonical = np.linalg.svd(across @ _whitening(correlation, others), compute_uv=False)
                factor = np.exp(-np.log(np.maximum(1 - canonical**2, 1e-12)).sum() / max(len(across), 1))
                inflation[term] = max(float(factor), inflation.get(term, 1.0))
    return inflation


def _whitening(correlation: Array, chosen: list[int]) -> Array:
    values, vectors = np.linalg.eigh(correlation[np.ix_(chosen, chosen)])
    kept = values > 1e-9
    return vectors[:, kept] / np.sqrt(values[kept])


def multiplier(contribution: Sparse, field: Sparse) -> Array:
    """The column by which an effect's field is multiplied in each row."""
    return contribution.multiply(field).sum(axis=1) / np.maximum(field.multiply(field).sum(axis=1), 1e-300)


def local_information(fit: Fit) -> Line | None:
    design = fit.design
    factors = {(c.part, c.name) for c in design.coefficients if c.factor}
    slopes = {
        design.family.labelled(effect.part, effect.column): effect
        for effect in design.effects
        if effect.kind in ("space", "spacetime")
        and effect.column != "Intercept"
        and (effect.part, effect.coefficient) not in factors
    }
    if not slopes:
        return None
    place, graph, labels = neighbourhoods(fit)
    size = graph.shape[0]
    own = sparse.csr_array((np.ones(len(place)), (place, np.arange(len(place)))), shape=(size, len(place)))
    around = graph + sparse.eye_array(size)
    findings, worst, confounded = [], 0.0, {}
    for name, effect in slopes.items():
        column = column_of(design, effect)
        column = (column - column.mean()) / max(column.std(), 1e-300)
        sums = own @ np.column_stack([np.ones(len(column)), column, column**2])
        has_data, several = sums[:, 0] > 0, sums[:, 0] > 1
        flat = _is_flat(sums) & several
        worst = max(worst, float(flat.sum() / max(several.sum(), 1)))
        if _is_flat(around @ sums)[has_data].mean() > 0.5:
            confounded[name] = effect
        if flat.any():
            shown = "" if labels is None or flat.all() else f" ({listing(labels[flat], int(flat.sum()))})"
            among = "places" if several.all() else "places with several rows"
            findings.append(f"{name} hardly varies within {flat.sum():,} of {several.sum():,} {among}{shown}")
    rows = np.bincount(place, minlength=size)
    if rows.max() == 1:
        findings.append("No place has more than one row, so a local slope comes from comparing neighbours")
    elif (rows < 2).any():
        findings.append(f"{(rows < 2).sum():,} of {size:,} places have one row or none")
    if confounded:
        finding = (
            f"{listing(confounded)} hardly varies even among neighbours, so its local slope cannot be told"
        )
        advice = "Give it a shared slope, or read its map as the pattern of the baseline."
        doubts = tuple(
            Doubt(f"{name} hardly varies among neighbours", "local", effect.coefficient, effect.part)
            for name, effect in confounded.items()
        )
        return Line("local information", "fail", f"{finding} from the baseline.", advice, worst, doubts)
    if findings:
        advice = "There the local slope is borrowed from neighbours: read it as regional, with its interval."
        return Line("local information", "note", "; ".join(findings) + ".", advice, worst)
    return Line(
        "local information", "pass", "Each covariate with a local slope varies in every place.", "", worst
    )


def column_of(design: Design, effect: Effect) -> Array:
    for j, column in enumerate(design.fixed):
        if (column.part, column.name) == (effect.part, effect.column):
            return design.latent.matrices[effect.part] @ np.eye(1, design.latent.size, j)[0]
    table = design.table[design.observed]
    return multiplier(design.contribution(effect, table), design.effect_matrix(effect, table))


def _is_flat(sums: Array) -> Array:
    count = np.maximum(sums[:, 0], 1e-300)
    return sums[:, 2] / count - (sums[:, 1] / count) ** 2 < _FLAT**2


def stands_alone(design: Design, column: FixedColumn) -> bool:
    """The linear part of a curve, a power or an interaction is not an effect that can be read by itself."""
    others = [e.variables for e in design.effects if e.kind == "smooth" and e.part == column.part]
    same = (column.part, column.term) if not column.column.measures else None
    others += [
        c.variables
        for c in design.fixed
        if c is not column and c.part == column.part and (c.part, c.term) != same
    ]
    return not any(set(column.variables) & set(variables) for variables in others)
