"""What a fit found, in plain sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geovary.assess.checks.checklist import failed
from geovary.assess.observed.model_columns import stands_alone
from geovary.assess.text.captions import link_unit, outcome_name, ratio_name
from geovary.assess.text.cautions import joined, reasons
from geovary.assess.text.extremes import extremes, figures, label
from geovary.assess.variation.importance import importance
from geovary.assess.variation.variance_components import contribution_of, covariate_of
from geovary.assess.variation.verdicts import WHERE, in_part, subject_of, varies
from geovary.design.assembly.effects import FixedColumn
from geovary.formula.encoding.column_coding import Column
from geovary.formula.encoding.factors import key_of
from geovary.results.estimates.parameter_tables import fixed_table
from geovary.results.estimates.term_effects import term_effect
from geovary.results.model.fitted_model import FittedModel

# A factor with more levels has its highest and lowest named, and its clear ones counted.
_MOST_LEVELS = 12
_ON_GLOBAL = ("estimates", "intervals", "global")
_ON_LOCAL = ("estimates", "intervals", "local")


class Finding(NamedTuple):
    """A sentence about one term.

    Attributes:
        part, covariate: the predictor and the covariate whose share of the variance ranks the sentence.
        clear: it reports an effect, and not the lack of one.
    """

    text: str
    part: int
    covariate: str
    clear: bool


def findings(fit: FittedModel) -> list[str]:
    """The sentences: failed checks first, then the clear effects by their share of the variance, then the rest."""
    shares, verdicts, parts = importance(fit), varies(fit), fit.design.family.parts
    totals = shares[shares.part == "total"]
    share = {
        (getattr(row, "predictor", parts[0]), row.covariate): row.estimate for row in totals.itertuples()
    }
    found = [*_fixed_effects(fit), *_curves(fit), *_variation(fit, verdicts)]
    found.sort(key=lambda f: (not f.clear, -share.get((parts[f.part], f.covariate), 0.0)))
    sentences = [f"Caution: {line.finding} {line.advice}" for line in failed(fit).values()]
    sentences += [finding.text for finding in found]
    for verdict, opening in (
        ("unclear", "It is unclear whether these vary"),
        ("no sign of variation", "There is no sign that these vary"),
    ):
        rows = verdicts[verdicts.verdict == verdict].itertuples()
        if listed := ", ".join(f"{subject_of(row)} {WHERE[row.over]}" for row in rows):
            sentences.append(f"{opening}: {listed}.")
    return sentences + _shares(fit, totals)


def _doubted(because: str) -> str:
    return f" This is in doubt, because {because}." if because else ""


def _is_clear(row: Any) -> bool:
    return bool(row.lower > 0 or row.upper < 0)


def _fixed_effects(fit: FittedModel) -> Iterator[Finding]:
    design = fit.design
    terms: dict[tuple[int, str], list[tuple[FixedColumn, Any]]] = {}
    for column, row in zip(design.fixed, fixed_table(fit).itertuples(), strict=True):
        if column.variables:
            terms.setdefault((column.part, column.term), []).append((column, row))
    for members in terms.values():
        column, clear = members[0][0], any(_is_clear(row) for _, row in members)
        # Intervals that are too narrow cannot have hidden an effect.
        kinds = [kind for kind in _ON_GLOBAL if clear or kind != "intervals"]
        because = reasons(fit, kinds, column.coefficient, column.part)
        if not stands_alone(design, column):
            text = _entangled(fit, members)
        elif column.column.measures and not column.column.factors:
            text = _slope(fit, *members[0], bool(because))
        else:
            text = _factor(fit, members)
        yield Finding(text + _doubted(because), column.part, covariate_of(design, column), clear)


def _slope(fit: FittedModel, column: FixedColumn, row: Any, doubted: bool) -> str:
    response, ratio = _affected(fit, column.part), ratio_name(fit, column.part)
    # Per unit, the ratio for an income is 1.00002 and that for a share 1e6. A round step near the sd shows both.
    step = 1.0 if column.dummy or not ratio else 10.0 ** np.floor(np.log10(1.5 * column.spread))
    per = (
        "where it is 1, against 0" if column.dummy else "per unit" if step == 1 else f"per {step:,.10g} units"
    )
    estimate, lower, upper = figures(step * np.array([row.estimate, row.lower, row.upper]), bool(ratio))
    amount = f"{estimate if row.estimate < 0 else '+' + estimate} in {link_unit(fit, column.part)}"
    if ratio:
        amount = f"{ratio} {estimate}{in_part(fit, column.part)}"
    reading = f"{amount} {per} (95% interval {lower} to {upper})"
    if not _is_clear(row):
        return f"Overall, {column.name} has no clear association with {response}: {reading}."
    sign = fit.design.family.predictors[column.part].sign
    direction = ("higher" if (row.estimate > 0) != (sign < 0) else "lower") + " values of" * (not sign)
    verb = "seems to go" if doubted else "goes"
    return f"Overall, higher {column.name} {verb} with {direction} {response}: {reading}."


def _affected(fit: FittedModel, part: int) -> str:
    """The response, if the predictor is known to move its mean. Otherwise what the predictor describes."""
    predictor = fit.design.family.predictors[part]
    return outcome_name(fit) if predictor.sign else predictor.subject(outcome_name(fit))


def _factor(fit: FittedModel, members: list[tuple[FixedColumn, Any]]) -> str:
    column = members[0][0]
    if column.column.measures or len(column.column.factors) > 1:
        return _entangled(fit, members)
    contrasts = all(code for other, _ in members for _, code in other.column.dummies)
    against = f"against {_reference(fit, column)}"
    levels = [(_level(other.column), row) for other, row in members]
    factor = key_of(column.column.factors[0])
    ratio = ratio_name(fit, column.part) if contrasts else None
    unit = f"{ratio}{in_part(fit, column.part)}" if ratio else f"in {link_unit(fit, column.part)}"
    if contrasts and len(levels) <= _MOST_LEVELS:
        shown = [f"{name}, {against}, {_reading(row, bool(ratio))}" for name, row in levels]
        verb = "differs" if any(_is_clear(row) for _, row in levels) else "does not clearly differ"
        subject = _affected(fit, column.part)
        return f"Overall, {subject} {verb} by {factor} ({unit}, with 95% intervals): {'; '.join(shown)}."
    (low, least), *_, (high, greatest) = sorted(levels * 2, key=lambda level: level[1].estimate)
    text = (
        f"By {factor} ({unit}{f', {against}' * contrasts}, with 95% intervals), the highest is {high}, "
        f"{_reading(greatest, bool(ratio))}, and the lowest {low}, {_reading(least, bool(ratio))}."
    )
    if contrasts:
        clear = sum(_is_clear(row) for _, row in levels)
        text += f" Of its {len(levels):,} other levels, {clear:,} differ clearly: see the table of global effects."
    return text


def _level(column: Column) -> str:
    return column.name.removeprefix(column.factors[0].label)


def _reference(fit: FittedModel, fixed: FixedColumn) -> str:
    """The factor's reference level.

    Under space(0 + f) the coefficient has none, yet the fixed effects leave out the first level's column.
    """
    first = ((fixed.column.factors[0], 0),)
    fields = (e.multiplier for e in fit.design.effects if not e.multiplier.measures)
    named = next((_level(column) for column in fields if column.dummies == first), "")
    return fit.design.coefficient(fixed.coefficient, fixed.part).reference or named


def _column_name(column: Column) -> str:
    """A column's name, with a factor and its level written apart, as in "urban yes"."""
    if column.measures or len(column.factors) != 1:
        return column.name
    return f"{key_of(column.factors[0])} {_level(column)}"


