"""Coefficients as ratios, and per a chosen amount of their covariates."""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Any

from geovary import arguments
from geovary.design import Design
from geovary.design.queries.coefficients import Coefficient
from geovary.errors import GeovaryError, listing
from geovary.formula.encoding.column_coding import Measure
from geovary.names import suggestion
from geovary.weighted import quantiles

# "unit", "sd", "iqr" or a number; or a dict of those by covariate.
Per = str | float | Mapping[str, str | float]

# The name of a quantity that is no ratio opens with this word.
BASELINE = "baseline"
_BASELINES = {
    "rate ratio": "baseline rate",
    "ratio of means": "baseline mean",
    "odds ratio": "baseline odds",
    "risk ratio": "baseline risk",
    "hazard ratio": "baseline hazard",
}


def ratio_name(design: Design, part: int) -> str | None:
    """The name of exp(a difference in this predictor), such as "odds ratio". None if it has no meaning."""
    family = design.family
    predictor = family.predictors[part]
    if predictor.ratio is not None:
        return predictor.ratio
    if predictor.link != "log":
        return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(predictor.link)
    if not predictor.sign:
        return "ratio"
    if family.per:
        return "risk ratio"
    return "rate ratio" if design.formulas[part].offsets else "ratio of means"


def baseline_name(ratio: str) -> str:
    """The name of exp(the predictor itself), given that of exp(a difference in it)."""
    return _BASELINES.get(ratio, BASELINE)


def require_ratio(design: Design, parts: Iterable[int], ratio: bool) -> None:
    """Refuses `ratio=True` for predictors whose link gives no ratio."""
    family, parts = design.family, list(dict.fromkeys(parts))
    lacking = [part for part in parts if ratio_name(design, part) is None]
    if arguments.flag("ratio", ratio) and lacking:
        others = [family.parts[part] for part in parts if part not in lacking]
        advice = f", or give part={others[0]!r}" if others else ""
        raise GeovaryError(
            f"ratio=True needs a log or logit link, or cloglog. With the {family.links[lacking[0]]} link of "
            f"{family.name}, exp of a coefficient is not a ratio of anything. Leave ratio= out{advice}."
        )


def amount(design: Design, coefficient: Coefficient, per: Per) -> float:
    """The change in a coefficient's covariate that `per` stands for. It is 1 for a factor or the baseline."""
    return amount_of(design, measures_of(coefficient), per)


def measures_of(coefficient: Coefficient) -> tuple[Measure, ...]:
    """The numeric covariates whose product the coefficient multiplies."""
    columns = [column for _, column in coefficient.fixed] + [e.multiplier for e in coefficient.effects]
    return columns[0].measures


def amount_of(design: Design, measures: Iterable[Measure], per: Per) -> float:
    """For a product of covariates, the product of their amounts. One that is 0 or 1 always changes by 1."""
    check_per(design, per)
    return prod((_amount(design, measure, per) for measure in measures if not measure.binary), start=1.0)


def require_amount(name: str, measures: Iterable[Measure], per: Per) -> None:
    """Refuses a number of units for one named effect that has no units."""
    if arguments.is_number(per) and all(measure.binary for measure in measures):
        raise GeovaryError(
            f"per={per!r} is an amount of a numeric covariate, and {name!r} is not the slope of one. "
            "Leave per= out."
        )


def check_per(design: Design, per: Any) -> None:
    given = per if isinstance(per, Mapping) else {None: per}
    for value in given.values():
        if isinstance(value, str):
            arguments.choice("per", value, ("unit", "sd", "iqr"))
        elif not arguments.is_number(value) or value == 0:
            raise GeovaryError(
                f'per={value!r} is not an amount. Give "unit", "sd", "iqr", a number other than 0, or a dict of '
                'those by covariate, as {"pm10": 10}.'
            )
    if isinstance(per, Mapping):
        known = [m.name for c in design.coefficients for m in measures_of(c) if not m.binary]
        if unknown := [name for name in per if name not in known]:
            raise GeovaryError(
                f"per= names {listing(unknown)}, which is no numeric covariate with a slope. "
                f"{suggestion(str(unknown[0]), known, 'covariates with slopes')}"
            )


def _amount(design: Design, measure: Measure, per: Per) -> float:
    chosen = per.get(measure.name, "unit") if isinstance(per, Mapping) else per
    if chosen == "unit":
        return 1.0
    if chosen == "sd":
        return measure.spread
    if measure.index is not None:  # one column of poly(x, 2) cannot change by itself
        return 1.0
    if chosen != "iqr":
        return float(chosen)
    low, high = quantiles(design.values_of(measure), [0.25, 0.75], design.latent.response.weights)
    if low == high:
        raise GeovaryError(
            f"The interquartile range of {measure.name} is 0, as most of its values are {low:g}. "
            f'Give its amount another way, as per={{"{measure.name}": "sd"}}.'
        )
    return float(high - low)
