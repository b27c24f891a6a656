"""What a term means on a given space and time axis: its default models, and the terms that come with it."""

from dataclasses import replace
from typing import Any

from geovary.design.formula import Formula, Term
from geovary.design.frame import Setting
from geovary.design.interaction import with_interactions
from geovary.design.models import AREA_MODELS, MESH_MODELS, SPACE_MODELS, TIME_MODELS, field_models
from geovary.design.options import OPTIONS
from geovary.errors import GeovaryError

_MODELS = [*SPACE_MODELS.items(), *TIME_MODELS.items()]
# The models to which each option applies. Any other option applies to all.
_APPLIES = {
    option: [name for name, other in _MODELS if option in other.options]
    for _, model in _MODELS
    for option in model.options
}
_PASSED_ON = ("prior", "mean", "scale", "piece_levels", "period", "baseline", "per")


def term_error(term: Term, message: str) -> GeovaryError:
    return term.written.error(message) if term.written else GeovaryError(f"{term}: {message}")


def models_of(term: Term, setting: Setting, baseline: bool) -> tuple[str | None, str | None]:
    """The model over space and the model over time of one of a term's columns."""
    options, on_mesh = term.options, setting.mesh is not None
    if term.kind == "space":
        # An independent effect per area would be the noise over again.
        repeats_noise = setting.noise_per_area and not {"mixing", "mixing_prior"} & options.keys()
        on_areas = "bym2" if baseline and not options.get("correlated") and not repeats_noise else "besag"
        return options.get("model", "matern" if on_mesh else on_areas), None
    if term.kind == "time":
        return None, options.get("model", "rw1")
    if term.kind == "spacetime":
        space, time = ("matern", "iid") if on_mesh else ("besag", "rw1")
        return options.get("space_model", space), options.get("time_model", time)
    return None, None


def start_of(term: Term, setting: Setting) -> Any:
    """How a random walk's level is settled."""
    return term.options.get(
        "start", "proper" if term.kind == "spacetime" and setting.mesh is not None else "centred"
    )


def sums_to_zero(term: Term, setting: Setting, models: tuple[str | None, str | None]) -> bool:
    """Such a field has no level of its own, and needs a global effect beside it."""
    centred = start_of(term, setting) == "centred"
    return term.kind == "smooth" or any(
        model.centred and (centred or "start" not in model.options) for model in field_models(models)
    )


def applicable(term: Term, models: tuple[str | None, str | None]) -> dict[str, Any]:
    return {
        name: value
        for name, value in term.options.items()
        if term.kind == "smooth" or name not in _APPLIES or set(_APPLIES[name]) & set(models)
    }


def spell_out(formula: Formula, setting: Setting) -> tuple[Formula, list[str]]:
    """The same model with no vary() and no implied field, and notes on what was left out."""
    notes: list[str] = []
    written, split = list(map(_routed, formula.terms)), []
    for term in written:
        pieces = _split(term, setting, notes) if term.kind == "vary" else [term]
        for piece in pieces:
            _check_domain(piece, setting)
        _check_options(term, pieces, setting)
        split.append(pieces)
    terms = with_interactions(written, split, setting)
    spelled: list[Term] = []
    for term in terms:
        if term.kind == "spacetime":
            models = models_of(term, setting, True)
            if term.options.get("main", sums_to_zero(term, setting, models) or models[0] == "iid"):
                spelled += _main_terms(term, terms + spelled)
                term = replace(term, options={**term.options, "main": False})
        spelled.append(term)
    return replace(formula, terms=tuple(spelled)), notes


def _routed(term: Term) -> Term:
    """Where a term has two models, model= sets the one that it names."""
    options = dict(term.options)
    if term.kind in ("vary", "spacetime") and (model := options.pop("model", None)):
        for name, models in (("space_model", SPACE_MODELS), ("time_model", TIME_MODELS)):
            if model in models and options.setdefault(name, model) != model and model != "iid":
                raise term_error(term, f"model={model!r} contradicts {name}={options[name]!r}. Keep one.")
    spatial = term.kind == "space" or (
        options.get("space_model") in ("car", "sar") and options.get("time_model") != "ar1"
    )
    for name in ("rho", "rho_prior"):
        if spatial and name in options:
            options[name.replace("rho", "dependence")] = options.pop(name)
    return replace(term, options=options)


