"""What a fit found, in plain sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from geovary.assess.checks.checklist import failed
from geovary.assess.text.amounts import effect_scale
from geovary.assess.text.cautions import reasons
from geovary.assess.text.extremes import Varying, extremes, label
from geovary.assess.text.fixed_findings import Members, jointly_clear, term_finding, term_is_clear
from geovary.assess.text.joint_sentences import threshold_findings
from geovary.assess.text.lag_findings import lag_finding
from geovary.assess.variation.importance import importance
from geovary.assess.variation.variance_components import contribution_of, covariate_of
from geovary.assess.variation.verdicts import NO_SIGN, UNCLEAR, VARIES, varies
from geovary.assess.wording import WHERE, in_part, subject_of
from geovary.design.assembly.effects import Effect
from geovary.results.estimates.parameter_tables import fixed_table
from geovary.results.estimates.term_effects import term_effect
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import capitalised, commas, joined, sentences, tr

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
    """The failed checks, and then the findings on the terms."""
    cautions = [
        tr("Caution: {text}", text=sentences(row.finding, row.advice)) for row in failed(fit).values()
    ]
    return cautions + term_findings(fit)


def term_findings(fit: FittedModel) -> list[str]:
    """The clear effects by their share of the variance, and then the rest."""
    shares, verdicts, parts = importance(fit), varies(fit), fit.design.family.parts
    totals = shares[shares.part == "total"]
    share = {
        (getattr(row, "predictor", parts[0]), row.covariate): row.estimate for row in totals.itertuples()
    }
    found = [*_fixed_effects(fit), *_curves(fit), *_variation(fit, verdicts)]
    found.sort(key=lambda f: (not f.clear, -share.get((parts[f.part], f.covariate), 0.0)))
    texts = [*(finding.text for finding in found), *threshold_findings(fit)]
    if listed := _having(fit, verdicts, UNCLEAR):
        texts.append(tr("It is unclear whether these vary: {listed}.", listed=listed))
    if listed := _having(fit, verdicts, NO_SIGN):
        texts.append(tr("There is no sign that these vary: {listed}.", listed=listed))
    return [*texts, *_shares(fit, totals)]


def _part_of(fit: FittedModel, row: Any) -> int:
    return fit.design.family.part_index(getattr(row, "part", None)) or 0


def _having(fit: FittedModel, verdicts: pd.DataFrame, verdict: str) -> str:
    return commas(
        tr(
            "{subject} {where}",
            subject=subject_of(fit, _part_of(fit, row), row.coefficient),
            where=WHERE[row.over],
        )
        for row in verdicts[verdicts.verdict == verdict].itertuples()
    )


def _doubted(text: str, because: str) -> str:
    return sentences(text, because and tr("This is in doubt, because {reasons}.", reasons=because))


def _fixed_effects(fit: FittedModel) -> Iterator[Finding]:
    design = fit.design
    terms: dict[tuple[int, str], Members] = {}
    summed = {(effect.part, effect.source.over) for effect in design.effects if effect.lags}
    for column, row in zip(design.fixed, fixed_table(fit).itertuples(), strict=True):
        held = (
            prior := design.priors.of(column, design.family)
        ) and not prior.sd  # an assumption is no finding
        if column.variables and not held and (column.part, column.column.product) not in summed:
            terms.setdefault((column.part, column.term), []).append((column, row))
    clear_terms = {key: term_is_clear(fit, members) for key, members in terms.items()}
    yield from _together(fit, terms, clear_terms)
    for key, members in terms.items():
        column, clear = members[0][0], clear_terms[key]
        # Intervals that are too narrow cannot have hidden an effect.
        kinds = [kind for kind in _ON_GLOBAL if clear or kind != "intervals"]
        because = reasons(fit, kinds, column.coefficient, column.part)
        text = _doubted(term_finding(fit, members, bool(because)), because)
        yield Finding(text, column.part, covariate_of(design, column), clear)


def _together(
    fit: FittedModel, terms: dict[tuple[int, str], Members], clear: dict[tuple[int, str], bool]
) -> Iterator[Finding]:
    """A covariate whose effect is shared among several terms, as in x * sex, so that none of them shows it alone."""
    holding: dict[tuple[int, str], list[tuple[int, str]]] = {}
    for key, members in terms.items():
        for name in members[0][0].variables:
            holding.setdefault((key[0], name), []).append(key)
    for (part, name), keys in holding.items():
        members = [member for key in keys for member in terms[key]]
        if len(keys) > 1 and not any(clear[key] for key in keys) and jointly_clear(fit, members):
            text = tr(
                "Taken together, the terms {terms} give {name} a clear association, though none does alone.",
                terms=joined(term for _, term in keys),
                name=in_part(fit, part, name),
            )
            yield Finding(_doubted(text, reasons(fit, _ON_GLOBAL, name, part)), part, name, True)


def _curves(fit: FittedModel) -> Iterator[Finding]:
    design = fit.design
    for effect in design.effects:
        if effect.lags:
            text, clear = lag_finding(fit, effect)
            because = reasons(fit, _ON_GLOBAL, effect.lags.covariate, effect.part) if clear else ""
            yield Finding(_doubted(text, because), effect.part, effect.lags.covariate, clear)
        elif effect.smooth:
            text, clear = _curve(fit, effect)
            slopes = (c for c in design.fixed if c.part == effect.part and c.column.measures)
            if any(c.variables == effect.variables for c in slopes):
                text = sentences(text, tr("That leaves out what the fixed effects give."))
            text = _doubted(text, reasons(fit, _ON_GLOBAL, "") if clear else "")
            yield Finding(text, effect.part, contribution_of(design, effect).name, clear)


def _curve(fit: FittedModel, effect: Effect) -> tuple[str, bool]:
    """The sentence, and whether the curve is clearly not flat."""
    table = term_effect(fit, effect.term, part=effect.part).table()
    top, bottom = (table.iloc[i] for i in (table.estimate.argmax(), table.estimate.argmin()))
    if not top.lower > bottom.upper:
        return tr(
            "The curve {term} is not clearly different from flat.",
            term=in_part(fit, effect.part, effect.term),
        ), False
    keys, scale = (
        table.columns.get_loc("estimate"),
        effect_scale(fit, effect.part, effect.multiplier.measures),
    )
    values = {
        "term": effect.term,
        "highest": label(fit, top.iloc[:keys], 4),
        "lowest": label(fit, bottom.iloc[:keys], 4),
        "size": scale.figures([top.estimate - bottom.estimate])[0],
        "unit": scale.unit,
    }
    if scale.ratio:
        return tr(
            "The curve {term} is highest at {highest} and lowest at {lowest}: the {unit} between them is {size}.",
            **values,
        ), True
    return tr(
        "The curve {term} is highest at {highest} and lowest at {lowest}: a difference of {size} in {unit}.",
        **values,
    ), True


def _variation(fit: FittedModel, verdicts: pd.DataFrame) -> Iterator[Finding]:
    design = fit.design
    rows = list(verdicts[verdicts.verdict == VARIES].itertuples())
    effects = [
        next(
            e
            for e in design.effects
            if (e.part, e.column) == (_part_of(fit, row), row.coefficient) and e.varying
        )
        for row in rows
    ]
    wanted = [
        Varying(row.coefficient, e.part, row.over, effect_scale(fit, e.part, e.multiplier.measures))
        for row, e in zip(rows, effects, strict=True)
    ]
    for row, effect, (_, part, _, scale), ends in zip(
        rows, effects, wanted, extremes(fit, wanted), strict=True
    ):
        # A pattern left in the residuals is no reason to doubt that the baseline has one.
        kinds = ("estimates",) if row.coefficient == "Intercept" else _ON_LOCAL
        because = reasons(fit, kinds, effect.coefficient, part)
        named = {"subject": subject_of(fit, part, row.coefficient), "where": WHERE[row.over]}
        claim = (
            tr("{subject} may vary {where}.", **named)
            if because
            else tr("{subject} varies {where}.", **named)
        )
        size = {"reading": scale.reading(row), "unit": scale.unit}
        if scale.ratio:
            spread = tr(
                "Its local values ({unit}) are typically above or below the overall one by a factor of {reading}.",
                **size,
            )
        else:
            spread = tr("The spread of its local values is {reading} in {unit}.", **size)
        text = sentences(capitalised(claim), spread, ends)
        yield Finding(_doubted(text, because), part, contribution_of(design, effect).name, True)


def _shares(fit: FittedModel, totals: pd.DataFrame) -> Iterator[str]:
    """A sentence for each predictor, on the term with the largest share of its variance."""
    family = fit.design.family
    for predictor, shares in (
        totals.groupby("predictor", sort=False) if "predictor" in totals else [(None, totals)]
    ):
        if len(shares) < 2:
            continue
        top, rest, part = shares.iloc[0], shares.iloc[-1].estimate, family.part_index(predictor) or 0
        text = tr(
            "Of {terms}, {name} has the largest share of the variance: {estimate} ({lower} to {upper}).",
            terms=in_part(fit, part, tr("the model's terms")),
            name=tr("the varying baseline") if top.covariate == "Intercept" else top.covariate,
            **{name: _share(top[name]) for name in ("estimate", "lower", "upper")},
        )
        if not (family.discrete or family.predictors[part].is_chance):
            others = tr("Residual noise has {share}.", share=_share(rest))
        elif rest < 0.5:
            others = tr("The scatter of the outcomes about their means has {share}.", share=_share(rest))
        else:
            explained = top.estimate / max(1 - rest, 1e-300)
            others = sentences(
                tr("That is {share:.0%} of what the model explains.", share=explained)
                if len(shares) > 2
                else "",
                tr(
                    "The rest of the variance is mostly chance in each row's outcome, which is large when events are "
                    "few and is no sign of a poor model."
                ),
            )
        yield _doubted(sentences(text, others), reasons(fit, ("estimates",), top.covariate))


def _share(value: float) -> str:
    return f"{value:.1%}" if value < 0.01 else f"{value:.0%}"
