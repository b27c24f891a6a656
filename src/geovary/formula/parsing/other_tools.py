"""What to write here for a term or an option of mgcv, gamlss, brms, R-INLA, BayesX, dlnm, lme4 or glmmTMB."""

from collections.abc import Callable

from geovary.formula.parsing.syntax import Node

# R-INLA's and BayesX's models of a field.
_OVER_AREAS = {
    **{name: name for name in ("besag", "bym", "bym2")},
    **dict.fromkeys(("mrf", "spatial", "besag2"), "besag"),
    **dict.fromkeys(("besagproper2", "generic1"), "leroux"),
    "besagproper": "car",
    "slm": "sar",
}
_OVER_TIME = ("rw1", "rw2", "ar1", "seasonal")
_ON_A_MESH = "Write space(1), and give space=gv.Mesh(table, coords=(...))."
_ON_AREAS = "and give space=gv.Areas(map, id=...)."


def _word(node: Node | None) -> str | None:
    return None if node is None or node.kind not in ("name", "constant") else str(node.value)


def _number(node: Node | None) -> int | None:
    given = node is not None and isinstance(node.value, float) and node.value.is_integer()
    return int(node.value) if node is not None and given else None


def _field(model: str | None, index: Node, slope: Node | None) -> str | None:
    """The term for a field of this model over the index, which may multiply a covariate."""
    inside = "1" if slope is None else f"0 + {slope}"
    if model in _OVER_AREAS:
        return f'Write space({inside}, model="{_OVER_AREAS[model]}"), {_ON_AREAS}'
    if model in ("iid", "re", "random"):
        return f"Write ({inside} | {index})."
    if model in _OVER_TIME:
        period = ", period=12" * (model == "seasonal")
        by = "" if slope is None else f", by={slope}"
        curve = f' For a covariate, write s({index}{by}, model="{model}").' * model.startswith("rw")
        return f'Write time({inside}, model="{model}"{period}), and give time={index.label!r}.{curve}'
    return None


def _spline(call: Node) -> str:
    given, covariates = dict(call.keywords), call.operands
    basis, by = _word(given.get("bs")), given.get("by")
    if basis == "re" and len(covariates) == 2:
        return f"Write (0 + x | g), where x is the covariate and g the group among {covariates[0]} and {covariates[1]}."
    if field := _field(basis, covariates[0], by):
        return field
    if basis in ("gp", "sos", "so", "kr", "gs", "gk"):
        return _ON_A_MESH
    if basis in ("fs", "sz") and len(covariates) == 2:
        return f"Write s({covariates[0]}, per={covariates[1]}): a curve for each level, with one smoothness."
    if len(covariates) > 2:
        return "A spline takes one covariate or two. For places and periods, write spacetime(1)."
    size = _number(given.get("k", given.get("df")))
    if _word(given.get("fx")) == "True" and len(covariates) == 1:
        return f"For a spline without a penalty, write ns({covariates[0]}, {max((size or 10) - 1, 1)})."
    words, cyclic = list(map(str, covariates)), basis in ("cc", "cp")
    if by is not None:
        words.append(f"per={by}" if "id" in given else f"by={by}")
    if size is not None and size > 2:
        # A cubic B-spline has two coefficients more than it has knots.
        words += (
            [f"knots={max(size, 5)}"]
            if cyclic
            else [f"knots={size - 2}"]
            if size > 3
            else ["knots=2", "degree=2"]
        )
    advice = f"Write s({', '.join(words + ['cyclic=True'] * cyclic)})."
    if call.value == "ti":
        return f"{advice} That surface includes the curve of each covariate."
    return f"{advice} Its smoothness is estimated, so knots= only sets how much detail it can have."


def _inla_field(call: Node) -> str:
    given, index = dict(call.keywords), call.operands[0]
    model, slope = _word(given.get("model")) or "iid", call.operands[1] if call.operands[1:] else None
    if "group" in given:
        return 'Write spacetime(1, time_model="ar1") or another time_model=, and give space= and time=.'
    if model == "linear":
        return f'Write {index}, and give its prior as priors={{"{index.label}": gv.normal(0, 1)}}.'
    on_mesh = "model" in given and given["model"].kind != "constant"
    return _field(model, index, slope) or (
        _ON_A_MESH if on_mesh else "Write space(1), time(1), s(x) or (1 | g), each with its own model=."
    )


