"""The size of each coefficient's variation, and the verdict on whether it varies at all."""

from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.checks.dispersion import dispersion, has_unmodelled_noise
from geovary.assess.observed.model_columns import drifting_baselines
from geovary.assess.variation.likelihood_ratio import HINT, Evidence, evidence
from geovary.assess.variation.randomisation_test import Calibration
from geovary.assess.variation.variance_components import (
    TermKey,
    coefficient_spread,
    default_draws,
    spread,
    varying_coefficients,
)
from geovary.assess.wording import WHERE, subject_of
from geovary.design.assembly.effects import Effect
from geovary.inference.joint.in_whole import InWhole
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.summary_columns import sample_columns
from geovary.translation import all_translated, capitalised, sentences, tr

VARIES, UNCLEAR, NO_SIGN = "varies", "unclear", "no sign of variation"
_COLUMNS = [
    "coefficient",
    "over",
    "estimate",
    "sd",
    "lower",
    "upper",
    "evidence",
    "p_value",
    "verdict",
    "explanation",
]
_UNKNOWN = Evidence(np.nan, 1)


def varies(fit: FittedModel, level: float = 0.95) -> pd.DataFrame:
    """One row for each varying coefficient and axis.

    `estimate` is the coefficient's sd over the observed rows, per original unit. `p_value` is corrected for
    the number of slopes tested, so the chance that any shared slope is said to vary is at most 1 - level.
    """
    arguments.tail(level)
    columns = ["part"] * (len(fit.design.family.parts) > 1) + _COLUMNS
    return pd.DataFrame(all_translated(_rows(fit, level)), columns=columns)


def bare_verdicts(fit: FittedModel, level: float) -> dict[TermKey, tuple[str, float, float]]:
    """The verdict, estimate and sd of each row of `varies`, without the variances that `importance` shares."""
    rows = _rows(fit, level, bare=True)
    return {
        piece: (row["verdict"], row["estimate"], row["sd"])
        for piece, row in zip(varying_coefficients(fit.design), rows, strict=True)
    }


@cached
def _rows(fit: FittedModel, level: float, bare: bool = False) -> list[dict[str, Any]]:
    pieces, parts = list(varying_coefficients(fit.design)), fit.design.family.parts
    if not pieces:
        return []
    (found, cause), count = _evidence(fit), default_draws(fit)
    variances = coefficient_spread(fit, count, 0) if bare else spread(fit, count, 0).coefficients
    rows = []
    for piece, test, p_value in zip(pieces, found, _corrected(pieces, found), strict=True):
        keys = {"part": parts[piece.predictor], "coefficient": piece.name, "over": piece.kind}
        verdict, reason = _verdict(fit, piece, test, p_value, level, cause)
        size = _size(fit, piece, np.sqrt(variances[piece]), level)
        if verdict == NO_SIGN and np.isinf(size["upper"]):
            verdict, reason = UNCLEAR, tr("the data set no limit on it.")
        rows.append(
            {
                **keys,
                **size,
                "evidence": test.statistic,
                "p_value": p_value,
                "verdict": verdict,
                "explanation": _explanation(fit, piece, verdict, reason, size, level),
            }
        )
    return rows


@cached
def _evidence(fit: FittedModel) -> tuple[list[Evidence], str]:
    """The tests, and the reason why none could be made, if so."""
    tests, family = varying_coefficients(fit.design), fit.design.family
    if has_unmodelled_noise(fit):
        cause = tr(
            "the counts show overdispersion, varying {ratio:.1f} times as much as {name} allows, and "
            "such noise is mapped as variation. {overdispersion_advice}",
            ratio=dispersion(fit).ratio,
            name=family.name,
            overdispersion_advice=family.overdispersion_advice,
        )
        return [_UNKNOWN] * len(tests), cause
    return evidence(fit, [[*effects, *_stand_ins(tests, piece)] for piece, effects in tests.items()]), ""


def _stand_ins(tests: dict[TermKey, list[Effect]], piece: TermKey) -> list[Effect]:
    """Further effects to remove in the test of the baseline over space.

    An autoregression in each place can keep one level for good, and so hide that the baseline varies over space.
    """
    if (piece.name, piece.kind) != ("Intercept", "space"):
        return []
    return [e for e in tests.get(piece._replace(kind="spacetime"), []) if e.autoregressive]


