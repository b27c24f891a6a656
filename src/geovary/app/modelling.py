"""The fourth screen: from the user's choices to a model."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

from shiny import reactive, render, ui

from geovary.app import choices, views
from geovary.app.inputs import Inputs
from geovary.errors import GeovaryError
from geovary.io.analysis import Analysis


class Modelling:
    def __init__(self, input: Any, inputs: Inputs) -> None:
        self.input, self.inputs = input, inputs
        # What to choose once the next table's columns are on offer, as for the demo.
        self.preset: dict[str, Any] = {}
        self._guessed_for = ""

    def _roles(self, name: str | None) -> dict[str, str]:
        """Those open to a covariate, or to the baseline (None)."""
        roles = choices.roles(self.inputs.time() is not None)
        return {role: text for role, text in roles.items() if name is not None or role != "curve"}

    def _role(self, name: str | None) -> str:
        control, roles = self.input[_role_id(name)], self._roles(name)
        return control() if control.is_set() and control() in roles else next(iter(roles))

    def analysis(self) -> Analysis:
        input = self.input
        analysis, binomial = self.inputs.analysis(), input.family() == "binomial"
        formula = input.own_formula().strip()
        if not formula:
            if not input.response():
                raise GeovaryError("Choose the response: the column that the model is to explain.")
            exposure = input.exposure() if input.family() in choices.WITH_EXPOSURE else ""
            covariates = {name: self._role(name) for name in input.covariates() or ()}
            formula = choices.formula(input.response(), exposure, self._role(None), covariates)
        return replace(
            analysis,
            formula=(formula,),
            family=input.family(),
            trials=(binomial and input.trials()) or None,
            method=input.method(),
        )

    def connect(self) -> None:
        input, inputs = self.input, self.inputs

        @reactive.effect
        def _() -> None:
            try:
                names = inputs.panel().columns
                numeric = inputs.table().select_dtypes("number").columns
            except GeovaryError:
                return
            preset, self.preset = self.preset, {}
            inputs.offer("response", names, preset.get("response", ""))
            inputs.offer("exposure", numeric, preset.get("exposure", ""), "None")
            inputs.offer("trials", numeric, "", "One: the response is yes or no")
            inputs.offer_several("covariates", names, preset.get("covariates", ()))

        @reactive.effect
        @reactive.event(input.response)
        def _() -> None:
            with suppress(GeovaryError, KeyError):
                if input.response() != self._guessed_for:
                    ui.update_select(
                        "family", selected=choices.likely_family(inputs.table()[input.response()])
                    )
                    self._guessed_for = input.response()

        @render.ui
        def roles_view() -> Any:
            if input.own_formula().strip():
                return views.notice(
                    "Your own formula is in use. Clear it, under More options, to choose here."
                )
            lines = []
            for name in (None, *(input.covariates() or ())):
                roles, id = self._roles(name), _role_id(name)
                with reactive.isolate():
                    select = ui.input_select(id, None, roles, selected=self._role(name))
                label = "The baseline" if name is None else f"The slope of {name}"
                lines.append(ui.div(ui.tags.label(label, for_=id, class_="name"), select, class_="line"))
            hint = (
                "Let the baseline vary: otherwise places that merely differ in level look as if their slopes differ."
                if len(lines) > 1
                else "Choose covariates to see where and when their slopes differ."
            )
            return views.panel("What may vary?", *lines, ui.p(hint, class_="hint mt-2"))

        @render.ui
        def formula_view() -> Any:
            try:
                analysis = self.analysis()
            except GeovaryError as error:
                return views.notice(str(error))
            parts = [ui.pre(analysis.formula[0], id="formula")]
            if analysis.family == "poisson":
                warning = "Poisson maps any extra noise in the counts as variation. Start with the negative binomial."
                parts.append(views.notice(warning, "warning"))
            return views.panel("The model", *parts)


def _role_id(name: str | None) -> str:
    """Any name may be a column's, but not a control's."""
    return "role_baseline" if name is None else f"role_{hashlib.sha256(name.encode()).hexdigest()[:16]}"
