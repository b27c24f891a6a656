"""What a distributed lag found, in sentences."""

from geovary.assess.text.amounts import effect_scale
from geovary.assess.text.fixed_findings import is_clear
from geovary.assess.wording import in_part
from geovary.design import Effect
from geovary.results.estimates.lag_effects import LAG, basis_of, key_of, lag_effect, reference_value
from geovary.results.estimates.ratios import measures_of
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr


def lag_finding(fit: FittedModel, effect: Effect) -> tuple[str, bool]:
    """The sentences, and whether they report a clear effect."""
    basis, coefficient = basis_of(effect), fit.design.coefficient(basis_of(effect).covariate, effect.part)
    words = {
        "name": in_part(fit, effect.part, basis.covariate),
        "first": basis.lags[0],
        "last": basis.lags[-1],
    }
    if coefficient.shared.keys:
        return tr(
            "The effect of {name} is spread over lags {first} to {last}: see its figure.", **words
        ), False
    if basis.across is not None:
        return _curved(fit, effect, words)
    scale = effect_scale(fit, effect.part, measures_of(coefficient))
    total, by_lag = lag_effect(fit, effect, summed=True).table().iloc[0], lag_effect(fit, effect).table()
    words |= {"reading": scale.reading(total), "unit": scale.unit}
    if is_clear(total):
        text = tr(
            "Summed over lags {first} to {last}, {name} has a clear association: {reading}, as {unit}.",
            **words,
        )
    else:
        text = tr(
            "Summed over lags {first} to {last}, {name} has no clear association: {reading}, as {unit}.",
            **words,
        )
    peak = by_lag.iloc[by_lag.estimate.abs().argmax()]
    if is_clear(peak):
        largest = tr(
            "The largest estimate is at lag {lag:g}: {reading}.", lag=peak[LAG], reading=scale.reading(peak)
        )
        text = sentences(text, largest)
    return text, is_clear(total)


def _curved(fit: FittedModel, effect: Effect, words: dict) -> tuple[str, bool]:
    ends, scale = basis_of(effect).quantiles(0.05, 0.95), effect_scale(fit, effect.part)
    low, high = lag_effect(fit, effect, {key_of(effect): ends}, summed=True).table().itertuples()
    text = tr(
        "Summed over lags {first} to {last}, and against its median of {reference:.4g}, the effect of {name} "
        "({unit}) is {low} at {fifth:.4g}, its 5th percentile, and {high} at {top:.4g}, its 95th.",
        **words,
        reference=reference_value(fit, effect),
        unit=scale.unit,
        low=scale.reading(low),
        high=scale.reading(high),
        fifth=ends[0],
        top=ends[1],
    )
    return text, is_clear(low) or is_clear(high)