def _reading(row: Any, ratio: bool) -> str:
    return "{} ({} to {})".format(*figures(np.array([row.estimate, row.lower, row.upper]), ratio))


def _entangled(fit: FittedModel, members: list[tuple[FixedColumn, Any]]) -> str:
    """The sentence for a part of a curve or an interaction, whose coefficient gives no direction by itself."""
    column, clear = members[0][0], [(c, row) for c, row in members if _is_clear(row)]
    caveat = f"It must be read with every other term that holds {joined(list(column.variables))}."
    if not clear:
        return f"The term {column.term}{in_part(fit, column.part)} is not clearly apart from zero. {caveat}"
    shown = [f"{_column_name(c.column)}, {_reading(row, False)}" for c, row in clear[:_MOST_LEVELS]]
    if len(clear) > _MOST_LEVELS:
        shown.append(f"and {len(clear) - _MOST_LEVELS:,} more in the table of global effects")
    return (
        f"The term {column.term} is clearly apart from zero (in {link_unit(fit, column.part)}, with 95% intervals): "
        f"{'; '.join(shown)}. {caveat}"
    )


def _curves(fit: FittedModel) -> Iterator[Finding]:
    design = fit.design
    for effect in design.effects:
        if effect.smooth:
            table = term_effect(fit, effect.term, part=effect.part).table()
            top, bottom = (table.iloc[i] for i in (table.estimate.argmax(), table.estimate.argmin()))
            clear, keys = bool(top.lower > bottom.upper), table.columns.get_loc("estimate")
            text = f"The curve {effect.term}{in_part(fit, effect.part)} is not clearly different from flat."
            if clear:
                text = (
                    f"The curve {effect.term} is highest at {label(fit, top.iloc[:keys])} and lowest at "
                    f"{label(fit, bottom.iloc[:keys])}: a difference of {top.estimate - bottom.estimate:.3g} in "
                    f"{link_unit(fit, effect.part)}."
                )
            slopes = (c for c in design.fixed if c.part == effect.part and c.column.measures)
            if any(c.variables == effect.variables for c in slopes):
                text += " That leaves out what the fixed effects give."
            text += _doubted(reasons(fit, _ON_GLOBAL, "") if clear else "")
            yield Finding(text, effect.part, contribution_of(design, effect).name, clear)


