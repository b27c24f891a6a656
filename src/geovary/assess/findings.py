"""What a fit found, in plain sentences."""

import pandas as pd

from geovary.assess.captions import link_unit
from geovary.assess.checks import failed
from geovary.assess.importance import importance
from geovary.assess.variation import WHERE, subject_of, varies
from geovary.results.fit import Fit

_MOST_SLOPES = 8


def findings(fit: Fit) -> list[str]:
    """Failed checks, then the global slopes, what varies, and what matters most."""
    sentences = [f"Caution: {line.finding} {line.advice}" for line in failed(fit).values()]
    sentences += _global_slopes(fit)
    verdicts = varies(fit)
    sentences += list(verdicts.explanation[verdicts.verdict == "varies"])
    for verdict, opening in (
        ("unclear", "It is unclear whether these vary"),
        ("no sign of variation", "There is no sign that these vary"),
    ):
        if (verdicts.verdict == verdict).any():
            sentences.append(f"{opening}: {_listed(verdicts[verdicts.verdict == verdict])}.")
    return sentences + _shares(fit)


def _global_slopes(fit: Fit) -> list[str]:
    design, sentences = fit.design, []
    slopes = [
        (c, row)
        for c, row in zip(design.fixed, fit.fixed().itertuples(), strict=True)
        if c.variables and not c.dummy
    ]
    # The linear part of a curve, a power or an interaction is not a slope that can be read alone.
    tangled = [e.variables for e in design.effects if e.kind == "smooth"]
    for column, row in slopes:
        others = tangled + [c.variables for c in design.fixed if c is not column and c.part == column.part]
        if any(set(column.variables) & set(variables) for variables in others):
            continue
        reading = (
            f"{row.estimate:+.3g} in {link_unit(fit, column.part)} per unit (95% interval {row.lower:.3g} to "
            f"{row.upper:.3g})"
        )
        if row.lower <= 0 <= row.upper:
            sentences.append(
                f"Overall, {column.name} has no clear association with {design.response}: {reading}."
            )
        else:
            direction = (
                "higher" if (row.estimate > 0) != (design.family.parts[column.part] == "zero") else "lower"
            )
            sentences.append(
                f"Overall, higher {column.name} goes with {direction} {design.response}: {reading}."
            )
    if len(sentences) > _MOST_SLOPES:
        sentences[_MOST_SLOPES:] = [
            f"{len(sentences) - _MOST_SLOPES} more slopes are in the table of global effects."
        ]
    return sentences


def _listed(verdicts: pd.DataFrame) -> str:
    return ", ".join(f"{subject_of(row)} {WHERE[row.over]}" for row in verdicts.itertuples())


def _shares(fit: Fit) -> list[str]:
    table, sentences = importance(fit), []
    totals = table[table.part == "total"]
    for predictor, shares in (
        totals.groupby("predictor", sort=False) if "predictor" in totals else [("", totals)]
    ):
        if len(shares) > 1:
            top, residual = shares.iloc[0], shares.iloc[-1]
            name = "the varying baseline" if top.covariate == "Intercept" else top.covariate
            sentences.append(
                f"The largest share of the variance{f' in the {predictor} part' if predictor else ''} belongs to "
                f"{name}: {top.estimate:.0%} ({top.lower:.0%} to {top.upper:.0%}). Residual noise has "
                f"{residual.estimate:.0%}."
            )
    return sentences
