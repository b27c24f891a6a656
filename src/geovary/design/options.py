"""The options that a term takes, and the values that each allows."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from geovary.arguments import is_number
from geovary.design.expressions import constant
from geovary.design.models import SPACE_MODELS, TIME_MODELS
from geovary.design.syntax import Node
from geovary.names import suggestion
from geovary.parameters.priors import PRIORS


def _word_or_constant(node: Node) -> Any:
    value = node.value if node.kind == "name" else constant(node)
    return value.strip().lower() if isinstance(value, str) else value


def _flag(name: str, node: Node) -> bool:
    value = {"t": True, "f": False, "true": True, "false": False}.get(word := _word_or_constant(node), word)
    if not isinstance(value, bool):
        raise node.error(f"{name}= takes True or False, not {node}.")
    return value


def _number_or(*words: str) -> Callable[[str, Node], Any]:
    def read(name: str, node: Node) -> Any:
        value = _word_or_constant(node)
        if not (is_number(value) or value in words):
            allowed = " or ".join(["a number, written out", *map(repr, words)])
            raise node.error(f"{name}= takes {allowed}, not {node}.")
        return value

    return read


def _whole(name: str, node: Node) -> Any:
    value = _word_or_constant(node)
    values = value if isinstance(value, tuple) and len(value) == 2 and name != "period" else (value,)
    if not all(is_number(v) and v == int(v) and v >= 0 for v in values):
        raise node.error(f"{name}= takes a whole number, not {node}.")
    return tuple(map(int, values)) if len(values) > 1 else int(values[0])


def _count(least: int) -> Callable[[str, Node], int]:
    def read(name: str, node: Node) -> int:
        value = _word_or_constant(node)
        if not (is_number(value) and value == int(value) and value >= least):
            raise node.error(f"{name}= takes a whole number of at least {least}, not {node}.")
        return int(value)

    return read


def _one_of(*words: str) -> Callable[[str, Node], str]:
    def read(name: str, node: Node) -> str:
        value = _word_or_constant(node)
        if value not in words:
            raise node.error(f"{name}= cannot be {node} here. It takes {', '.join(words)}.")
        return str(value)

    return read


def _prior(name: str, node: Node) -> Any:
    if node.kind != "call" or (kind := PRIORS.get(node.value.removeprefix("gv."))) is None:
        raise node.error(
            f"{name}= takes pc(limit, probability), invgamma(shape, scale), normal(mean, sd) or "
            f"uniform(lower, upper), not {node}."
        )
    names = [entry.name for entry in fields(kind)]  # type: ignore[arg-type]
    if len(node.operands) + len(node.keywords) != len(names) or set(dict(node.keywords)) != set(
        names[len(node.operands) :]
    ):
        raise node.error(f"The arguments do not fit {kind.__name__}({', '.join(names)}).")
    return kind(*map(constant, node.operands), **{key: constant(value) for key, value in node.keywords})


def _flags(name: str, node: Node) -> Any:
    """One truth value, or one for each covariate of a surface."""
    if node.kind == "call" and node.value == "c" and len(node.operands) == 2:
        return tuple(_flag(name, operand) for operand in node.operands)
    return _flag(name, node)


def _bounds(name: str, node: Node) -> tuple[float, ...]:
    value = _word_or_constant(node)
    ends = value if isinstance(value, tuple) and len(value) in (2, 4) and all(map(is_number, value)) else ()
    if not ends or any(low >= high for low, high in zip(ends[::2], ends[1::2], strict=True)):
        raise node.error(
            f"{name}= takes a lower and an upper end for each covariate, as in c(0, 24), not {node}."
        )
    return ends


def _column(name: str, node: Node) -> Node:
    return node


_SHARING = _number_or("own", "term", "shared")
_SD = {"prior": _prior, "sd": _number_or(), "mean": _flag}
_FIELD = {
    **_SD,
    "scale": _flag,
    "per": _column,
    "baseline": _flag,
    "correlated": _flag,
    "correlation": _number_or(),
}
_SPACE = {
    "piece_levels": _flag,
    "regions": _count(2),
    "vertices": _count(3),
    "mixing": _number_or(),
    "mixing_prior": _prior,
    "sd_iid": _number_or(),
    "prior_iid": _prior,
    "range": _SHARING,
    "range_prior": _prior,
    "kappa_prior": _prior,
    "anisotropy": _flag,
    "dependence": _SHARING,
    "dependence_prior": _prior,
}
_TIME = {
    "rho": _SHARING,
    "rho_prior": _prior,
    "period": _whole,
    "trend": _SHARING,
    "trend_prior": _prior,
    "knots": _count(2),
    "start": _one_of("centred", "flat", "proper"),
}
_BOTH = {"space_model": _one_of(*SPACE_MODELS), "time_model": _one_of(*TIME_MODELS)}
_EITHER = {"model": _one_of(*(SPACE_MODELS | TIME_MODELS))}

OPTIONS: dict[str, dict[str, Callable[[str, Node], Any]]] = {
    "space": {"model": _one_of(*SPACE_MODELS), **_FIELD, **_SPACE, "rho": _SHARING, "rho_prior": _prior},
    "time": {"model": _one_of(*TIME_MODELS), **_FIELD, **_TIME},
    "spacetime": {**_EITHER, **_BOTH, **_FIELD, **_SPACE, **_TIME, "main": _flag},
    "vary": {
        **_EITHER,
        **_BOTH,
        **{k: v for k, v in _FIELD.items() if k != "per"},
        **_SPACE,
        **_TIME,
        "interaction": _flag,
    },
    "group": {**_SD, "baseline": _flag, "correlated": _flag, "correlation": _number_or()},
    "smooth": {
        **_SD,
        "model": _one_of("pspline", "rw1", "rw2"),
        "by": _column,
        "scale": _flag,
        "knots": _whole,
        "degree": _whole,
        "order": _whole,
        "cyclic": _flags,
        "bounds": _bounds,
        "isotropic": _flag,
    },
}

_PRIOR_OF = {
    "sd": "prior",
    "sd_iid": "prior_iid",
    **{n: f"{n}_prior" for n in ("range", "rho", "mixing", "dependence", "trend")},
}


def read_options(kind: str, call: Node) -> dict[str, Any]:
    readers = OPTIONS[kind]
    options = {}
    for name, node in call.keywords:
        if name not in readers:
            raise node.error(f"A {kind} term has no option {name}=. {suggestion(name, readers, 'options')}")
        if not (node.kind == "constant" and node.value is None):
            options[name] = readers[name](name, node)
    for name, prior in _PRIOR_OF.items():
        if is_number(options.get(name)) and prior in options:
            raise call.error(f"{name}= holds that value fixed, so it cannot also have {prior}=. Keep one.")
    return options
