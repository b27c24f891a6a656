"""The placebo tests that a fit has been through. Each costs many fits, so the report runs none itself."""

import base64
import io
from typing import Any

from geovary.assess.variation.placebo_fits import latest_placebos
from geovary.report.text_tables import table_of
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import tr


def placebo_sections(fit: FittedModel) -> list[dict[str, Any]]:
    """For each slope tested, its figure as a PNG in base64, that figure's caption, and the real covariate's rows."""
    sections = []
    for run in latest_placebos(fit):
        from geovary.plots.figures.placebo_figures import (
            placebo_figure,  # a report without them needs no Matplotlib
        )

        figure, image = placebo_figure(fit, run.name, run.part), io.BytesIO()
        caption = figure.caption
        figure.without_caption().savefig(image, format="png", dpi=150)
        real = run.table[run.table["placebo"] == 0].drop(columns="placebo")
        sections.append(
            {
                "title": tr("The slope of {name} among placebos", name=run.name),
                "image": base64.b64encode(image.getvalue()).decode(),
                "caption": caption,
                "table": table_of(real),
            }
        )
    return sections
