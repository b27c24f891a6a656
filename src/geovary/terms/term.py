"""What every kind of term provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeAlias

from geovary.arguments import is_number
from geovary.errors import GeovaryError
from geovary.fields.composite.combine import copies
from geovary.fields.structure import Structure
from geovary.formula.encoding.column_coding import Coder, Column, plain
from geovary.formula.encoding.frame import Schema
from geovary.formula.parsing.other_tools import advice_on_option
from geovary.formula.parsing.products import Product, summands
from geovary.formula.parsing.syntax import Node, literal
from geovary.names import suggestion
from geovary.terms.axes import Axis, Levels
from geovary.terms.builder import Builder
from geovary.terms.options import (
    Configurable,
    Option,
    distribution,
    expression,
    flag,
    number,
    number_or_distribution,
    word,
)

# Reads a sum such as 1 + x + z, and gives whether it has an intercept, and its other products.
SumReader: TypeAlias = Callable[[Node], tuple[bool, tuple[Product, ...]]]

# The kinds of term, by the function that stands for each in a formula.
TERMS: dict[str, type["Term"]] = {}


@dataclass(frozen=True)
class Term(Configurable, ABC):
    """A term with a variance of its own, apart from any data. It gives each of its columns a field.

    A subclass that sets `call` can be used in formulas under that name. `kind` is its label in tables.
    `common_options` are those of the options below that it takes; it also takes any that it declares.

    intercept, products: the sum of columns that its fields multiply.
    over: its grouping factors, or the covariates of its curve. written: the call that it came from.
    """

    intercept: bool = True
    products: tuple[Product, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    over: Product = ()
    written: Node | None = field(default=None, compare=False)

    kind: ClassVar[str]
    call: ClassVar[str] = ""
    over_space: ClassVar[bool] = False
    over_time: ClassVar[bool] = False
    common_options: ClassVar[tuple[str, ...]] = ("prior", "sd", "mean", "share", "loading")
    # Whether its fields are random. If so, one whose structure has no standard deviation is given one.
    has_variance: ClassVar[bool] = True

    prior = Option(distribution, None, prior_of="sd")
    sd = Option(number, None)
    mean = Option(flag, True)
    per = Option(expression, None)
    baseline = Option(flag, True)
    correlated = Option(flag, False)
    correlation = Option(number, None)
    share = Option(word, None)
    loading = Option(number_or_distribution, None)

    def __init_subclass__(cls) -> None:
        if "call" in vars(cls):
            TERMS[cls.call] = cls

    @abstractmethod
    def axes(self, columns: Sequence[Column], coder: Coder) -> list[tuple[Axis, ...]]:
        """Learns, from the fitted table in `coder.frame`, the axes of each column's field."""

    @abstractmethod
    def structure(self, builder: Builder) -> Structure:
        """The precision over `builder.axes`. Unless it has a standard deviation, one is added to it."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {k: v for k, v in super().declared().items() if k in cls.common_options or k not in vars(Term)}

    @classmethod
    def accepted(cls) -> dict[str, Option]:
        """The options that a formula may give it."""
        return cls.declared()

    @classmethod
    def read_options(cls, call: Node) -> dict[str, Any]:
        accepted, options = cls.accepted(), {}
        for name, node in call.keywords:
            if name not in accepted:
                advice = advice_on_option(call, name) or suggestion(name, accepted, "options")
                raise node.error(f"A {cls.kind} term has no option {name}=. {advice}")
            if not (node.kind == "constant" and node.value is None):
                options[name] = accepted[name].read(name, node)
        for prior in options:
            if (held := accepted[prior].prior_of) and is_number(options.get(held)):
                raise call.error(
                    f"{held}= holds that value fixed, so it cannot also have {prior}=. Keep one."
                )
        return options

    @classmethod
    def from_call(cls, call: Node, options: dict[str, Any], read_sum: SumReader) -> Self:
        if len(call.operands) != 1:
            raise call.error(
                f"{cls.call}() takes one formula and then named options, as in {cls.call}(1 + x + z, sd=0.3)."
            )
        return cls(*read_sum(call.operands[0]), options, written=call)

    def __str__(self) -> str:
        options = (f"{name}={literal(value)}" for name, value in self.options.items())
        return f"{self.call}({', '.join([self.operands, *options])})"

    @property
    def operands(self) -> str:
        """What stands between its brackets, before the options."""
        return " + ".join(summands(self.intercept, self.products))

    def label(self, columns: Sequence[Column]) -> str:
        """The name in tables of the field of these columns."""
        per = "" if self.per is None else f", per={self.per.label}"
        return f"{self.call}({' + '.join(column.name for column in columns)}{per})"

    def per_axes(self, coder: Coder) -> tuple[Axis, ...]:
        """The axis of the levels of per=, if it is given. It comes before the field's own."""
        if self.per is None:
            return ()
        key = plain(coder.as_factor(self.per))
        coder.frame.learn_factor(key)
        return (Levels(key),)

    def per_copies(self, structure: Structure, builder: Builder) -> Structure:
        """The structure, or an independent copy of it for each level of per=."""
        return structure if self.per is None else copies(structure, builder.axes[0].size(builder.schema))

    @property
    def has_baseline(self) -> bool:
        """baseline=False codes factors as if the term had an intercept, but gives that intercept no field."""
        return self.intercept and self.baseline

    @property
    def multiplied(self) -> tuple[Product, ...]:
        """The products that its fields multiply; () is the intercept."""
        return ((),) * self.has_baseline + self.products

    @property
    def global_products(self) -> tuple[Product, ...]:
        """The fixed effects that are a part of the term itself, as the summed slope is of a distributed lag."""
        return ()

    def nodes(self) -> Iterator[Node]:
        """Every expression that it reads from a table."""
        yield from (node for product in self.products for node in product)
        yield from self.over
        yield from (value for value in self.options.values() if isinstance(value, Node))

    def keeping(self, baseline: bool, products: Iterable[Product]) -> Self | None:
        """The term with fewer columns, each coded as before; None if none is left."""
        products = tuple(products)
        if not products and not (baseline and self.has_baseline):
            return None
        term = replace(self, products=products)
        return term if baseline or not self.intercept else term.with_options(baseline=False)

    def with_options(self, **options: Any) -> Self:
        """The term with these options set. None removes one."""
        return replace(self, options={k: v for k, v in {**self.options, **options}.items() if v is not None})

    def describes(self, other: "Term") -> bool:
        """Whether a user who names this term may mean the fields of that resolved one."""
        return type(other) is type(self) and (other.over, other.per) == (self.over, self.per)

    def resolved(self, schema: Schema, notes: list[str]) -> Sequence["Term"]:
        """The terms that it stands for on this space and time axis. It may add to `notes`, or refuse."""
        if not self.multiplied:
            raise self.error("Nothing varies in this term. Give it an intercept or a covariate.")
        if self.correlation is not None and not self.correlated:
            raise self.error("correlation= needs correlated=True.")
        if self.loading is not None and self.share is None:
            raise self.error("loading= multiplies a field that another outcome has too, so it needs share=.")
        return [self]

    def with_implied(self, others: Sequence["Term"], schema: Schema) -> Sequence["Term"]:
        """The terms that it brings into a formula that has these others, and then itself."""
        return [self]

    def brings_global_effects(self, schema: Schema) -> bool:
        """Whether what it multiplies also gets a fixed effect."""
        return self.mean

    def sums_to_zero(self, schema: Schema, baseline: bool) -> bool:
        """Whether the field of the intercept, or of another column, has no level of its own."""
        return False

    def written_out(self, schema: Schema, axes: Sequence[Axis]) -> Sequence["Term"]:
        """A resolved term with every default stated, as a saved model holds it. `axes` are its first field's."""
        return [replace(self, options=self.stated())]

    def error(self, message: str) -> GeovaryError:
        return self.written.error(message) if self.written else GeovaryError(f"{self}: {message}")
