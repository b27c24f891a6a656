"""From a formula's tree to its terms, by R's rules for + - * : / and ^."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from geovary import limits
from geovary.design.expressions import arguments_of, constant, sources_of
from geovary.design.formula import Formula, Product, Term
from geovary.design.functions import FUNCTIONS
from geovary.design.options import read_options
from geovary.design.syntax import Node, parse, quote, require_columns
from geovary.names import suggestion

_CALLS = {"space": "space", "time": "time", "spacetime": "spacetime", "vary": "vary", "s": "smooth"}
_OFFSETS = {"offset": "offset(log(population))", "expected": "expected(E)"}
_FORMULA_OPERATORS = ("+", "negative", "*", ":", "/", "^")


def parse_formula(text: str, columns: Collection[str], check: bool = True) -> Formula:
    """`check` requires each name to be one of the columns."""
    response, right = parse(text, columns)
    found = _Sum(columns)
    found.add(right)
    formula = Formula(
        response,
        found.intercept,
        found.sorted(),
        tuple(found.offsets),
        tuple(found.terms),
        tuple(columns),
        found.expected,
    )
    counted = response is not None and response.kind == "call" and response.value == "cbind"
    if response is not None and counted and (len(response.operands) != 2 or response.keywords):
        raise response.error("A binomial response is written cbind(successes, failures).")
    responses = () if response is None else response.operands if counted else (response,)
    for node in (*responses, *formula.nodes()):
        _check_calls(node)
        if check:
            require_columns(node, columns)
    return formula


def _check_calls(node: Node) -> None:
    if node.kind == "call" and node.value != "c":
        if _is_special(node):
            raise node.error(f"{node.value}() is a term of its own. Add it to the formula with '+'.")
        if node.value not in FUNCTIONS:
            advice = suggestion(node.value, [*_CALLS, *_OFFSETS, *FUNCTIONS], "functions")
            raise node.error(
                f"A formula cannot use {node.value}(). {advice} Compute anything else as a column of the table."
            )
        arguments_of(node)
    for child in (*node.operands, *dict(node.keywords).values()):
        _check_calls(child)


def _is_special(node: Node) -> bool:
    if node.kind == "(":
        return node.operands[0].kind in ("|", "||")
    return node.kind == "call" and (node.value in _CALLS or node.value in _OFFSETS)


def _needless_brackets(node: Node) -> bool:
    """Those around a sum from which no term is removed."""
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
        and node.operands[0].kind in (*_FORMULA_OPERATORS, "name", "call", "(")
    ):
        return _products(node.operands[0])
    if kind in ("name", "call", "("):
        if not sources_of(node):
            _check_calls(node)
            raise node.error(f"{node} uses no column of the table.")
        return [(node,)]
    if kind == "+":
        found = _Sum((), nested=True)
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
class _Sum:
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
        """Main effects first, and each product's variables in the order of their first appearance."""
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
            options = read_options("group", node)
            self.terms += [
                replace(self._varying("group", inside, node), options=options, over=g)
                for g in _products(over)
            ]
            return
        if node.value in _OFFSETS:
            self._offset(node)
            return
        kind = _CALLS[node.value]
        options = read_options(kind, node)
        for name in options.keys() & {"by", "per"}:
            if isinstance(options[name].value, str) and options[name].kind == "constant":
                options[name] = replace(
                    parse(f"~ {quote(options[name].value)}", self.columns)[1], origin=options[name].origin
                )
        if kind == "smooth":
            if len(node.operands) not in (1, 2) or len(set(node.operands)) != len(node.operands):
                raise node.error("s() takes one covariate, or two different ones: s(x) or s(x, y).")
            self.terms.append(Term(kind, options=options, over=node.operands, written=node))
        elif len(node.operands) != 1:
            raise node.error(
                f"{kind}() takes one formula and then named options, as in {kind}(1 + x + z, sd=0.3)."
            )
        else:
            self.terms.append(replace(self._varying(kind, node.operands[0], node), options=options))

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

    def _varying(self, kind: str, inside: Node, node: Node) -> Term:
        found = _Sum((), nested=True)
        found.add(inside)
        if not (found.intercept or found.products):
            raise node.error(f"Nothing varies in {node}. Give it an intercept or a covariate.")
        return Term(kind, found.intercept, found.sorted(), written=node)
