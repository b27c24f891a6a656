"""The five screens. Every control is always there, so that a choice outlives the file that it was made for."""

import json
from pathlib import Path
from typing import Any

from shiny import ui

from geovary.app.choices import FAMILIES, WITH_EXPOSURE

STEPS = {
    "data": "Data",
    "join": "Check",
    "space": "Neighbours or mesh",
    "model": "Model",
    "results": "Results",
}
_RULES = {
    "queen": "Areas that touch (queen)",
    "rook": "Areas that share a border (rook)",
    "knn": "The nearest areas",
    "distance": "Areas within a distance",
    "inverse_distance": "Within a distance, nearer ones counting more",
}
_METHODS = {
    "bayes": "Bayesian (quick, recommended)",
    "mcmc": "Bayesian by sampling (slower)",
    "reml": "Restricted maximum likelihood",
    "ml": "Maximum likelihood",
}


def _hint(text: str) -> Any:
    return ui.p(text, class_="hint")


def _column(id: str, label: str) -> Any:
    return ui.input_select(id, label, {"": "Load a table first"})


def _columns(id: str, label: str) -> Any:
    return ui.input_selectize(
        id, label, [], multiple=True, options={"closeAfterSelect": True, "placeholder": "Click to choose"}
    )


def _length(id: str, label: str) -> Any:
    return ui.input_numeric(id, label, None, min=0, update_on="blur")  # type: ignore[arg-type]


def _areas(*parts: Any) -> Any:
    return ui.panel_conditional("input.kind == 'areas'", *parts)


def _points(*parts: Any) -> Any:
    return ui.panel_conditional("input.kind == 'points'", *parts)


def _more(title: str, *parts: Any) -> Any:
    return ui.tags.details(ui.tags.summary(title), *parts)


def _next(step: str, label: str) -> Any:
    return ui.input_action_button(f"to_{step}", f"Next: {label}", class_="btn-primary w-100 mt-2")


def _screen(step: str, controls: list[Any], *shown: Any) -> Any:
    body = [ui.div(*controls, class_="controls")] if controls else []
    title = f"{list(STEPS).index(step) + 1}. {STEPS[step]}"
    return ui.nav_panel(title, ui.div(*body, ui.div(*shown, class_="shown"), class_="screen"), value=step)


def _data() -> Any:
    controls = [
        ui.input_file("table_file", "Table", placeholder="CSV, Excel or Parquet"),
        ui.input_radio_buttons(
            "kind", "Its rows belong to", {"areas": "Areas on a map", "points": "Points, with coordinates"}
        ),
        _areas(
            ui.input_file("map_file", "Map", multiple=True, placeholder="Shapefile or other"),
            _hint("A GeoPackage, GeoJSON or zip; or a shapefile's .shp, .dbf, .shx and .prj together."),
        ),
        _more(
            "Reading options",
            ui.input_text("sheet", "Sheet of a workbook", update_on="blur"),
            ui.input_select(
                "decimal",
                "Decimal mark",
                {"": "As the file shows", ".": "Point: 1,234.5", ",": "Comma: 1.234,5"},
            ),
            ui.input_select(
                "dates",
                "01/02/2024 means",
                {"": "As the file shows", "day": "1 February", "month": "2 January"},
            ),
            ui.input_text("encoding", "Text encoding", placeholder="As the file shows", update_on="blur"),
            _areas(ui.input_text("layer", "Layer of the map", update_on="blur")),
        ),
        _next("join", "check the data"),
        ui.input_action_button("demo", "Try the demo", class_="btn-outline-secondary w-100 mt-2"),
    ]
    return _screen("data", controls, ui.output_ui("table_view"), _areas(ui.output_ui("map_view")))


def _join() -> Any:
    controls = [
        _areas(_column("id", "Area id in the table"), _column("map_id", "Area id in the map")),
        _points(_column("x", "East or longitude"), _column("y", "North or latitude")),
        _column("time", "Time"),
        _areas(
            _more(
                "Reshape a wide table",
                _columns("stack", "Variables with a column per period"),
                ui.input_text(
                    "periods", "What the endings mean", placeholder="60=1960, 70=1970", update_on="blur"
                ),
                _hint("HC60 and HC70 become HC, with a row for each period."),
            )
        ),
        _more(
            "Change a column's type",
            _columns("category", "Numbers that are really categories"),
            _columns("number", "Text that is really numbers"),
            _hint("Cells that are not numbers, such as <5, become missing."),
            ui.input_text(
                "order",
                "Order of periods that are words",
                placeholder="spring, summer, autumn",
                update_on="blur",
            ),
        ),
        _next("space", "neighbours or mesh"),
    ]
    return _screen("join", controls, ui.output_ui("check_view"))


def _space() -> Any:
    controls = [
        _areas(
            ui.input_select("neighbours", "Neighbours are", _RULES),
            ui.panel_conditional(
                "input.neighbours == 'knn'", ui.input_numeric("k", "How many", 6, min=1, update_on="blur")
            ),
            ui.panel_conditional(
                "input.neighbours.endsWith('distance')",
                _length("distance", "Distance"),
                _hint(
                    "In km, or in the unit of a projected map. Blank takes the shortest that leaves no island."
                ),
            ),
            _hint("Neighbouring areas borrow strength from one another."),
        ),
        _points(
            _length("cutoff", "Shortest edge of the mesh"),
            _hint("Leave it blank, and the fit refines the mesh until the results settle."),
        ),
        _more(
            "Coordinate system",
            ui.input_text("crs", "For files that state none", placeholder="EPSG:4326", update_on="blur"),
        ),
        _next("model", "choose the model"),
    ]
    return _screen("space", controls, ui.output_ui("space_view"))


def _model() -> Any:
    controls = [
        _column("response", "Response"),
        ui.input_select("family", "Kind of response", FAMILIES),
        ui.panel_conditional(
            f"{json.dumps(WITH_EXPOSURE)}.includes(input.family)",
            _column("exposure", "Exposure"),
            _hint("The population, expected count or effort that turns the response into a rate."),
        ),
        ui.panel_conditional("input.family == 'binomial'", _column("trials", "Number of trials")),
        _columns("covariates", "Covariates"),
        _more(
            "More options",
            ui.input_select("method", "Method", _METHODS),
            ui.input_checkbox("drop_missing", "Leave out rows with a missing covariate"),
            ui.input_text_area(
                "own_formula",
                "Your own formula",
                placeholder="Replaces the choices",
                rows=3,
                update_on="blur",
            ),
        ),
    ]
    return _screen(
        "model",
        controls,
        ui.output_ui("roles_view"),
        ui.output_ui("formula_view"),
        ui.div(
            ui.input_action_button("fit", "Fit the model", class_="btn-primary"),
            ui.input_action_button("cancel", "Cancel", class_="btn-outline-danger", disabled=True),
            class_="buttons",
        ),
        ui.output_ui("progress_view"),
    )


def page() -> Any:
    results = _screen("results", [], ui.output_ui("stale_view"), ui.output_ui("results_view"))
    style = ui.include_css(Path(__file__).with_name("style.css"), method="inline")
    head = ui.TagList(
        style,
        ui.head_content(ui.tags.link(rel="icon", href="data:,")),
        ui.busy_indicators.use(spinners=False),
    )
    return ui.page_navbar(
        _data(), _join(), _space(), _model(), results, title="geovary", id="step", header=head, lang="en"
    )
