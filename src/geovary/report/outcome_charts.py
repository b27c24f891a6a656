"""The report's chart of the average survival curve, or of the shares of the categories."""

from typing import Any

from geovary.assess.text.outcome_captions import average_caption
from geovary.plots.content.coefficient_views import LEVELS
from geovary.results.model.fitted_model import FittedModel
from geovary.results.prediction.averages import average_outcomes
from geovary.translation import sentences, tr


def outcome_charts(fit: FittedModel) -> list[dict[str, Any]]:
    """In the form of `spline_charts`, with the `observed` values, which are None where there are none."""
    design = fit.design
    if not (design.family.survival or design.family.categorical):
        return []
    inner, outer = average_outcomes(fit, levels=LEVELS)
    chart = {name: outer[name].tolist() for name in ("estimate", "sd", "lower", "upper")}
    chart |= {"lower50": inner["lower"].tolist(), "upper50": inner["upper"].tolist()}
    chart["observed"] = outer["observed"].astype(object).where(outer["observed"].notna(), None).tolist()
    if design.family.survival:
        own = {"title": tr("Survival"), "unit": tr("probability of no event"), "x": outer["time"].tolist()}
    else:
        title, labels = (
            tr("Categories of {response}", response=design.response),
            outer["category"].astype(str).tolist(),
        )
        own = {"title": title, "unit": tr("probability"), "x": list(range(len(outer))), "labels": labels}
    caption = sentences(average_caption(design), tr("Black dots are observed."))
    return [{**chart, **own, "across": design.response, "caption": caption, "zero": True}]
