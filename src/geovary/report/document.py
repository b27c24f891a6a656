"""Putting the page together. Jinja escapes every value, so users' text stays text."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from geovary.assess.checks.checklist import check
from geovary.assess.text import captions
from geovary.assess.text.findings import findings
from geovary.assess.text.methods_paragraph import methods_text
from geovary.assess.variation.importance import importance
from geovary.assess.variation.verdicts import varies
from geovary.errors import GeovaryError
from geovary.plots.content.coefficient_views import varying
from geovary.plots.content.importance_bars import part_styles, share_rows
from geovary.report.explorer import explorer_data, spline_charts
from geovary.report.placebo_sections import placebo_sections
from geovary.report.text_tables import TextTable, table_of
from geovary.results.estimates.parameter_tables import fixed_table, hyperparameters
from geovary.results.model.fitted_model import FittedModel
from geovary.results.summary import description
from geovary.sparse import threads
from geovary.version import __version__


def report_html(fit: FittedModel, comparison: pd.DataFrame | None = None) -> str:
    comparison = fit.last_comparison if comparison is None else comparison
    if comparison is not None and not isinstance(comparison, pd.DataFrame):
        raise GeovaryError(
            f"comparison= takes the table that gv.compare returns, not a {type(comparison).__name__}."
        )
    # The verdicts and the maps each take a good part of a fit's time, and need nothing of each other.
    with threads.using(fit.settings.threads):
        both: list[Any] = threads.each(operator.call, [partial(_assessment, fit), partial(_maps, fit)])
    assessed, maps = both
    return (
        environment()
        .get_template("report.html")
        .render(
            **assessed.values,
            data=maps.values,
            comparison=None if comparison is None else table_of(comparison),
            notes=[*fit.design.notes, *fit.notes, *assessed.left_out, *maps.left_out],
            caption=partial(captions.caption, fit),
            parts=part_styles(assessed.values["shares"]),
            version=__version__,
        )
    )


def notebook_html(fit: FittedModel) -> str:
    """What a notebook shows when a cell ends in a fit. It holds no script, and needs no refit."""
    return environment().get_template("notebook.html").render(**_overview(fit), varying=fit.coefficients)


@dataclass
class _Sections:
    values: dict[str, Any]
    left_out: list[str] = field(default_factory=list)

    def attempt(self, name: str, heading: str, make: Callable[[], Any]) -> None:
        """Adds a section, or a note that says why this model cannot have it."""
        try:
            self.values[name] = make()
        except GeovaryError as error:
            self.values[name] = []
            self.left_out.append(f"{heading} left out: {error}")


def _assessment(fit: FittedModel) -> _Sections:
    sections = _Sections({**_overview(fit), "methods": methods_text(fit)})
    sections.attempt("findings", "Findings", lambda: findings(fit))
    sections.attempt("varies", "Verdicts", lambda: _verdicts(fit))
    sections.attempt("placebos", "Placebo tests", lambda: placebo_sections(fit))
    sections.values["slopes"] = [
        coefficient.name for coefficient in varying(fit) if coefficient.name != "Intercept"
    ]
    sections.attempt("shares", "Importance", lambda: share_rows(importance(fit)))
    return sections


def _maps(fit: FittedModel) -> _Sections:
    sections = _Sections({})
    sections.attempt("explorer", "Maps", lambda: explorer_data(fit))
    sections.attempt("charts", "Curves", lambda: spline_charts(fit))
    return sections


def _overview(fit: FittedModel) -> dict[str, Any]:
    checks = list(check(fit).itertuples())
    alarms = [f"{row.finding} {row.advice}" for row in checks if row.verdict == "fail"]
    return {
        "response": fit.design.response,
        "description": description(fit),
        "alarms": alarms,
        "checks": checks,
        "fixed": table_of(fixed_table(fit)),
        "hyper": table_of(hyperparameters(fit)),
    }


def _verdicts(fit: FittedModel) -> TextTable | None:
    table = varies(fit)
    if table.empty:
        return None
    table = table.drop(columns=["sd", "evidence", "explanation"]).rename(columns={"estimate": "size (sd)"})
    return table_of(table.replace({"coefficient": {"Intercept": "Baseline"}, "over": {"spacetime": "both"}}))


@cache
def environment() -> Environment:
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
