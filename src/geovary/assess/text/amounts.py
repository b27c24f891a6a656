"""How a sentence gives an effect: as a ratio wherever the link allows, and per a round amount of its covariate."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from geovary.arrays import Array
from geovary.assess.text.captions import link_unit
from geovary.assess.wording import in_part
from geovary.formula.encoding.column_coding import Measure
from geovary.results.estimates.ratios import ratio_name
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import in_words, tr


@dataclass(frozen=True)
class EffectScale:
    """The scale on which differences in a predictor are read.

    Attributes:
        ratio: they are given as ratios.
        step: the amount of the covariate that they are for.
        unit: all that in words, such as "rate ratio per 10 units".
    """

    ratio: bool
    step: float
    unit: str

    def figures(self, values: Array | Sequence[float]) -> list[str]:
        """The values to three significant digits, and a ratio with enough more to tell it from 1."""
        values = self.step * np.asarray(values, float)
        if not self.ratio:
            return [f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}" for value in values]
        digits = 3 + int(np.clip(-np.floor(np.log10(max(abs(values).max(), 1e-12))) - 1, 0, 8))
        with np.errstate(over="ignore"):
            return [f"{value:#.{digits}g}".rstrip(".") for value in np.exp(values)]

    def interval(self, row: Any) -> dict[str, str]:
        """The `estimate`, `lower` and `upper` of a table's row, as values for a sentence."""
        names = ("estimate", "lower", "upper")
        return dict(zip(names, self.figures([getattr(row, name) for name in names]), strict=True))

    def reading(self, row: Any) -> str:
        return tr("{estimate} ({lower} to {upper})", **self.interval(row))


def effect_scale(
    fit: FittedModel, part: int, measures: Sequence[Measure] = (), ratio: bool = True
) -> EffectScale:
    """The scale for an effect of these numeric covariates, or of none. `ratio` is False for what is no difference."""
    name = ratio_name(fit.design, part) if ratio else None
    unit = in_part(fit, part, in_words(name)) if name else link_unit(fit, part)
    if all(measure.binary for measure in measures):
        return EffectScale(bool(name), 1.0, unit)
    step = round_step(measures) if name else 1.0
    return EffectScale(bool(name), step, tr("{unit} {per}", unit=unit, per=per_words(step)))


def round_step(measures: Sequence[Measure]) -> float:
    """A power of ten near the sd of these covariates' product.

    Per unit, the ratio for an income is 1.00002 and that for a share 1e6. Per such a step, both can be read.
    """
    return float(10.0 ** np.floor(np.log10(1.5 * prod(m.spread for m in measures if not m.binary))))


def per_words(step: float) -> str:
    """An amount that the user wrote is given whole, and one such as an sd to three digits."""
    shown = step if float(f"{step:.6g}") == step else float(f"{step:.3g}")
    return tr("per unit") if step == 1 else tr("per {step:,.10g} units", step=shown)