def _corrected(pieces: list[TermKey], found: list[Evidence]) -> Array:
    """The p-values after Holm's correction, made among the slopes and among the baselines separately."""
    p_values = np.array([test.p_value for test in found])
    is_baseline = np.array([piece.name == "Intercept" for piece in pieces])
    for members in np.flatnonzero(is_baseline), np.flatnonzero(~is_baseline):
        order = members[np.argsort(p_values[members])]
        p_values[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return p_values


def _verdict(
    fit: FittedModel, piece: TermKey, test: Evidence, p_value: float, level: float, cause: str
) -> tuple[str, str]:
    """The verdict on one coefficient and axis, and the reason if it is unclear."""
    if np.isnan(p_value):
        return UNCLEAR, cause or tr("the model with it shared could not be fitted.")
    if fit.posterior.diagnostics.problems and fit.method != "mcmc":
        return UNCLEAR, tr("the fit did not converge.")
    if p_value < 1 - level:
        return VARIES, ""
    if test.placebos and test.by_model < 1 - level <= test.p_value:
        return UNCLEAR, _why_placebos_do_as_well(fit, piece, test.placebos, level)
    hinted = test.p_value < max(HINT, 1 - level)
    return (
        (UNCLEAR, tr("the evidence is weak (p = {p_value:.2g}).", p_value=p_value))
        if hinted
        else (NO_SIGN, "")
    )


def _why_placebos_do_as_well(fit: FittedModel, piece: TermKey, placebos: Calibration, level: float) -> str:
    if 2 * placebos.if_straight < 1 - level:
        return tr(
            "a curved effect of {name}, the same everywhere, explains as much. Add s({name}) to the formula.",
            name=piece.name,
        )
    reason = tr(
        "about {most:.0%} of unrelated covariates that are as smooth and persistent as {name} would "
        "seem to vary as much, so the map may show drift or noise in the outcome.",
        most=max(placebos.p_value, 0.01),
        name=piece.name,
    )
    design = fit.design
    if design.space is None or design.axis is None or design.axis.size < 2 or drifting_baselines(design):
        return reason
    return sentences(
        reason, tr("Use vary() with its default interaction, so that the baseline can drift in each place.")
    )


def _size(fit: FittedModel, piece: TermKey, draws: Array, level: float) -> dict[str, float]:
    """The estimate, sd and interval of the coefficient's sd over the observed rows, from draws of it."""
    size = {
        name: float(value[0]) for name, value in sample_columns(draws[:, None], arguments.tail(level)).items()
    }
    hypers = fit.posterior.model.hypers
    own = {hyper for effect in varying_coefficients(fit.design)[piece] for hyper in effect.hypers}
    for i in fit.posterior.diagnostics.at_zero:
        if hypers[i] in own:  # draws at an sd of zero would claim to know that nothing varies
            whole = InWhole(fit.posterior)
            row = whole.joint.hyper_row(int(whole.placement.hypers[i]), level)
            _, sd, _, upper = row * fit.design.sd_factors[i]
            size.update(sd=max(size["sd"], sd if np.isfinite(sd) else 0), upper=max(size["upper"], upper))
    return size


def _explanation(
    fit: FittedModel, piece: TermKey, verdict: str, reason: str, size: dict[str, float], level: float
) -> str:
    values = {"subject": subject_of(fit, piece.predictor, piece.name), "where": WHERE[piece.kind], **size}
    if verdict == VARIES:
        return capitalised(
            tr(
                "{subject} varies {where}: its local values have a spread of {estimate:.3g} ({percent:.4g}% interval "
                "{lower:.3g} to {upper:.3g}).",
                **values,
                percent=100 * level,
            )
        )
    if verdict == UNCLEAR:
        return tr("It is unclear whether {subject} varies {where}: {reason}", **values, reason=reason)
    return tr(
        "There is no sign that {subject} varies {where}, though a spread of up to {upper:.2g} fits the data.",
        **values,
    )
