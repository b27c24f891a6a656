"""Whether the covariates can tell their slopes apart, overall and place by place."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.assess.checks.check_row import Caveat, CheckRow
from geovary.assess.observed.model_columns import column_of
from geovary.assess.observed.places import neighbourhoods
from geovary.errors import listing
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_INFLATION_THAT_MATTERS = 10.0
# A covariate hardly varies in a place when its sd there is below this share of its overall sd.
_FLAT = 0.1


def collinearity(fit: FittedModel) -> CheckRow | None:
    """Fails if a covariate can be nearly predicted from the others."""
    inflation = variance_inflation(fit)
    if not inflation:
        return None
    worst = max(inflation.values())
    if worst <= _INFLATION_THAT_MATTERS:
        return CheckRow(
            "collinearity",
            "pass",
            tr("The largest variance inflation is {worst:.1f}.", worst=worst),
            "",
            worst,
        )
    terms = [name for name, value in inflation.items() if value > _INFLATION_THAT_MATTERS]
    names = listing(terms)
    finding = tr(
        "{names} can be nearly predicted from the other covariates (variance inflation up to {worst:,.0f}).",
        names=names,
        worst=worst,
    )
    advice = tr(
        "Their separate slopes and maps are unstable, though predictions are not. Drop or combine some."
    )
    coefficients = dict.fromkeys(c.coefficient for c in fit.design.fixed if c.term in terms)
    caveats = tuple(
        Caveat(tr("{name} is nearly collinear with other covariates", name=name), name=name)
        for name in coefficients
    )
    return CheckRow("collinearity", "fail", finding, advice, worst, caveats)


def variance_inflation(fit: FittedModel) -> dict[str, float]:
    """Each term's variance inflation: Fox and Monette's generalised factor, per column of the term.

    A power or an interaction is bound to resemble its own variables, so it is compared only with the others.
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


def local_information(fit: FittedModel) -> CheckRow | None:
    """Fails if a covariate with a local slope hardly varies among neighbouring places."""
    design = fit.design
    factors = {(c.part, c.name) for c in design.coefficients if c.factor}
    slopes = {
        design.family.labelled(effect.part, effect.column): effect
        for effect in design.effects
        if effect.over_space and not effect.is_baseline and (effect.part, effect.coefficient) not in factors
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
            findings.append(_flat_places(name, flat, several, labels))
    rows = np.bincount(place, minlength=size)
    if rows.max() == 1:
        findings.append(
            tr("No place has more than one row, so a local slope comes from comparing neighbours.")
        )
    elif (rows < 2).any():
        findings.append(
            tr("{count:,} of {size:,} places have one row or none.", count=(rows < 2).sum(), size=size)
        )
    if confounded:
        finding = tr(
            "{names} hardly varies even among neighbours, so its local slope cannot be told from the baseline.",
            names=listing(confounded),
        )
        advice = tr("Give it a shared slope, or read its map as the pattern of the baseline.")
        caveats = tuple(
            Caveat(
                tr("{name} hardly varies among neighbours", name=name),
                "local",
                effect.coefficient,
                effect.part,
            )
            for name, effect in confounded.items()
        )
        return CheckRow("local information", "fail", finding, advice, worst, caveats)
    if findings:
        advice = tr(
            "There the local slope is borrowed from neighbours: read it as regional, with its interval."
        )
        return CheckRow("local information", "note", sentences(*findings), advice, worst)
    return CheckRow(
        "local information", "pass", tr("Each covariate with a local slope varies in every place."), "", worst
    )


def _flat_places(name: str, flat: Array, several: Array, labels: Array | None) -> str:
    """Only places with several rows count, since nothing can vary within one row."""
    named = (
        "" if labels is None or flat.all() else tr(" ({text})", text=listing(labels[flat], int(flat.sum())))
    )
    values = {"name": name, "flat": flat.sum(), "places": several.sum(), "named": named}
    if several.all():
        return tr("{name} hardly varies within {flat:,} of {places:,} places{named}.", **values)
    return tr("{name} hardly varies within {flat:,} of {places:,} places with several rows{named}.", **values)


def _is_flat(sums: Array) -> Array:
    """Whether a standardised covariate hardly varies in each place, from its count, sum and sum of squares there."""
    count = np.maximum(sums[:, 0], 1e-300)
    return sums[:, 2] / count - (sums[:, 1] / count) ** 2 < _FLAT**2
