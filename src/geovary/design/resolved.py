"""What defaults decided for one model, written out so that other defaults cannot change it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from geovary.design.formula import FIELD_KINDS, Term
from geovary.design.frame import Setting
from geovary.design.options import OPTIONS
from geovary.design.spelling import applicable, models_of, start_of
from geovary.design.splines import Spline
from geovary.domains.time import TimeAxis
from geovary.read.columns import match_column

Models = tuple[str | None, str | None]

# Each option's value when a term does not give it.
_DEFAULTS = {
    "mean": True,
    "scale": True,
    "correlated": False,
    "piece_levels": True,
    "anisotropy": False,
    "range": "shared",
    "dependence": "shared",
    "rho": "own",
    "trend": "own",
    "main": False,
    "isotropic": False,
}


@dataclass(frozen=True)
class Reading:
    """How a saved model read its table, in place of the rules by which a new model would.

    axis: its periods. factors: the columns of text that it took for factors, even if they look like numbers.
    """

    axis: TimeAxis | None = None
    factors: tuple[str, ...] = ()

    def carried_to(self, old: pd.DataFrame, new: pd.DataFrame, time: Any) -> "Reading":
        """The reading of another table. It keeps the periods only if its time column holds the same values."""
        column = match_column(new.columns, time) if isinstance(time, str) else None
        if self.axis is None or column != self.axis.column:
            return replace(self, axis=None)
        return self if set(new[column].unique()) == set(old[column].unique()) else replace(self, axis=None)


def with_models(term: Term, baseline: Models, slopes: Models) -> list[Term]:
    """A spelled-out term with its models named: two terms, if its baseline and its slopes have different ones."""
    if term.kind not in FIELD_KINDS:
        return [term]
    pieces = [(term, baseline)]
    if baseline != slopes:
        pieces = [(term.keeping(True, ()), baseline), (term.keeping(False, term.products), slopes)]  # type: ignore[list-item]
    names = ("space_model", "time_model") if term.kind == "spacetime" else ("model", "model")
    return [
        replace(
            piece,
            options={
                **applicable(piece, models),
                **{name: model for name, model in zip(names, models, strict=True) if model},
            },
        )
        for piece, models in pieces
        if piece is not None
    ]


def written_out(term: Term, setting: Setting, splines: Sequence[Spline]) -> list[Term]:
    """A spelled-out term with every default model and option stated. `splines` are those of a smooth term."""
    defaults = {**_DEFAULTS, "start": start_of(term, setting), **_spline_options(term, splines)}
    own = {name: value for name, value in defaults.items() if name in OPTIONS[term.kind]}
    if term.kind == "space":
        del own["rho"]  # there it is another name for dependence=
    full = replace(term, options={**own, **term.options})
    return with_models(full, models_of(term, setting, True), models_of(term, setting, False))


def _spline_options(term: Term, splines: Sequence[Spline]) -> dict[str, Any]:
    if not splines:
        return {}
    model = term.options.get("model", "pspline")
    options = {"model": model, "bounds": tuple(end for s in splines for end in (s.lower, s.upper))}
    for name in ("cyclic", "knots", "degree", "order") if model == "pspline" else ("cyclic",):
        values = tuple(getattr(spline, name) for spline in splines)
        options[name] = values if len(values) > 1 else values[0]
    return options
