"""Missing-value codes among the numbers that a model uses."""

from geovary.assess.checks.check_row import Caveat, CheckRow
from geovary.assess.checks.missing_codes import ADVICE, missing_value_codes
from geovary.design import Design
from geovary.errors import listing
from geovary.formula.evaluation.expressions import sources_of
from geovary.formula.parsing.syntax import Node
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_NAME = "missing-value codes"


def coded_values(fit: FittedModel) -> CheckRow:
    """Fails if a column that the model reads as numbers seems to hold a code such as -999."""
    design, nodes = fit.design, _numeric_nodes(fit.design)
    read = {name for node in nodes for name in sources_of(node)} | {*design.response_reader.columns}
    # A formula that names a code, as in ifelse(x == -999, 0, x), has dealt with it.
    written = {
        (name, abs(inner.value))
        for node in nodes
        for inner in node.walk()
        if inner.kind == "constant" and isinstance(inner.value, int | float)
        for name in sources_of(node)
    }
    codes = missing_value_codes(design.table[[name for name in design.table if name in read]])
    found = [code for code in codes if (code.column, abs(code.value)) not in written]
    if not found:
        return CheckRow(_NAME, "pass", tr("No number looks like a code for a missing value."), "", 0)
    finding = sentences(*(code.finding for code in sorted(found, key=lambda code: not code.sure)))
    if not (sure := dict.fromkeys(code.column for code in found if code.sure)):
        return CheckRow(_NAME, "note", finding, ADVICE, len(found))
    caveat = Caveat(
        tr("a code for a missing value seems to be read as a number in {columns}", columns=listing(sure))
    )
    return CheckRow(
        _NAME,
        "fail",
        sentences(finding, tr("The fit takes such a code for a real value.")),
        ADVICE,
        len(found),
        (caveat,),
    )


def _numeric_nodes(design: Design) -> list[Node]:
    """The expressions that are read as numbers. A code that is a factor's level does no harm."""
    columns = [fixed.column for fixed in design.fixed] + [effect.multiplier for effect in design.effects]
    nodes = [measure.node for column in columns for measure in column.measures]
    nodes += [spline.node for effect in design.effects for spline in effect.splines]
    return nodes + [node for f in design.formulas for node in (f.response, *f.offsets) if node is not None]
