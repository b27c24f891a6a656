"""Sentences about loadings and thresholds."""

import pandas as pd

from geovary.fields.shared import SharedField
from geovary.fields.threshold import BreakpointCurve, ThresholdCurve
from geovary.results.estimates.parameter_tables import HELD, hyperparameters
from geovary.results.model.built_model import BuiltModel
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import commas, sentences, tr


def loading_findings(loadings: pd.DataFrame) -> list[str]:
    """A sentence for each estimated row of the table of loadings, whose intervals hold 95%."""
    found = []
    for row in loadings[loadings["note"] != HELD].to_dict("records"):
        figures = tr("loading {estimate:.3g}, 95% interval {lower:.3g} to {upper:.3g}", **_figures(row))
        words = {"term": row["term"], "outcome": row["outcome"], "first": row["first"], "figures": figures}
        if row["lower"] > 0:
            found.append(tr("In {term}, {outcome} is high where {first} is high ({figures}).", **words))
        elif row["upper"] < 0:
            found.append(tr("In {term}, {outcome} is low where {first} is high ({figures}).", **words))
        else:
            found.append(
                tr("In {term}, it is unclear whether {outcome} follows {first} ({figures}).", **words)
            )
    return found


def threshold_findings(fit: FittedModel) -> list[str]:
    """Where each threshold effect levels off, unless that was held."""
    found, model = [], fit.design.latent
    for field in (field for field in model.fields if isinstance(field, ThresholdCurve)):
        if (hyper := field.hypers[0]).fixed is None:
            words = {
                "term": hyper.term,
                **_figures(hyperparameters(fit).iloc[model.untied_hypers.index(hyper)]),
            }
            if isinstance(field, BreakpointCurve):
                found.append(
                    tr(
                        "{term} levels off at {estimate:.4g} (95% interval {lower:.4g} to {upper:.4g}).",
                        **words,
                    )
                )
            else:
                found.append(
                    tr(
                        "{term} reaches half its whole effect at {estimate:.4g} (95% interval {lower:.4g} to "
                        "{upper:.4g}).",
                        **words,
                    )
                )
    return found


def _figures(row: pd.Series | dict) -> dict[str, float]:
    return {name: float(row[name]) for name in ("estimate", "lower", "upper")}


def joint_methods(fit: FittedModel) -> str:
    """For the methods paragraph: the other outcomes, the shared fields and the thresholds."""
    design, outcome, texts = fit.design, fit.model.outcome, []
    fields = {design.family.labelled(e.part, e.term): design.latent.fields[e.field] for e in design.effects}
    if outcome is not None:
        others = (
            tr(
                "{name} ({formulas}, {family!r} family)",
                name=name,
                formulas=_formulas(m),
                family=m.design.family,
            )
            for name, m in outcome.models.items()
            if name != outcome.name
        )
        texts.append(tr("It was fitted jointly with {others}.", others=commas(others)))
    if shared := [term for term, field in fields.items() if isinstance(field, SharedField)]:
        texts.append(
            tr(
                "The fields of {terms} were shared: each entered its first predictor as it was, and later ones "
                "times a loading.",
                terms=commas(shared),
            )
        )
    if thresholds := [term for term, field in fields.items() if isinstance(field, ThresholdCurve)]:
        texts.append(
            tr(
                "We used threshold effects for {terms}, and results allow for the uncertainty of each threshold "
                "that was estimated.",
                terms=commas(thresholds),
            )
        )
    return sentences(*texts)


def _formulas(model: BuiltModel) -> str:
    return "; ".join(dict.fromkeys(map(str, model.design.formulas)))