def _split(term: Term, setting: Setting, notes: list[str]) -> list[Term]:
    kinds = ["space"] if setting.place_columns else []
    if setting.axis is not None and (setting.periods > 1 or not kinds):
        kinds.append("time")
    elif setting.axis is not None:
        notes.append(f"The data have one period, so {term.written} varies over space only.")
    elif "time_model" in term.options and term.options["time_model"] != "iid":
        raise term_error(
            term, "This term names a model over time, but there is no time column. Give time='Year'."
        )
    if not kinds:
        raise term_error(
            term, "vary() needs a map or a time column. Give space=gv.Areas(...), time='Year' or both."
        )
    if "space" not in kinds:
        notes.append(f"No map or mesh was given, so {term.written} varies over time only.")
    pieces = []
    for kind in kinds:
        options = {
            k: v
            for k, v in term.options.items()
            if k in OPTIONS[kind] and (kind == "time" or not k.startswith("rho"))
        }
        if f"{kind}_model" in term.options:
            options["model"] = term.options[f"{kind}_model"]
        pieces.append(replace(term, kind=kind, options=options))
    return pieces


def _check_domain(term: Term, setting: Setting) -> None:
    space_model, time_model = models_of(term, setting, term.has_baseline)
    if space_model and not setting.place_columns:
        raise term_error(
            term, f"{term.kind}() needs a map or a mesh. Give space=gv.Areas(...) or space=gv.Mesh(...)."
        )
    if time_model and setting.axis is None:
        raise term_error(term, f"{term.kind}() needs a time column. Name it, as in time='Year'.")
    where, allowed = ("areas", AREA_MODELS) if setting.mesh is None else ("a mesh", MESH_MODELS)
    if space_model and space_model not in allowed:
        raise term_error(term, f"The model {space_model!r} is not one for {where}. Use {', '.join(allowed)}.")
    if time_model and setting.periods == 1:
        raise term_error(
            term,
            f"The data have one period of {setting.axis.column}, so nothing can vary over time. Remove this term.",
        )
    if space_model and setting.areas is not None and setting.areas.size == 1:
        raise term_error(term, "The map has one area, so nothing can vary over space. Remove this term.")
    if space_model == "bym2" and term.options.get("scale") is False:
        raise term_error(
            term, "The model 'bym2' is scaled by definition. With scale=False, add model='besag' or 'bym'."
        )
    if space_model == "bym" and term.options.get("correlated"):
        raise term_error(term, "Fields of the model 'bym' cannot be correlated. Use 'bym2' or 'besag'.")
    if time_model == "seasonal" and "period" not in term.options:
        raise term_error(term, "A seasonal term needs the number of periods in a cycle, as in period=12.")


def _check_options(term: Term, pieces: list[Term], setting: Setting) -> None:
    """An option that no field uses is a mistake, not something to pass over."""
    used = {
        name
        for piece in pieces
        for baseline, present in ((True, piece.has_baseline), (False, bool(piece.products)))
        if present
        for name in applicable(piece, models_of(piece, setting, baseline))
    }
    for name in term.options:
        if name in _APPLIES and name not in used:
            raise term_error(
                term,
                f"{name}= applies to the model {' or '.join(_APPLIES[name])}, which this term does not use.",
            )
    if not (term.has_baseline or term.products):
        raise term_error(term, "Nothing varies in this term. Give it an intercept or a covariate.")
    if "correlation" in term.options and not term.options.get("correlated"):
        raise term_error(term, "correlation= needs correlated=True.")


def _main_terms(term: Term, others: list[Term]) -> list[Term]:
    """The space and time terms of an interaction, for the columns that the formula gives none."""
    found = []
    for kind in ("space", "time"):
        given = [
            t for t in others if t.kind == kind and t.options.get("per") in (None, term.options.get("per"))
        ]
        covered = {frozenset(product) for other in given for product in other.products}
        options = {
            name: term.options[name] for name in _PASSED_ON if name in term.options and name in OPTIONS[kind]
        }
        if kind == "time" and term.options.get("time_model") in ("rw2", "drift", "seasonal"):
            options["model"] = term.options["time_model"]
        if kind == "space" and options.get("scale") is False and term.has_baseline:
            options["model"] = "besag"
        main = replace(term, kind=kind, options=options).keeping(
            not any(other.has_baseline for other in given),
            (product for product in term.products if frozenset(product) not in covered),
        )
        found += [main] if main else []
    return found
