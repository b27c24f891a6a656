"""The options of terms and field models: how one is declared, and the readers of their values."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Generic, TypeVar

from geovary.arguments import is_number
from geovary.formula.evaluation.expressions import constant
from geovary.formula.parsing.syntax import Node
from geovary.parameters.priors import PRIORS, Prior

_Value = TypeVar("_Value")
_Default = TypeVar("_Default")


@dataclass(eq=False)
class Option(Generic[_Value, _Default]):
    """A class attribute that declares an option. On an instance it is the value given, or else the default.

    Args:
        read: takes the option's name and its expression in the formula, and returns the value or raises.
        default: None if the option is unset by default, or if its default depends on the data.
        prior_of: the option that holds fixed the parameter of which this is the prior. The two exclude each other.
    """

    read: Callable[[str, Node], _Value]
    default: _Default
    prior_of: str | None = None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, holder: "Configurable | None", owner: type) -> _Value | _Default:
        return self if holder is None else holder.options.get(self.name, self.default)  # type: ignore[return-value]


class Configurable:
    """Has `Option` attributes. `options` holds the values that were given, in the order of writing."""

    options: Mapping[str, Any]

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return dict(_options_of(cls))  # type: ignore[arg-type]

    def stated(self) -> dict[str, Any]:
        """Every option that has a value, whether it was given or is the default."""
        return {name: value for name in self.declared() if (value := getattr(self, name)) is not None}


@cache
def _options_of(cls: type) -> dict[str, Option]:
    members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
    return {member.name: member for member in members if isinstance(member, Option)}


def _word_or_constant(node: Node) -> Any:
    value = node.value if node.kind == "name" else constant(node)
    return value.strip().lower() if isinstance(value, str) else value


def flag(name: str, node: Node, words: tuple[str, ...] = ()) -> Any:
    """True, False, or one of these words."""
    value = {"t": True, "f": False, "true": True, "false": False}.get(word := _word_or_constant(node), word)
    if not (isinstance(value, bool) or value in words):
        raise node.error(f"{name}= takes {' or '.join(['True', 'False', *map(repr, words)])}, not {node}.")
    return value


def number_or(*words: str) -> Callable[[str, Node], Any]:
    def read(name: str, node: Node) -> Any:
        value = _word_or_constant(node)
        if not (is_number(value) or value in words):
            allowed = " or ".join(["a number, written out", *map(repr, words)])
            raise node.error(f"{name}= takes {allowed}, not {node}.")
        return value

    return read


def whole(name: str, node: Node) -> Any:
    """One whole number, or one for each covariate of a surface."""
    value = _word_or_constant(node)
    values = value if isinstance(value, tuple) and len(value) == 2 and name != "period" else (value,)
    if not all(is_number(v) and v == int(v) and v >= 0 for v in values):
        raise node.error(f"{name}= takes a whole number, not {node}.")
    return tuple(map(int, values)) if len(values) > 1 else int(values[0])


def count(least: int) -> Callable[[str, Node], int]:
    def read(name: str, node: Node) -> int:
        value = _word_or_constant(node)
        if not (is_number(value) and value == int(value) and value >= least):
            raise node.error(f"{name}= takes a whole number of at least {least}, not {node}.")
        return int(value)

    return read


def one_of(words: Collection[str]) -> Callable[[str, Node], str]:
    def read(name: str, node: Node) -> str:
        value = _word_or_constant(node)
        if value not in words:
            raise node.error(f"{name}= cannot be {node} here. It takes {', '.join(words)}.")
        return str(value)

    return read


def distribution(name: str, node: Node) -> Prior:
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


def number_or_distribution(name: str, node: Node) -> float | Prior:
    return distribution(name, node) if node.kind == "call" else number(name, node)


def word(name: str, node: Node) -> str:
    value = node.value if node.kind == "name" else constant(node)
    if not (isinstance(value, str) and value.strip()):
        raise node.error(f"{name}= takes a name in quotes, such as 'stock', not {node}.")
    return value


def flags(name: str, node: Node) -> Any:
    """One truth value, or one for each covariate of a surface."""
    if node.kind == "call" and node.value == "c" and len(node.operands) == 2:
        return tuple(flag(name, operand) for operand in node.operands)
    return flag(name, node)


def bounds(name: str, node: Node) -> tuple[float, ...]:
    value = _word_or_constant(node)
    ends = value if isinstance(value, tuple) and len(value) in (2, 4) and all(map(is_number, value)) else ()
    if not ends or any(low >= high for low, high in zip(ends[::2], ends[1::2], strict=True)):
        raise node.error(
            f"{name}= takes a lower and an upper end for each covariate, as in c(0, 24), not {node}."
        )
    return ends


def expression(name: str, node: Node) -> Node:
    return node


number: Callable[[str, Node], float] = number_or()
# A parameter is held at a number, or estimated for each field, for each term or once for the predictor.
sharing: Callable[[str, Node], float | str] = number_or("own", "term", "shared")


def held(choice: float | str) -> float | None:
    """The number at which a `sharing` option holds its parameter; None if it is estimated."""
    return None if isinstance(choice, str) else choice
