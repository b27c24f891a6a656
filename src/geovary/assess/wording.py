"""The phrases by which verdicts, findings and captions name a coefficient."""

from geovary.formula.encoding.column_coding import Column, Level
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import in_words, tr

WHERE = {"space": tr("over space"), "time": tr("over time"), "spacetime": tr("over space and time together")}


def in_part(fit: FittedModel, part: int, subject: str) -> str:
    """The subject, with words such as "in the positive part" if the family has several predictors."""
    parts = fit.design.family.parts
    if len(parts) == 1:
        return subject
    return tr("{subject} in the {part} part", subject=subject, part=in_words(parts[part]))


def subject_of(fit: FittedModel, part: int, name: str) -> str:
    """The coefficient that a table calls `name`, as the subject of a sentence."""
    if name == "Intercept":
        return in_part(fit, part, tr("the baseline"))
    columns = (e.multiplier for e in fit.design.effects if (e.part, e.column) == (part, name))
    return in_part(fit, part, tr("the effect of {name}", name=next(map(column_words, columns), name)))


def column_words(column: Column) -> str:
    """A column's name, with each factor and its level written apart, as in "dose × sex male (against female)"."""
    if not column.levels:
        return column.name
    words, *others = [*(measure.name for measure in column.measures), *map(_level_words, column.levels)]
    for other in others:
        words = tr("{first} × {second}", first=words, second=other)
    return words


def _level_words(level: Level) -> str:
    if level.reference is None:
        return f"{level.factor} {level.level}"
    return tr("{factor} {level} (against {reference})", **level._asdict())
