"""The words that say what a distributed lag's tables and figures show."""

from geovary.design import Design, Effect
from geovary.results.estimates.lag_effects import basis_of
from geovary.translation import tr


def lag_caption(effect: Effect, reference: float | None, unit: str, percent: str) -> str:
    """`unit` is a phrase such as "in log rate of cases"."""
    basis = basis_of(effect)
    words = {"name": basis.covariate, "first": basis.lags[0], "last": basis.lags[-1]}
    if reference is None:
        return tr(
            "The effect of a rise in {name} on the response {first} to {last} periods later, {unit}, given "
            "the other terms of the model, with pointwise {percent} intervals. The sum over the lags is the effect "
            "of a rise that lasts. It is better determined than any one lag. It shows association, not cause.",
            **words,
            unit=unit,
            percent=percent,
        )
    return tr(
        "The effect of each value of {name}, against {reference:.4g}, on the response {first} to {last} "
        "periods later, {unit}, given the other terms of the model, with pointwise {percent} intervals. The sum "
        "over the lags is the effect of a value that lasts. It shows association, not cause.",
        **words,
        reference=reference,
        unit=unit,
        percent=percent,
    )


def summed_note(design: Design, name: str, part: int) -> str:
    """A sentence for a coefficient that is a sum over lags; nothing for any other."""
    lagged = (e.lags for e in design.effects if e.lags and (e.part, e.lags.covariate) == (part, name))
    if (basis := next(lagged, None)) is None:
        return ""
    words = {"name": name, "first": basis.lags[0], "last": basis.lags[-1]}
    if basis.across is None:
        return tr("The effect of {name} is summed over lags {first} to {last}.", **words)
    return tr(
        "The effect of {name} is the straight line through its curve, summed over lags {first} to {last}.",
        **words,
    )
