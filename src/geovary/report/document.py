"""Putting the page together. Jinja escapes every value, so users' text stays text."""

from collections.abc import Callable
from functools import cache
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from geovary import __version__
from geovary.errors import GeovaryError
from geovary.plots.palette import PARTS
from geovary.plots.shares import share_rows
from geovary.report.explorer import explorer_data, spline_charts
from geovary.report.tables import Table, table_of
from geovary.report.typeface import embedded_font
from geovary.results.fit import Fit
from geovary.results.summary import description

_FONT_MARK = "/* embedded font */"


def report_html(fit: Fit, comparison: pd.DataFrame | None = None) -> str:
    comparison = fit.cache.get("comparison") if comparison is None else comparison
    if comparison is not None and not isinstance(comparison, pd.DataFrame):
        raise GeovaryError(
            f"comparison= takes the table that gv.compare returns, not a {type(comparison).__name__}."
        )
    left_out: list[str] = []

    def attempt(what: str, make: Callable[[], Any]) -> Any:
        """A section that this model cannot have is named, and costs the reader none of the others."""
        try:
            return make()
        except GeovaryError as error:
            left_out.append(f"{what} left out: {error}")
            return None

    page = (
        _templates()
        .get_template("report.html")
        .render(
            **_overview(fit),
            findings=attempt("Findings", fit.findings) or [],
            varies=attempt("Verdicts", lambda: _verdicts(fit)),
            shares=attempt("Importance", lambda: share_rows(fit.importance())),
            comparison=None if comparison is None else table_of(comparison),
            data={"explorer": attempt("Maps", lambda: explorer_data(fit)), "charts": spline_charts(fit)},
            notes=[*fit.design.notes, *fit.notes, *left_out],
            methods=fit.methods_text(),
            caption=fit.caption,
            parts=PARTS,
            version=__version__,
        )
    )
    return page.replace(_FONT_MARK, embedded_font(page), 1)


def notebook_html(fit: Fit) -> str:
    """No script and no refit: a notebook shows this whenever a cell ends in a fit."""
    return _templates().get_template("notebook.html").render(**_overview(fit), varying=fit.coefficients)


def _overview(fit: Fit) -> dict[str, Any]:
    checks = list(fit.check().itertuples())
    alarms = [f"{row.finding} {row.advice}" for row in checks if row.verdict == "fail"]
    alarms += [text for text in fit.design.warnings if not any(text in alarm for alarm in alarms)]
    return {
        "response": fit.design.response,
        "description": description(fit),
        "alarms": alarms,
        "checks": checks,
        "fixed": table_of(fit.fixed()),
        "hyper": table_of(fit.hyper()),
    }


def _verdicts(fit: Fit) -> Table | None:
    table = fit.varies()
    if table.empty:
        return None
    table = table.drop(columns=["sd", "evidence", "explanation"]).rename(columns={"estimate": "size (sd)"})
    return table_of(table.replace({"coefficient": {"Intercept": "Baseline"}, "over": {"spacetime": "both"}}))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("geovary.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Names stay as they are written, so that the font can be cut down to their characters.
    templates.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "separators": (",", ":"),
        "allow_nan": False,
    }
    return templates
