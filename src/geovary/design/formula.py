"""A formula as its terms, apart from any data, and the variants that can be derived from it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from geovary.design.syntax import Node, literal

Product: TypeAlias = tuple[Node, ...]

INTERCEPT = "Intercept"
FIELD_KINDS = ("space", "time", "spacetime")


def product_name(product: Product) -> str:
    return ":".join(node.label for node in product) or INTERCEPT


def _sum(intercept: bool, products: Iterable[Product]) -> list[str]:
    return [str(int(intercept)), *(":".join(map(str, product)) for product in products)]


@dataclass(frozen=True)
class Term:
    """A term with a variance of its own.

    kind: "space", "time", "spacetime", "group" or "smooth"; also "vary", until the formula is spelled out.
    over: a group term's grouping columns, or a spline's covariates. written: the call that it came from.
    """

    kind: str
    intercept: bool = True
    products: tuple[Product, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    over: Product = ()
    written: Node | None = field(default=None, compare=False)

    @property
    def has_baseline(self) -> bool:
        """baseline=False codes factors as if the term had an intercept, but gives that intercept no field."""
        return self.intercept and self.options.get("baseline", True)

    def keeping(self, baseline: bool, products: Iterable[Product]) -> "Term | None":
        """The term with fewer columns, each coded as before; None if none is left."""
        products = tuple(products)
        if not products and not (baseline and self.has_baseline):
            return None
        options = self.options if baseline or not self.intercept else {**self.options, "baseline": False}
        return replace(self, products=products, options=options)

    def nodes(self) -> Iterator[Node]:
        yield from (node for product in self.products for node in product)
        yield from self.over
        yield from (value for value in self.options.values() if isinstance(value, Node))

    def __str__(self) -> str:
        options = "".join(f", {name}={literal(value)}" for name, value in self.options.items())
        if self.kind == "smooth":
            return f"s({', '.join(map(str, self.over))}{options})"
        inside = " + ".join(_sum(self.intercept, self.products))
        if self.kind == "group":
            return f"({inside} | {':'.join(map(str, self.over))}{options})"
        return f"{self.kind}({inside}{options})"


@dataclass(frozen=True)
class Formula:
    """`str` gives text that parses back to an equal formula.

    expected: the offset log(E), if it was written expected(E).
    """

    response: Node | None
    intercept: bool = True
    fixed: tuple[Product, ...] = ()
    offsets: tuple[Node, ...] = ()
    terms: tuple[Term, ...] = ()
    columns: tuple[str, ...] = field(default=(), compare=False, repr=False)
    expected: tuple[Node, ...] = ()

    def offset_text(self, node: Node) -> str:
        """One of the offsets, as the formula spells it."""
        return f"expected({node.operands[0]})" if node in self.expected else f"offset({node})"

    def nodes(self) -> Iterator[Node]:
        """Every expression on the right-hand side."""
        yield from (node for product in self.fixed for node in product)
        yield from self.offsets
        for term in self.terms:
            yield from term.nodes()

    def __str__(self) -> str:
        words = [
            *_sum(self.intercept, self.fixed),
            *map(self.offset_text, self.offsets),
            *map(str, self.terms),
        ]
        if self.intercept and len(words) > 1:
            del words[0]
        return f"{self.response or ''} ~ {' + '.join(words)}".lstrip()

    def without_varying(
        self, names: Collection[str] | None = None, kinds: Collection[str] | None = None
    ) -> "Formula":
        """The named coefficients, or else every slope, no longer vary over these kinds of term."""
        names = [names] if isinstance(names, str) else names
        kinds = kinds or (*FIELD_KINDS, "group")

        def stays(product: Product) -> bool:
            return names is not None and {product_name(product), *(n.label for n in product)}.isdisjoint(
                names
            )

        baseline = names is None or INTERCEPT not in names
        terms = (t.keeping(baseline, filter(stays, t.products)) if t.kind in kinds else t for t in self.terms)
        return replace(self, terms=tuple(term for term in terms if term is not None))

    def without_fields(self, kinds: Collection[str] = FIELD_KINDS) -> "Formula":
        return replace(self, terms=tuple(term for term in self.terms if term.kind not in kinds))

    def with_options(self, kinds: Collection[str] | None = None, **options: Any) -> "Formula":
        """Sets options on every term of these kinds; None removes one. A held sd takes no prior."""

        def changed(term: Term) -> Term:
            merged = {name: value for name, value in {**term.options, **options}.items() if value is not None}
            if "sd" in merged:
                merged.pop("prior", None)
            return replace(term, options=merged)

        return replace(
            self, terms=tuple(changed(t) if kinds is None or t.kind in kinds else t for t in self.terms)
        )

    def plus(self, terms: str) -> "Formula":
        from geovary.design.expansion import parse_formula

        return parse_formula(f"{self} + {terms}", self.columns, check=False)


def formula_text(formulas: Sequence[Formula]) -> str | list[str]:
    """One formula for each part of a family, as `Model` takes them."""
    return str(formulas[0]) if len(formulas) == 1 else [str(formula) for formula in formulas]
