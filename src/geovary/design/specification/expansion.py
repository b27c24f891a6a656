"""From a formula's tree to its terms, by R's rules for + - * : / and ^."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from geovary import limits
from geovary.formula.evaluation.expressions import arguments_of, constant, sources_of
from geovary.formula.parsing.functions import FUNCTIONS
from geovary.formula.parsing.other_tools import advice_on_call
from geovary.formula.parsing.products import Product
from geovary.formula.parsing.syntax import WINDOW, Node, parse, quote
from geovary.names import suggestion
from geovary.terms import GroupTerm, Term
from geovary.terms.term import TERMS

_OFFSETS = {"offset": "offset(log(population))", "expected": "expected(E)"}
_FORMULA_OPERATORS = ("+", "negative", "*", ":", "/", "^")


def check_calls(node: Node) -> None:
    """Refuses a function that formulas do not have, or a term inside an expression."""
    if node.kind == "call" and node.value != "c":
        if _is_special(node):
            raise node.error(f"{node.value}() is a term of its own. Add it to the formula with '+'.")
        if node.value not in FUNCTIONS:
            if own := advice_on_call(node):
                raise node.error(f"A formula cannot use {node.value}() here. {own}")
            advice = suggestion(node.value, [*TERMS, *_OFFSETS, *FUNCTIONS], "functions")
            raise node.error(
                f"A formula cannot use {node.value}(). {advice} Compute anything else as a column of the table."
            )
        arguments_of(node)
    for child in (*node.operands, *dict(node.keywords).values()):
        check_calls(child)


def _is_special(node: Node) -> bool:
    if node.kind == "(":
        return node.operands[0].kind in ("|", "||")
    return node.kind == "call" and (node.value in TERMS or node.value in _OFFSETS)


def _needless_brackets(node: Node) -> bool:
    """Whether the node is a bracketed sum from which no term is removed."""
    if node.kind != "(" or node.keywords or node.operands[0].kind != "+":
        return False
    return not any(part.kind == "negative" and sources_of(part) for part in node.operands[0].operands)


def _distinct(products: Iterable[Product], node: Node) -> list[Product]:
    found: dict[frozenset[Node], Product] = {}
    for product in products:
        found.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
        if len(found) > limits.MAX_TERMS:
            raise node.error(f"This expands to more than {limits.MAX_TERMS:,} terms. Use fewer interactions.")
    return list(found.values())


def _crossed(left: list[Product], right: list[Product], node: Node) -> list[Product]:
    if len(left) * len(right) > 50 * limits.MAX_TERMS:
        raise node.error(f"This expands to more than {limits.MAX_TERMS:,} terms. Use fewer interactions.")
    return _distinct((a + b for a in left for b in right), node)


def _products(node: Node) -> list[Product]:
    kind = node.kind
    if _is_special(node):
        raise node.error(
            f"{node} is a term of its own, and cannot stand inside another or in an interaction. "
            "Add it with '+'. For a varying slope, put the covariate inside: space(0 + x) or s(x, by=z)."
        )
    if (
        kind == "("
        and not node.keywords
        and node.operands[0].kind in (*_FORMULA_OPERATORS, "name", "call", "(", WINDOW)
    ):
        return _products(node.operands[0])
    if kind in ("name", "call", "(", WINDOW):
        if not sources_of(node):
            check_calls(node)
            raise node.error(f"{node} uses no column of the table.")
        return [(node,)]
    if kind == "+":
        found = TermSum((), nested=True)
        found.add(node)
        return found.products
    if kind == "^":
        return _power(node)
    if kind in ("*", ":", "/"):
        if any(operand.kind == "constant" for operand in node.operands):
            raise node.error(f"In a formula {kind!r} joins terms. For arithmetic, write I({node}).")
        left, right = map(_products, node.operands)
        if kind == "/":
            return _distinct([*left, *_crossed([sum(left, ())], right, node)], node)
        return _distinct([*(left + right if kind == "*" else []), *_crossed(left, right, node)], node)
    if kind in ("|", "||"):
        raise node.error(f"A group term needs brackets of its own: ({node}).")
    if kind == "constant" and isinstance(node.value, str):
        raise node.error(f"{node} is text. For a column, write its name bare or in `backticks`.")
    if kind == "constant":
        raise node.error(f"{node} is not a term. For a column of that name, write `{node}`.")
    raise node.error(f"{node} is not a term. For arithmetic or a comparison, write I({node}).")


def _power(node: Node) -> list[Product]:
    products = base = _products(node.operands[0])
    degree = constant(node.operands[1])
    if len(base) == 1 or degree not in range(1, limits.MAX_DEGREE + 1):
        # R would read x^2 as x, and say nothing.
        raise node.error(
            f"In a formula '^' crosses a sum of terms, as in (a + b)^2. For a power, write I({node})."
        )
    for _ in range(int(degree) - 1):
        products = _distinct([*products, *_crossed(products, base, node)], node)
    return products


@dataclass
class TermSum:
    """The terms of one sum, gathered from left to right."""

    columns: Collection[str]
    nested: bool = False
    intercept: bool = True
    products: list[Product] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    expected: tuple[Node, ...] = ()

    def add(self, node: Node, keep: bool = True) -> None:
        if node.kind == "+" and keep:
            for operand in node.operands:
                self.add(operand)
        elif keep and _needless_brackets(node):
            self.add(node.operands[0])
        elif node.kind == "negative":
            self.add(node.operands[0], not keep)
        elif node.kind == "constant" and isinstance(node.value, float) and node.value in (0, 1):
            self.intercept = bool(node.value) == keep
        elif _is_special(node) and keep and not self.nested:
            self._special(node)
        elif keep:
            self.products = _distinct([*self.products, *_products(node)], node)
        else:
            removed = set(map(frozenset, _products(node)))
            if removed.isdisjoint(map(frozenset, self.products)):
                raise node.error(
                    f"'-' removes a term, but {node} is not among those before it. For a difference, write I(a - b)."
                )
            self.products = [product for product in self.products if frozenset(product) not in removed]

    def sorted(self) -> tuple[Product, ...]:
        """The products, main effects first, each with its variables in the order of their first appearance."""
        nodes = sorted(
            (node for product in self.products for node in product), key=lambda node: node.origin[1]
        )
        place = {node: j for j, node in enumerate(dict.fromkeys(nodes))}
        return tuple(
            tuple(sorted(product, key=place.__getitem__)) for product in sorted(self.products, key=len)
        )

    def _special(self, node: Node) -> None:
        if node.kind == "(":
            inside, over = node.operands[0].operands
            options = GroupTerm.read_options(node)
            self.terms += [GroupTerm(*_inner_sum(inside, node), options, g, node) for g in _products(over)]
            return
        if node.value in _OFFSETS:
            self._offset(node)
            return
        kind = TERMS[node.value]
        options = kind.read_options(node)
        for name, value in options.items():
            if isinstance(value, Node) and value.kind == "constant" and isinstance(value.value, str):
                options[name] = replace(
                    parse(f"~ {quote(value.value)}", self.columns)[1], origin=value.origin
                )
        self.terms.append(kind.from_call(node, options, lambda inside: _inner_sum(inside, node)))

    def _offset(self, node: Node) -> None:
        if len(node.operands) != 1 or node.keywords:
            raise node.error(f"{node.value}() takes one expression, as in {_OFFSETS[node.value]}.")
        offset = inside = node.operands[0]
        if node.value == "expected":
            if inside.kind == "call" and inside.value == "log" and inside.operands:
                raise node.error(f"expected() takes the log itself. Write expected({inside.operands[0]}).")
            offset = replace(node, text=f"log({inside})", value="log")
            if self.expected not in ((), (offset,)):
                raise node.error("A formula has one set of expected counts. Keep one expected().")
            self.expected = (offset,)
        if offset not in self.offsets:
            self.offsets.append(offset)


def _inner_sum(inside: Node, call: Node) -> tuple[bool, tuple[Product, ...]]:
    found = TermSum((), nested=True)
    found.add(inside)
    if not (found.intercept or found.products):
        raise call.error(f"Nothing varies in {call}. Give it an intercept or a covariate.")
    return found.intercept, found.sorted()
