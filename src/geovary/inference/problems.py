"""Reasons not to trust a fit. Code tells them apart by kind, and users read their text."""

from enum import StrEnum
from typing import Self, cast

from geovary.parameters.hyper import Hyper
from geovary.translation import Message, as_message, in_words, sentences, tr


class ProblemKind(StrEnum):
    UNSETTLED = "unsettled"
    TWO_PEAKS = "two peaks"
    UNEVEN = "uneven"
    NOT_A_PEAK = "not a peak"
    RUNAWAY = "runaway"
    SEPARATION = "separation"
    R_HAT = "r-hat"
    FEW_DRAWS = "few draws"
    DIVERGENT = "divergent"
    # Read from a file that stored only the text.
    UNRECORDED = "unrecorded"


class Problem(Message):
    """Plain sentences that say what is wrong and what to do, with the `kind` of the problem."""

    kind: ProblemKind

    def __new__(cls, kind: ProblemKind, text: str) -> Self:
        problem = super().__new__(cls, text, cast(Message, as_message(text)).source)
        problem.kind = kind
        return problem

    def __getnewargs__(self) -> tuple[ProblemKind, str]:  # type: ignore[override]
        return self.kind, Message(*super().__getnewargs__())


UNSETTLED = Problem(
    ProblemKind.UNSETTLED,
    tr(
        "The search for the hyperparameters did not converge, so the results are not reliable. Remove the "
        "terms that the data can hardly inform, or give them a tighter prior."
    ),
)
TWO_READINGS = Problem(
    ProblemKind.UNSETTLED,
    tr(
        "The search for the hyperparameters did not converge, so the results are not reliable. Some rows can be "
        "explained in two ways, as an outlier or an extra zero can, and this method's approximation fails there. "
        'Use method="bayes".'
    ),
)
UNEVEN = Problem(
    ProblemKind.UNEVEN,
    tr(
        "The hyperparameters' posterior is too irregular to integrate over, so the intervals may be too "
        'narrow. Use method="mcmc", or remove the terms that the data can hardly inform.'
    ),
)
NOT_A_PEAK = Problem(
    ProblemKind.NOT_A_PEAK,
    tr(
        "The likelihood is flat or still rising in some direction at the estimates, so the standard "
        'errors are not reliable. Two terms may be doing one job: remove one, or use method="bayes".'
    ),
)
SEPARATION = Problem(
    ProblemKind.SEPARATION,
    tr(
        "Separation: the data do not bound some effect, such as that of a level with only zeros, and the "
        "version that saved this fit gave it a wrong estimate and interval. Fit the model again."
    ),
)


def vanishing_part(part: str) -> Problem:
    return Problem(
        ProblemKind.RUNAWAY,
        tr(
            "The likelihood is highest with no {part} part at all in some or all rows, so that part's "
            'effects have no estimate. Use the family without that part, or method="bayes".',
            part=part,
        ),
    )


def two_peaks(hyper: Hyper) -> Problem:
    return Problem(
        ProblemKind.TWO_PEAKS,
        tr(
            "The {parameter} of {term} has two separate peaks, one where its prior peaks and one where "
            "the data lead, and the results describe only one. Give it a prior that does not pile up, "
            "such as pc(1, 0.01).",
            parameter=hyper.parameter,
            term=hyper.term,
        ),
    )


def two_thresholds(hyper: Hyper) -> Problem:
    return Problem(
        ProblemKind.TWO_PEAKS,
        tr(
            "The data fit two separate values of the {parameter} of {term} about equally well, and the results "
            "describe only one. Use a spline, s(), in its place, or hold that parameter at a known value.",
            parameter=hyper.parameter,
            term=hyper.term,
        ),
    )


def two_signs(hyper: Hyper) -> Problem:
    return Problem(
        ProblemKind.TWO_PEAKS,
        tr(
            "The loading of {term} could have either sign, since the first outcome hardly shows that field, and the "
            "results describe only one. Put first the outcome that shows it most.",
            term=hyper.term,
        ),
    )


def runaway(hyper: Hyper, side: int, of_family: bool) -> Problem:
    """For a hyperparameter that nothing stops from falling (side -1) or rising (side 1) to the end of its range."""
    if of_family:
        advice = tr(
            "The model reproduces some responses exactly, and leaves no noise. Remove rows that are "
            "repeated, or the term that gives each row a value of its own. If many responses are 0, "
            "use a family that allows for that, such as tweedie. Or hold that parameter at a known "
            "value in the family."
        )
    else:
        advice = tr("Remove that term, or hold that parameter at a known value.")
    named = {"parameter": in_words(hyper.parameter), "term": hyper.term}
    fault = (
        tr(
            "The {parameter} of {term} runs to the upper end of its range, so it has no estimate and the intervals are "
            "not reliable.",
            **named,
        )
        if side > 0
        else tr(
            "The {parameter} of {term} runs to the lower end of its range, so it has no estimate and the intervals are "
            "not reliable.",
            **named,
        )
    )
    return Problem(ProblemKind.RUNAWAY, sentences(fault, advice))
