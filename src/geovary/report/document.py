"""Putting the page together. Jinja escapes every value, so users' text stays text."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from geovary.assess.checks.checklist import check_rows
from geovary.assess.text import captions
from geovary.assess.text.amounts import round_step
from geovary.assess.text.findings import term_findings
from geovary.assess.text.methods_paragraph import methods_text
from geovary.assess.variation.importance import importance
from geovary.assess.variation.verdicts import varies
from geovary.assess.wording import column_words
from geovary.design.assembly.effects import FixedColumn
from geovary.errors import GeovaryError
from geovary.plots.content.coefficient_views import varying
from geovary.plots.content.importance_bars import part_styles, share_rows
from geovary.report.explorer import explorer_data, spline_charts
from geovary.report.outcome_charts import outcome_charts
from geovary.report.placebo_sections import placebo_sections
from geovary.report.templating import script_translations, translating_environment
from geovary.report.text_tables import TextTable, table_of
from geovary.results.estimates.parameter_tables import fixed_table, hyperparameters
from geovary.results.estimates.ratios import measures_of, ratio_name
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.summary import description
from geovary.sparse import threads
from geovary.translation import all_translated, as_message, sentences, tr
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
    placebos = _Sections({})
    placebos.attempt("placebos", tr("Placebo tests"), lambda: placebo_sections(fit))
    return (
        environment()
        .get_template("report.html")
        .render(
            **assessed.values,
            **placebos.values,
            data={**all_translated(maps.values), "words": script_translations()},
            comparison=None if comparison is None else table_of(comparison),
            notes=map(
                as_message,
                [*fit.design.notes, *fit.notes, *assessed.left_out, *placebos.left_out, *maps.left_out],
            ),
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
            self.left_out.append(
                tr("{heading} left out: {reason}", heading=heading, reason=as_message(str(error)))
            )


@cached
def _assessment(fit: FittedModel) -> _Sections:
    sections = _Sections({**_overview(fit), "methods": methods_text(fit)})
    sections.attempt("findings", tr("Findings"), lambda: term_findings(fit))
    sections.attempt("varies", tr("Verdicts"), lambda: _verdicts(fit))
    sections.values["slopes"] = [
        coefficient.name for coefficient in varying(fit) if coefficient.name != "Intercept"
    ]
    sections.attempt("shares", tr("Importance"), lambda: share_rows(importance(fit)))
    return sections


@cached
def _maps(fit: FittedModel) -> _Sections:
    sections = _Sections({})
    sections.attempt("explorer", tr("Maps"), lambda: explorer_data(fit))
    sections.attempt("charts", tr("Curves"), lambda: outcome_charts(fit) + spline_charts(fit))
    return sections


def _overview(fit: FittedModel) -> dict[str, Any]:
    checks = check_rows(fit)
    fixed, fixed_options = _fixed_effects(fit)
    return {
        "response": captions.outcome_name(fit),
        "description": description(fit),
        "alarms": [sentences(row.finding, row.advice) for row in checks if row.verdict == "fail"],
        "checks": checks,
        "fixed": fixed,
        "fixed_options": fixed_options,
        "hyper": table_of(hyperparameters(fit)),
    }


def _fixed_effects(fit: FittedModel) -> tuple[TextTable, dict[str, Any]]:
    """The table, as ratios if every link gives one, and the options for its caption."""
    design = fit.design
    options: dict[str, Any] = {}
    if all(ratio_name(design, column.part) for column in design.fixed):
        measures = (m for c in design.coefficients for m in measures_of(c) if not m.binary)
        options = {"ratio": True, "per": {m.name: round_step([m]) for m in measures} or "unit"}
    table = fixed_table(fit, **options).drop(columns=["label", *["sd"] * bool(options)], errors="ignore")
    table["term"] = pd.Series([_fixed_words(column) for column in design.fixed], table.index, object)
    if options:  # whether a baseline rate is above 1 is no question
        table["p_positive"] = table["p_positive"].where([bool(column.variables) for column in design.fixed])
    if "per" in table:
        table["per"] = ["" if pd.isna(step) else f"{step:,.10g}" for step in table["per"]]
    return table_of(table, ratio=bool(options)), options


def _fixed_words(column: FixedColumn) -> str:
    if column.name == "Intercept":
        return tr("Intercept")
    if column.left_out is None:
        return column_words(column.column)
    return tr(
        "{cell}, against {reference}",
        cell=column_words(column.column),
        reference=column_words(column.left_out),
    )


def _verdicts(fit: FittedModel) -> TextTable | None:
    table = varies(fit)
    if table.empty:
        return None
    words = {(e.part, e.column): column_words(e.multiplier) for e in fit.design.effects if not e.is_baseline}
    parts = [fit.design.family.part_index(getattr(row, "part", None)) or 0 for row in table.itertuples()]
    names = [words.get(key) or tr("Baseline") for key in zip(parts, table["coefficient"], strict=True)]
    table = table.assign(coefficient=pd.Series(names, table.index, object)).replace(
        {"over": {"spacetime": "both"}}
    )
    return table_of(
        table.drop(columns=["sd", "evidence", "explanation"]).rename(columns={"estimate": "spread"})
    )


@cache
def environment() -> Environment:
    templates = translating_environment(PackageLoader("geovary.report", "assets"))
    # Names stay as they are written, so that the font can be cut down to their characters.
    templates.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "separators": (",", ":"),
        "allow_nan": False,
    }
    return templates
