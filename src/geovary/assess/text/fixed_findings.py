"""The sentence for each term of the fixed effects."""

from typing import Any, TypeAlias

import numpy as np
from scipy.special import chdtrc

from geovary.assess.checks.dispersion import is_binary
from geovary.assess.observed.model_columns import stands_alone
from geovary.assess.text.amounts import effect_scale, per_words
from geovary.assess.text.captions import outcome_name
from geovary.assess.wording import column_words, in_part
from geovary.design.assembly.effects import FixedColumn
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import clauses, joined, sentences, tr

# A term's columns, each with its row of the table of fixed effects.
Members: TypeAlias = list[tuple[FixedColumn, Any]]
# A factor with more levels has its highest and lowest named, and its clear ones counted.
_MOST_LEVELS = 12


def is_clear(row: Any) -> bool:
    return bool(row.lower > 0 or row.upper < 0)


def jointly_clear(fit: FittedModel, members: Members) -> bool:
    """Whether these effects are clearly not all zero, by Wald's test. That can hold though none is clear alone."""
    columns = [j for j, column in enumerate(fit.design.fixed) if any(column is own for own, _ in members)]
    estimates = np.array([row.estimate for _, row in members])
    covariance = fit.posterior.covariance(fit.design.fixed_matrix[columns])
    sd = np.sqrt(np.diag(covariance))
    if not (np.isfinite(covariance).all() and np.isfinite(estimates).all() and (sd > 0).all()):
        return False
    z = estimates / sd
    return bool(chdtrc(len(z), z @ np.linalg.pinv(covariance / np.outer(sd, sd)) @ z) < 0.05)


def term_is_clear(fit: FittedModel, members: Members) -> bool:
    return any(is_clear(row) for _, row in members) or (len(members) > 1 and jointly_clear(fit, members))


def term_finding(fit: FittedModel, members: Members, doubted: bool) -> str:
    column = members[0][0].column
    if not stands_alone(fit.design, members[0][0]) or len(column.factors) > (0 if column.measures else 1):
        return _entangled(fit, members)
    return _slope(fit, *members[0], doubted) if column.measures else _factor(fit, members)


def _slope(fit: FittedModel, column: FixedColumn, row: Any, doubted: bool) -> str:
    scale = effect_scale(fit, column.part, column.column.measures)
    figures = {
        **scale.interval(row),
        "unit": effect_scale(fit, column.part).unit,
        "per": tr("where it is 1, against 0") if column.dummy else per_words(scale.step),
    }
    if scale.ratio:
        reading = tr("{unit} {estimate} {per} (95% interval {lower} to {upper})", **figures)
    else:
        figures["estimate"] = "+" * bool(row.estimate >= 0) + figures["estimate"]
        reading = tr("{estimate} in {unit} {per} (95% interval {lower} to {upper})", **figures)
    values = {"name": column.name, "response": _affected(fit, column.part), "reading": reading}
    if not is_clear(row):
        return tr("Overall, {name} has no clear association with {response}: {reading}.", **values)
    sign = fit.design.family.predictors[column.part].sign
    if not (sign or fit.design.family.categorical):
        values["response"] = tr("values of {subject}", subject=values["response"])
    elif _is_yes_or_no(fit):
        values["response"] = tr("chances of {subject}", subject=values["response"])
    rises = (row.estimate > 0) != (sign < 0)
    if rises and doubted:
        return tr("Overall, higher {name} seems to go with higher {response}: {reading}.", **values)
    if rises:
        return tr("Overall, higher {name} goes with higher {response}: {reading}.", **values)
    if doubted:
        return tr("Overall, higher {name} seems to go with lower {response}: {reading}.", **values)
    return tr("Overall, higher {name} goes with lower {response}: {reading}.", **values)


def _is_yes_or_no(fit: FittedModel) -> bool:
    return is_binary(fit) and not fit.design.family.categorical


def _affected(fit: FittedModel, part: int) -> str:
    """The response, if the predictor is known to move its mean. Otherwise what the predictor describes."""
    family = fit.design.family
    predictor = family.predictors[part]
    if family.survival:
        return tr("hazard")
    if family.categorical and not predictor.sign:
        return tr("probability of {subject}", subject=predictor.subject(outcome_name(fit)))
    return outcome_name(fit) if predictor.sign else predictor.subject(outcome_name(fit))


def _factor(fit: FittedModel, members: Members) -> str:
    first = members[0][0]
    scale = effect_scale(fit, first.part, ratio=first.reference is not None)
    values = {"factor": first.levels[0].factor, "unit": scale.unit, "reference": first.reference}
    clear = sum(is_clear(row) for _, row in members)
    if first.reference is not None and len(members) <= _MOST_LEVELS:
        values["subject"] = _affected(fit, first.part)
        if _is_yes_or_no(fit):
            values["subject"] = tr("the chance of {subject}", subject=values["subject"])
        values["levels"] = clauses(
            tr(
                "{level}, against {reference}, {reading}",
                level=c.level,
                reference=c.reference,
                reading=scale.reading(row),
            )
            for c, row in members
        )
        if term_is_clear(fit, members):
            return tr(
                "Overall, {subject} differs by {factor} ({unit}, with 95% intervals): {levels}.", **values
            )
        return tr(
            "Overall, {subject} does not clearly differ by {factor} ({unit}, with 95% intervals): {levels}.",
            **values,
        )
    for name, pick in ("highest", max), ("lowest", min):
        column, row = pick(members, key=lambda member: member[1].estimate)
        values[name] = tr("{level}, {reading}", level=column.level, reading=scale.reading(row))
    if first.reference is None:
        return tr(
            "By {factor} ({unit}, with 95% intervals), the highest is {highest}, and the lowest {lowest}.",
            **values,
        )
    return tr(
        "By {factor} ({unit}, against {reference}, with 95% intervals), the highest is {highest}, and the lowest "
        "{lowest}. Of its {others:,} other levels, {clear:,} differ clearly: see the table of global effects.",
        **values,
        others=len(members),
        clear=clear,
    )


def _entangled(fit: FittedModel, members: Members) -> str:
    """The sentence for a part of a curve or an interaction, whose coefficient gives no direction by itself."""
    first, clear = members[0][0], [(column, row) for column, row in members if is_clear(row)]
    caveat = tr("It must be read with every other term that holds {names}.", names=joined(first.variables))
    if not clear:
        term = in_part(fit, first.part, first.term)
        if term_is_clear(fit, members):
            text = tr(
                "The term {term} is clearly apart from zero as a whole, though none of its parts is alone.",
                term=term,
            )
            return sentences(text, caveat)
        return sentences(tr("The term {term} is not clearly apart from zero.", term=term), caveat)
    # The cells of factors with no reference are levels of the predictor, and no differences.
    scale = effect_scale(
        fit, first.part, first.column.measures, bool(first.column.measures or first.reference)
    )
    shown = [
        tr("{level}, {reading}", level=column_words(column.column), reading=scale.reading(row))
        for column, row in clear[:_MOST_LEVELS]
    ]
    if len(clear) > _MOST_LEVELS:
        shown.append(tr("and {more:,} more in the table of global effects", more=len(clear) - _MOST_LEVELS))
    values = {"term": first.term, "unit": scale.unit, "effects": clauses(shown)}
    if scale.ratio:
        text = tr(
            "The term {term} is clearly apart from zero (as a factor in the {unit}, with 95% intervals): {effects}.",
            **values,
        )
    else:
        text = tr(
            "The term {term} is clearly apart from zero (in {unit}, with 95% intervals): {effects}.", **values
        )
    return sentences(text, caveat)
