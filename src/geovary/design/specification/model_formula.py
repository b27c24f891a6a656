"""A formula as its terms, apart from any data, and the variants that can be derived from it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from geovary.design.specification.expansion import TermSum, check_calls
from geovary.formula.encoding.frame import Schema
from geovary.formula.parsing.products import INTERCEPT, Product, product_name, summands
from geovary.formula.parsing.syntax import Node, parse, require_columns
from geovary.terms import FieldTerm, GroupTerm, Term
from geovary.terms.kinds.lags import lag_terms, with_windows
from geovary.terms.kinds.vary import with_interactions

Kinds: TypeAlias = type[Term] | tuple[type[Term], ...]

_RESPONSE_FORMS = {
    "cbind": "A binomial response is written cbind(successes, failures).",
    "censored": "A censored response is written censored(lower, upper).",
    "Surv": "A time to an event is written Surv(time, event).",
}


def response_form(response: Node) -> str | None:
    """The name of the call that makes a response out of two columns, if it is one: cbind, censored or Surv."""
    return response.value if response.kind == "call" and response.value in _RESPONSE_FORMS else None


def sides_of(response: Node) -> tuple[Node, ...]:
    """The two arguments of such a call, or the response alone."""
    return response.operands if response_form(response) else (response,)


@dataclass(frozen=True)
class Formula:
    """A response, fixed effects, offsets and terms.

    `str` gives text that parses back to an equal formula.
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
            *summands(self.intercept, self.fixed),
            *map(self.offset_text, self.offsets),
            *map(str, self.terms),
        ]
        if self.intercept and len(words) > 1:
            del words[0]
        return f"{self.response or ''} ~ {' + '.join(words)}".lstrip()

    def without_varying(
        self, names: Collection[str] | None = None, kinds: Kinds = (FieldTerm, GroupTerm)
    ) -> "Formula":
        """The formula in which the named coefficients, by default all slopes, lose these kinds of term."""
        names = [names] if isinstance(names, str) else names

        def stays(product: Product) -> bool:
            return names is not None and {product_name(product), *(n.label for n in product)}.isdisjoint(
                names
            )

        baseline = names is None or INTERCEPT not in names
        terms = (
            t.keeping(baseline, filter(stays, t.products)) if isinstance(t, kinds) else t for t in self.terms
        )
        return replace(self, terms=tuple(term for term in terms if term is not None))

    def without_fields(self) -> "Formula":
        return replace(self, terms=tuple(term for term in self.terms if not isinstance(term, FieldTerm)))

    def with_options(self, kinds: Kinds = Term, **options: Any) -> "Formula":
        """Sets options on every term of these kinds; None removes one. A held sd takes no prior."""

        def changed(term: Term) -> Term:
            term = term.with_options(**options)
            return term if term.sd is None else term.with_options(prior=None)

        return replace(self, terms=tuple(changed(t) if isinstance(t, kinds) else t for t in self.terms))

    def plus(self, terms: str) -> "Formula":
        return parse_formula(f"{self} + {terms}", self.columns, check=False)

    def resolved(self, schema: Schema) -> tuple["Formula", list[str]]:
        """The same model with no vary() and no implied field, and notes on what was left out."""
        notes: list[str] = []
        terms = with_interactions(self.terms, [term.resolved(schema, notes) for term in self.terms], schema)
        found: list[Term] = []
        for term in terms:
            found += term.with_implied(terms + found, schema)
        return replace(self, terms=tuple(found)), notes


def parse_formula(text: str, columns: Collection[str], check: bool = True) -> Formula:
    """The formula that a text gives. With `check`, each name in it must be one of the columns."""
    response, right = parse(text, columns)
    right, calls = with_windows(right)
    found = TermSum(columns)
    found.add(right)
    lags = lag_terms(calls, found.products, found.offsets, found.terms)
    formula = Formula(
        response,
        found.intercept,
        tuple(product for product in found.sorted() if product not in (term.over for term in lags)),
        tuple(found.offsets),
        (*lags, *found.terms),
        tuple(columns),
        found.expected,
    )
    if response and response_form(response) and (len(response.operands) != 2 or response.keywords):
        raise response.error(_RESPONSE_FORMS[response.value])
    responses = () if response is None else sides_of(response)
    for node in (*responses, *formula.nodes()):
        check_calls(node)
        if check:
            require_columns(node, columns)
    return formula


def formula_text(formulas: Sequence[Formula]) -> str | list[str]:
    """One formula for each part of a family, as `Model` takes them."""
    return str(formulas[0]) if len(formulas) == 1 else [str(formula) for formula in formulas]
