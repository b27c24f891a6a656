"""One HTML file that needs no network, and the view of a fit in a notebook."""

from pathlib import Path

import pandas as pd

from geovary.files import PathLike, write_text
from geovary.report.document import notebook_html, report_html
from geovary.results.model.fitted_model import FittedModel

__all__ = ["notebook_html", "report_html", "write_report"]


def write_report(fit: FittedModel, path: PathLike, comparison: pd.DataFrame | None = None) -> Path:
    """Writes the report. `comparison` is a table from `geovary.compare`, by default the last with this fit."""
    return write_text(path, report_html(fit, comparison))
