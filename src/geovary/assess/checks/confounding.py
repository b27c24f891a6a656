"""Spatial confounding: a global slope that leans on a pattern which the baseline could equally claim.

The model assumes that its baseline is unrelated to the covariates. Giving it a covariate's own spatial pattern as a
further column drops that assumption, and leaves the slope to local differences (Mundlak's device). If the assumption
holds, the two slopes differ by a normal error whose variance is the difference of theirs (Hausman's test).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Z_95, Caveat, CheckRow
from geovary.assess.observed.case_deletion import covariance_with_entry, shift_p_value, with_columns
from geovary.assess.observed.model_columns import fixed_column, stands_alone
from geovary.assess.observed.places import neighbourhoods
from geovary.design.assembly.effects import FixedColumn
from geovary.results.criteria.pointwise_densities import central_posterior
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_NAME = "spatial confounding"
_WITHIN, _NEARBY = "within places", "between neighbours"
# In posterior sds of the slope.
_SHIFT_THAT_MATTERS = 2.0
# The share of a slope's precision that comes from the broad pattern.
_LEANING = 2 / 3
_HINT = 0.01
_SMOOTHING_STEPS = 4


class LocalSlope(NamedTuple):
    """A global slope estimated from one kind of local difference alone.

    Attributes:
        shift: its distance from the fit's slope, in posterior sds.
        share: the share of the fit's precision for that slope which is lost without the broad pattern.
    """

    column: FixedColumn
    differences: str
    finding: str
    shift: float
    p_value: float
    share: float


def spatial_confounding(fit: FittedModel) -> CheckRow | None:
    """Fails if a global slope changes, beyond chance, when it comes from local differences alone."""
    found = list(_contrasts(fit))
    if not found:
        return None
    share = max((c.share for c in found if c.differences == _NEARBY), default=0.0)
    moved = [c for c in found if abs(c.shift) > _SHIFT_THAT_MATTERS and c.p_value < _HINT]
    leaning = [c for c in found if c.differences == _NEARBY and c.share > _LEANING]
    # Where a slope leans on the pattern, local differences say little, so less is asked of them.
    failing = [c for c in moved if c.p_value < (_HINT if c in leaning else CHANCE) / len(found)]
    leaning += moved
    if not (failing or leaning):
        return CheckRow(
            _NAME, "pass", tr("Local differences give the same global slopes as the whole map."), "", share
        )
    # One sentence for a slope: that of its clearest disagreement.
    shown = list({c.column: c for c in sorted(failing or leaning, key=lambda c: -c.p_value)}.values())
    finding = sentences(*(c.finding for c in shown))
    caveats = tuple(
        Caveat(
            tr(
                "{name}'s slope leans on a spatial pattern that the baseline could equally claim",
                name=c.column.name,
            ),
            "global",
            c.column.coefficient,
            c.column.part,
        )
        for c in shown
    )
    if not failing:
        finding = sentences(
            finding, tr("Such a slope leans on a spatial pattern that the baseline could equally claim.")
        )
        advice = tr(
            "It stands only if nothing left out of the model shares that pattern. Report both estimates."
        )
        return CheckRow(_NAME, "note", finding, advice, share, caveats)
    finding = sentences(
        finding,
        tr(
            "Something left out of the model shares the covariate's spatial pattern, or it is measured "
            "with error."
        ),
    )
    advice = tr("Add the missing covariate if you have it. Otherwise report both estimates.")
    if any(c.differences == _WITHIN for c in shown):
        advice = sentences(
            advice,
            tr("To fit the slope within places, add a column that holds the covariate's mean in each place."),
        )
    return CheckRow(_NAME, "fail", finding, advice, share, caveats)


def _contrasts(fit: FittedModel) -> Iterator[LocalSlope]:
    design = fit.design
    parts = {e.part for e in design.effects if e.is_baseline and e.over_space}
    for j, column in enumerate(design.fixed):
        if column.part not in parts or not column.column.measures or not stands_alone(design, column):
            continue
        variance, estimate = covariance_with_entry(fit, j)[j], central_posterior(fit).estimate[j]
        if variance <= 0:
            continue
        for differences, patterns in _patterns(fit, fixed_column(design, j)):
            shift, wider = with_columns(fit, patterns, column.part).shift(j)
            if wider <= 0:
                continue
            local, reach = (estimate + shift) / column.scale, Z_95 * np.sqrt(variance + wider) / column.scale
            finding = _two_slopes(
                differences,
                name=design.family.labelled(column.part, column.name),
                overall=estimate / column.scale,
                local=local,
                lower=local - reach,
                upper=local + reach,
            )
            p_value, share = shift_p_value(fit, shift, wider), wider / (variance + wider)
            yield LocalSlope(column, differences, finding, shift / np.sqrt(variance), p_value, share)


def _two_slopes(differences: str, **values: object) -> str:
    if differences == _WITHIN:
        return tr(
            "The slope of {name} is {overall:.3g} overall, and {local:.3g} ({lower:.3g} to {upper:.3g}) from "
            "differences within places alone.",
            **values,
        )
    return tr(
        "The slope of {name} is {overall:.3g} overall, and {local:.3g} ({lower:.3g} to {upper:.3g}) from "
        "differences between neighbours alone.",
        **values,
    )


def _patterns(fit: FittedModel, values: Array) -> Iterator[tuple[str, Array]]:
    """The covariate's spatial patterns, (n, k): its mean in each row's place, then its means among neighbours."""
    place, graph = neighbourhoods(fit)[:2]
    values = values - values.mean()
    sums = np.column_stack([np.bincount(place, w, graph.shape[0]) for w in (values, np.ones(len(values)))])
    yield _WITHIN, _mean(sums)[place, None]
    near = wide = graph @ sums
    degree = np.maximum(graph.sum(axis=1), 1)[:, None]
    for _ in range(_SMOOTHING_STEPS):
        wide = (wide + graph @ (wide / degree)) / 2
    yield _NEARBY, np.column_stack([_mean(near), _mean(wide)])[place]


def _mean(sums: Array) -> Array:
    return sums[:, 0] / np.maximum(sums[:, 1], 1e-300)
