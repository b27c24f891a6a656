"""(1 + x | g): independent effects for the levels of a factor."""

from collections.abc import Sequence

from geovary.fields.iid import iid
from geovary.fields.structure import Structure
from geovary.formula.encoding.column_coding import Coder, Column
from geovary.formula.parsing.products import product_name
from geovary.terms.axes import Axis, Levels
from geovary.terms.builder import Builder
from geovary.terms.term import Term


class GroupTerm(Term):
    kind = "group"
    common_options = (*Term.common_options, "baseline", "correlated", "correlation")

    @property
    def operands(self) -> str:
        return f"{super().operands} | {':'.join(map(str, self.over))}"

    def label(self, columns: Sequence[Column]) -> str:
        return f"({' + '.join(c.name if c.product else '1' for c in columns)} | {product_name(self.over)})"

    def axes(self, columns: Sequence[Column], coder: Coder) -> list[tuple[Axis, ...]]:
        key = self.over, True
        if coder.frame.learn_factor(key).size == 1:
            raise self.error(
                f"{product_name(self.over)} has one level, so nothing can vary over it. Remove this term."
            )
        return [(Levels(key),)] * len(columns)

    def structure(self, builder: Builder) -> Structure:
        return iid(builder.axes[0].size(builder.schema))
