"""Sentences for the methods paragraph on weights, known standard errors, censoring and the dispersion."""

from geovary.design import Design
from geovary.families.wrappers import DISPERSION
from geovary.translation import sentences, tr, tr_plural


def observation_methods(design: Design) -> str:
    reader, response, family, texts = design.response_reader, design.latent.response, design.family, []
    if reader.words is not None:
        texts.append(
            tr("The value {yes!r} counted as yes, and {no!r} as no.", no=reader.words[0], yes=reader.words[1])
        )
    if reader.weights is not None:
        texts.append(
            tr(
                "Each row counted in the likelihood as many times as its weight, {name}. "
                "The weights sum to {total:,.6g}.",
                name=reader.weights,
                total=response.counts.sum(),
            )
        )
    if reader.se is not None:
        texts.append(tr("Each response's standard error, {name}, was taken as known.", name=reader.se))
    if censored := int(response.censored.sum()):
        texts.append(
            tr_plural(
                "{n:,} response was censored, and entered the likelihood as the probability of its bounds.",
                "{n:,} responses were censored, and entered the likelihood as the probability of their bounds.",
                censored,
            )
        )
    if (index := family.unwrapped.dispersion_index) is not None and family.parts[-1] == DISPERSION:
        texts.append(
            tr(
                "The last formula is that of the log of the family's {parameter}.",
                parameter=family.unwrapped.parameters[index].name,
            )
        )
    return sentences(*texts)
