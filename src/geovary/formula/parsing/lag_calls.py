"""lag(x, 2) and lags(x, 6): which earlier periods they read, and the names of the columns that hold those."""

from typing import NamedTuple

from geovary import limits
from geovary.formula.parsing.syntax import WINDOW, Node, quote
from geovary.translation import tr


class Lag(NamedTuple):
    """A column, so many periods earlier in the same place, and at the same level of `within` if that is given."""

    column: str
    periods: int
    within: str | None = None

    @property
    def name(self) -> str:
        """The column of a model's table that holds it."""
        within = "" if self.within is None else f", within={quote(self.within)}"
        return f"lag({quote(self.column)}, {self.periods}{within})" if self.periods else self.column


class LagCall(NamedTuple):
    """An expression, and the numbers of periods by which a call shifts it."""

    subject: Node
    periods: range
    within: str | None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(leaf.value for leaf in self.subject.walk() if leaf.kind == "name"))

    @property
    def lags(self) -> list[Lag]:
        return [Lag(column, periods, self.within) for column in self.columns for periods in self.periods]


def is_lagged(node: Node) -> bool:
    return node.kind == WINDOW or (node.kind == "call" and node.value == "lag")


def read_lag(node: Node) -> LagCall:
    """The meaning of a call of lag() or lags()."""
    several, given = node.value == "lags", dict(node.keywords)
    usage = "lags(x, 6) has lags 0 to 6" if several else "lag(x, 2) is x two periods earlier"
    last = node.operands[1] if len(node.operands) == 2 else given.pop("k", None)
    if len(node.operands) not in (1, 2) or (several and last is None):
        raise node.error(
            tr("{value}() takes a covariate and a number of periods: {usage}.", value=node.value, usage=usage)
        )
    if unknown := given.keys() - {"within", *["first"] * several}:
        raise node.error(
            tr(
                "{value}() has no option {least}=: {usage}.",
                value=node.value,
                least=min(unknown),
                usage=usage,
            )
        )
    subject, within = node.operands[0], given.get("within")
    if any(part.value in ("lag", "lags") for part in subject.walk() if part.kind != "name"):
        raise subject.error(
            tr("A lag cannot stand inside another. Add the numbers of periods, as in lag(x, 3).")
        )
    if within is not None and within.kind != "name":
        raise within.error(tr("within= takes the name of one column, as in within=age_group."))
    end = 1 if last is None else _periods(last)
    start = _periods(given["first"]) if "first" in given else 0 if several else end
    if several and start >= end:
        raise node.error(
            tr(
                "lags() needs two or more lags. For one, write lag({subject}, {end}).",
                subject=subject,
                end=end,
            )
        )
    return LagCall(subject, range(start, end + 1), None if within is None else within.value)


def _periods(node: Node) -> int:
    if not (node.kind == "constant" and isinstance(node.value, float) and node.value.is_integer()):
        raise node.error(
            tr("A lag is a whole number of periods, 0 or more, written out. {node} is not.", node=node)
        )
    if node.value > limits.MAX_LAG:
        raise node.error(
            tr(
                "The longest lag allowed is {max_lag:,} periods. Use longer periods, such as weeks.",
                max_lag=limits.MAX_LAG,
            )
        )
    return int(node.value)


def window_of(call: Node) -> Node:
    """The mean of a covariate over the lags of a call of lags(). Its slope is the effect summed over those lags."""
    keywords = tuple((name, node) for name, node in call.keywords if name in ("k", "first", "within"))
    window = Node(call.text, WINDOW, "lags", call.operands, keywords, call.origin, call.depth)
    subject, periods, within = read_lag(window)
    words = [str(subject), str(periods[-1])]
    words += [f"first={periods[0]}"] * bool(periods[0]) + ([f"within={quote(within)}"] if within else [])
    return Node(f"lags({', '.join(words)})", WINDOW, "lags", call.operands, keywords, call.origin, call.depth)