def _variation(fit: FittedModel, verdicts: pd.DataFrame) -> Iterator[Finding]:
    design = fit.design
    for row in verdicts[verdicts.verdict == "varies"].itertuples():
        part = design.family.part_index(getattr(row, "part", None)) or 0
        effect = next(
            e for e in design.effects if (e.part, e.column) == (part, row.coefficient) and e.varying
        )
        # A pattern left in the residuals is no reason to doubt that the baseline has one.
        kinds = ("estimates",) if row.coefficient == "Intercept" else _ON_LOCAL
        because, subject = reasons(fit, kinds, effect.coefficient, part), subject_of(row)
        if effect.multiplier.factors:
            subject = subject.replace(row.coefficient, _column_name(effect.multiplier))
        text = (
            f"{subject[0].upper()}{subject[1:]} {'may vary' if because else 'varies'} {WHERE[row.over]}: the spread of "
            f"its local values is {_reading(row, False)} in {link_unit(fit, part)}"
            f"{' per unit' * bool(effect.multiplier.measures)}. {extremes(fit, row.coefficient, part, row.over)}"
        )
        yield Finding(text.rstrip() + _doubted(because), part, contribution_of(design, effect).name, True)


def _shares(fit: FittedModel, totals: pd.DataFrame) -> list[str]:
    """A sentence for each predictor, on the term with the largest share of its variance."""
    family, sentences = fit.design.family, []
    for predictor, shares in (
        totals.groupby("predictor", sort=False) if "predictor" in totals else [("", totals)]
    ):
        if len(shares) < 2:
            continue
        top, rest = shares.iloc[0], shares.iloc[-1].estimate
        name = "the varying baseline" if top.covariate == "Intercept" else top.covariate
        text = (
            f"Of the model's terms{f' in the {predictor} part' if predictor else ''}, {name} has the largest share of "
            f"the variance: {_share(top.estimate)} ({_share(top.lower)} to {_share(top.upper)})."
        )
        if not (family.discrete or family.predictors[family.part_index(predictor or None) or 0].is_chance):
            text += f" Residual noise has {_share(rest)}."
        elif rest < 0.5:
            text += f" The scatter of the outcomes about their means has {_share(rest)}."
        else:
            text += f" That is {top.estimate / max(1 - rest, 1e-300):.0%} of what the model explains." * (
                len(shares) > 2
            )
            text += (
                " The rest of the variance is mostly chance in each row's outcome, which is large when events are "
                "few and is no sign of a poor model."
            )
        sentences.append(text + _doubted(reasons(fit, ("estimates",), top.covariate)))
    return sentences


def _share(value: float) -> str:
    return f"{value:.1%}" if value < 0.01 else f"{value:.0%}"
