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
from geovary.assess.variation.variance_components import TermKey, default_draws, spread, varying_coefficients
from geovary.design.assembly.effects import Effect
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.results.tabulation.summary_columns import sample_columns

WHERE = {"space": "over space", "time": "over time", "spacetime": "over space and time together"}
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


@cached
def varies(fit: FittedModel, level: float = 0.95) -> pd.DataFrame:
    """One row for each varying coefficient and axis.

    `estimate` is the coefficient's sd over the observed rows, per original unit. `p_value` is corrected for
    the number of slopes tested, so the chance that any shared slope is said to vary is at most 1 - level.
    """
    arguments.tail(level)
    pieces, parts = list(varying_coefficients(fit.design)), fit.design.family.parts
    columns = ["part"] * (len(parts) > 1) + _COLUMNS
    if not pieces:
        return pd.DataFrame(columns=columns)
    found, cause = _evidence(fit)
    rows = []
    for piece, test, p_value in zip(pieces, found, _corrected(pieces, found), strict=True):
        keys = {"part": parts[piece.predictor], "coefficient": piece.name, "over": piece.kind}
        verdict, reason = _verdict(fit, piece, test, p_value, level, cause)
        size = _size(fit, piece, level)
        if verdict == NO_SIGN and np.isinf(size["upper"]):
            verdict, reason = UNCLEAR, "the data set no limit on it."
        rows.append(
            {
                **keys,
                **size,
                "evidence": test.statistic,
                "p_value": p_value,
                "verdict": verdict,
                "explanation": reason,
            }
        )
    table = pd.DataFrame(rows)[columns]
    table["explanation"] = [_explanation(row, level) for row in table.itertuples()]
    return table


def subject_of(row: Any) -> str:
    """The coefficient of a row of `varies`, as the subject of a sentence."""
    part = f" in the {row.part} part" if hasattr(row, "part") else ""
    return ("the baseline" if row.coefficient == "Intercept" else f"the effect of {row.coefficient}") + part


def in_part(fit: FittedModel, part: int) -> str:
    """Words such as " in the positive part", or none if the family has one predictor."""
    parts = fit.design.family.parts
    return f" in the {parts[part]} part" if len(parts) > 1 else ""


@cached
def _evidence(fit: FittedModel) -> tuple[list[Evidence], str]:
    """The tests, and the reason why none could be made, if so."""
    tests, family = varying_coefficients(fit.design), fit.design.family
    if has_unmodelled_noise(fit):
        cause = (
            f"the counts show overdispersion, varying {dispersion(fit).ratio:.1f} times as much as "
            f"{family.name} allows, and such noise is mapped as variation. {family.overdispersion_advice}"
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
        return UNCLEAR, cause or "the model with it shared could not be fitted."
    if fit.posterior.diagnostics.problems and fit.method != "mcmc":
        return UNCLEAR, "the fit did not converge."
    if p_value < 1 - level:
        return VARIES, ""
    if test.placebos and test.by_model < 1 - level <= test.p_value:
        return UNCLEAR, _why_placebos_do_as_well(fit, piece, test.placebos, level)
    hinted = test.p_value < max(HINT, 1 - level)
    return (UNCLEAR, f"the evidence is weak (p = {p_value:.2g}).") if hinted else (NO_SIGN, "")


def _why_placebos_do_as_well(fit: FittedModel, piece: TermKey, placebos: Calibration, level: float) -> str:
    if 2 * placebos.if_straight < 1 - level:
        return (
            f"a curved effect of {piece.name}, the same everywhere, explains as much. "
            f"Add s({piece.name}) to the formula."
        )
    reason = (
        f"about {max(placebos.p_value, 0.01):.0%} of unrelated covariates that are as smooth and persistent as "
        f"{piece.name} would seem to vary as much, so the map may show drift or noise in the outcome."
    )
    design = fit.design
    if design.space is None or design.axis is None or design.axis.size < 2 or drifting_baselines(design):
        return reason
    return f"{reason} Use vary() with its default interaction, so that the baseline can drift in each place."


def _size(fit: FittedModel, piece: TermKey, level: float) -> dict[str, float]:
    """The estimate, sd and interval of the coefficient's sd over the observed rows."""
    draws = np.sqrt(spread(fit, default_draws(fit), 0).coefficients[piece])
    size = {
        name: float(value[0]) for name, value in sample_columns(draws[:, None], arguments.tail(level)).items()
    }
    hypers = fit.posterior.model.hypers
    own = {hyper for effect in varying_coefficients(fit.design)[piece] for hyper in effect.hypers}
    for i in fit.posterior.diagnostics.at_zero:
        if hypers[i] in own:  # draws at an sd of zero would claim to know that nothing varies
            _, sd, _, upper = fit.posterior.hyper_summary(level)[i] * fit.design.sd_factors[i]
            size.update(sd=max(size["sd"], sd if np.isfinite(sd) else 0), upper=max(size["upper"], upper))
    return size


def _explanation(row: Any, level: float) -> str:
    subject, where = subject_of(row), WHERE[row.over]
    if row.verdict == VARIES:
        return (
            f"{subject[0].upper()}{subject[1:]} varies {where}: its local values have a spread of {row.estimate:.3g} "
            f"({100 * level:.4g}% interval {row.lower:.3g} to {row.upper:.3g})."
        )
    if row.verdict == UNCLEAR:
        return f"It is unclear whether {subject} varies {where}: {row.explanation}"
    return (
        f"There is no sign that {subject} varies {where}, though a spread of up to {row.upper:.2g} fits "
        "the data."
    )