def _unpenalised(call: Node) -> str:
    size = _number(dict(call.keywords).get("df", call.operands[1] if call.operands[1:] else None))
    x = call.operands[0]
    return f"Write ns({x}, {size or 3}) for a spline without a penalty, or s({x}) to have its smoothness estimated."


def _distributed_lag(call: Node) -> str:
    longest, x = (
        _number(dict(call.keywords).get("lag", call.operands[1] if call.operands[1:] else None)),
        call.operands[0],
    )
    return f"Write lags({x}, {longest or 6}), or lags({x}, {longest or 6}, curved=True), and give time=."


def _shifted(call: Node) -> str:
    periods = _number(call.operands[1] if call.operands[1:] else None)
    return f"Write lag({call.operands[0]}, {periods or 1}), and give time=."


_CALLS: dict[str, Callable[[Node], str]] = {
    **dict.fromkeys(("te", "ti", "t2", "sx", "pb", "ps", "cs", "lo", "pspline"), _spline),
    **dict.fromkeys(("bs", "cr", "rcs", "nsk"), _unpenalised),
    **dict.fromkeys(("crossbasis", "cb"), _distributed_lag),
    **dict.fromkeys(("shift", "Lag", "L"), _shifted),
    **dict.fromkeys(("gp", "mat", "Matern"), lambda call: _ON_A_MESH),
    **dict.fromkeys(("car", "adjacency"), lambda call: f'Write space(1, model="car"), {_ON_AREAS}'),
    **dict.fromkeys(
        ("ar1", "ar", "AR1", "ou"),
        lambda call: 'Write time(1, model="ar1"), with per=g for a series in each group, and give time=.',
    ),
    "f": _inla_field,
    "us": lambda call: f"Write ({call.operands[0]}, correlated=True).",
    "diag": lambda call: (
        f"Write ({call.operands[0]}). Its effects are independent unless it says correlated=True."
    ),
    "random": lambda call: f"Write (1 | {call.operands[0]}).",
    "frailty": lambda call: f"Write (1 | {call.operands[0]}).",
    "cluster": lambda call: (
        f"Write (1 | {call.operands[0]}), which models what a cluster's rows share. There are no robust errors."
    ),
    "strata": lambda call: (
        f"Write factor({call.operands[0]}), which takes the strata's hazards to be proportional, or fit each "
        "stratum by itself. A model has one baseline hazard."
    ),
    "ordered": lambda call: f"Write factor({call.operands[0]}).",
    "interaction": lambda call: f"Write {':'.join(map(str, call.operands))}.",
}
_SPLINE_OPTIONS = ("k", "bs", "fx", "m", "xt", "sp", "id", "df", "pc")
_OPTIONS = {
    "hyper": "Write prior=pc(1, 0.01), which means P(sd > 1) = 0.01.",
    "graph": f"Leave it out, {_ON_AREAS}",
    "mesh": "Leave it out, and give the mesh as space=.",
    "scale.model": "Fields are scaled by default. scale=False turns that off.",
    "constr": "Intrinsic fields always sum to zero, so leave it out.",
    "replicate": "Write per=g, for a copy of the field at each level of g.",
    "group": 'Write spacetime(1, time_model="ar1"), and give time=.',
    "season.length": "Write period=.",
    "copy": "Give both terms one share='name'.",
}


def advice_on_call(call: Node) -> str | None:
    """Our spelling of a function that another tool has, if this is one."""
    return _CALLS[call.value](call) if call.value in _CALLS and call.operands else None


def advice_on_option(call: Node, name: str) -> str | None:
    """Our spelling of an option that another tool has, if this is one."""
    if call.value == "s" and name in _SPLINE_OPTIONS and call.operands:
        return _spline(call)
    return _OPTIONS.get(name)
