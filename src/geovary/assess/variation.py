"""Does it vary? The size of each coefficient's variation, and a verdict against sharing it."""

from typing import Any

import numpy as np
import pandas as pd

from geovary import arguments
from geovary.arrays import Array
from geovary.assess.dispersion import dispersion, has_fixed_dispersion, remedy
from geovary.assess.evidence import Evidence, evidence
from geovary.assess.fitted import fitted_rows
from geovary.assess.refits import Recipe
from geovary.assess.spread import Piece, default_draws, spread, varying_coefficients
from geovary.design.effects import Effect
from geovary.errors import GeovaryError
from geovary.inference.settings import Settings
from geovary.results.cache import remembered
from geovary.results.fit import Fit
from geovary.results.tables import sample_columns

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
# Evidence whose own p-value is above this is no sign at all.
_HINT = 0.2
_UNKNOWN = Evidence(np.nan, 1)


def varies(fit: Fit, level: float = 0.95) -> pd.DataFrame:
    """One row for each varying coefficient and axis.

    `estimate` is the coefficient's sd over the observed rows, per original unit. `p_value` is corrected for
    the number of slopes tested, so the chance that any shared slope is said to vary is at most 1 - level.
    """
    arguments.tail(level)
    return _table(fit, level).copy()


def subject_of(row: Any) -> str:
    part = f" in the {row.part} part" if hasattr(row, "part") else ""
    return ("the baseline" if row.coefficient == "Intercept" else f"the effect of {row.coefficient}") + part


@remembered
def _table(fit: Fit, level: float) -> pd.DataFrame:
    pieces, parts = list(varying_coefficients(fit.design)), fit.design.family.parts
    columns = ["part"] * (len(parts) > 1) + _COLUMNS
    if not pieces:
        return pd.DataFrame(columns=columns)
    found, cause = _evidence(fit, level)
    rows = []
    for piece, test, p_value in zip(pieces, found, _corrected(pieces, found), strict=True):
        keys = {"part": parts[piece.predictor], "coefficient": piece.name, "over": piece.kind}
        verdict, reason = _verdict(fit, test, p_value, level, cause)
        rows.append(
            {
                **keys,
                **_size(fit, piece, level),
                "evidence": test.statistic,
                "p_value": p_value,
                "verdict": verdict,
                "explanation": reason,
            }
        )
    table = pd.DataFrame(rows)[columns]
    table["explanation"] = [_explanation(row, level) for row in table.itertuples()]
    return table


def _evidence(fit: Fit, level: float) -> tuple[list[Evidence], str]:
    """The tests, and the reason why none could be made, if so."""
    tests = varying_coefficients(fit.design)
    if has_fixed_dispersion(fit) and dispersion(fit).excessive:
        cause = (
            f"the counts show overdispersion, varying {dispersion(fit).ratio:.1f} times as much as "
            f"{fit.design.family.name} allows, and such noise is mapped as variation. {remedy(fit)}"
        )
        return [_UNKNOWN] * len(tests), cause
    found = _allowing_for_noise(fit, level)
    for piece in tests:
        if found[piece].p_value < 1 - level and _missing_baselines(fit, piece):
            rival = _with_baselines(fit)
            found[piece] = (
                _UNKNOWN if rival is None else _allowing_for_noise(rival, level).get(piece, _UNKNOWN)
            )
    return list(found.values()), ""


def _allowing_for_noise(fit: Fit, level: float) -> dict[Piece, Evidence]:
    # The first test alone mostly shows that all must be made with the noise.
    noisy = _noise_in_question(fit) and any(
        test.p_value < 1 - level for count in (1, None) for test in _tested(fit, False, count)
    )
    found = _tested(fit, noisy, None)
    return dict(zip(varying_coefficients(fit.design), found, strict=True))


def _missing_baselines(fit: Fit, piece: Piece) -> set[str]:
    """A slope's field can stand in for a baseline that the model lacks, and turn clustering into variation."""
    design, effects = fit.design, varying_coefficients(fit.design)[piece]
    if design.coefficient(effects[0].coefficient, piece.predictor).factor:
        return set()
    baselines = [e for e in design.effects if e.part == piece.predictor and e.column == "Intercept"]
    return _axes(effects) - _axes(baselines)


def _axes(effects: list[Effect]) -> set[str]:
    return {axis for axis in ("space", "time") for effect in effects if axis in effect.kind}


@remembered
def _with_baselines(fit: Fit) -> Fit | None:
    formulas = list(fit.design.formulas)
    wanted = {
        (p.predictor, axis) for p in varying_coefficients(fit.design) for axis in _missing_baselines(fit, p)
    }
    for part, axis in sorted(wanted):
        formulas[part] = formulas[part].plus(f"{axis}(1)")
    recipe = Recipe(fit.model, fit.method if fit.plug_in else "bayes", Settings(integrate=False))
    try:
        return recipe.with_formulas(formulas).fit(fit.settings.threads)
    except GeovaryError:
        return None


@remembered
def _tested(fit: Fit, extra_noise: bool, count: int | None) -> list[Evidence]:
    return evidence(fit, list(varying_coefficients(fit.design).values())[:count], extra_noise)


def _noise_in_question(fit: Fit) -> bool:
    """Some overdispersion shows, or the fields are flexible enough to have hidden it."""
    return has_fixed_dispersion(fit) and (
        dispersion(fit).p_value < 0.3 or fitted_rows(fit).leverage.mean() > 0.25
    )


def _corrected(pieces: list[Piece], found: list[Evidence]) -> Array:
    """Holm's correction, among the slopes and among the baselines."""
    p_values = np.array([test.p_value for test in found])
    is_baseline = np.array([piece.name == "Intercept" for piece in pieces])
    for members in np.flatnonzero(is_baseline), np.flatnonzero(~is_baseline):
        order = members[np.argsort(p_values[members])]
        p_values[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return p_values


def _verdict(fit: Fit, test: Evidence, p_value: float, level: float, cause: str) -> tuple[str, str]:
    if np.isnan(p_value):
        return UNCLEAR, cause or "the model with it shared could not be fitted."
    if fit.posterior.diagnostics.problems and fit.method != "mcmc":
        return UNCLEAR, "the fit did not converge."
    if p_value >= 1 - level:
        if test.rival and test.plain is not None and test.plain.p_value < 1 - level <= test.p_value:
            return UNCLEAR, test.rival
        hinted = test.p_value < max(_HINT, 1 - level)
        return (UNCLEAR, f"the evidence is weak (p = {p_value:.2g}).") if hinted else (NO_SIGN, "")
    return VARIES, ""


def _size(fit: Fit, piece: Piece, level: float) -> dict[str, float]:
    draws = np.sqrt(spread(fit, default_draws(fit), 0).coefficients[piece])
    size = {
        name: float(value[0]) for name, value in sample_columns(draws[:, None], arguments.tail(level)).items()
    }
    hypers = fit.posterior.model.hypers
    own = {hyper for effect in varying_coefficients(fit.design)[piece] for hyper in effect.hypers}
    for i in fit.posterior.diagnostics.at_zero:
        if hypers[i] in own:  # draws at an sd of zero would claim to know that nothing varies
            _, sd, _, upper = fit.posterior.hyper_summary(level)[i] * fit.design.sd_factors[i]
            size.update(sd=max(size["sd"], sd), upper=max(size["upper"], upper))
    return size


def _explanation(row: Any, level: float) -> str:
    subject, where = subject_of(row), WHERE[row.over]
    if row.verdict == VARIES:
        return (
            f"{subject[0].upper()}{subject[1:]} varies {where}, with a standard deviation of {row.estimate:.3g} "
            f"({100 * level:.4g}% interval {row.lower:.3g} to {row.upper:.3g})."
        )
    if row.verdict == UNCLEAR:
        return f"It is unclear whether {subject} varies {where}: {row.explanation}"
    return (
        f"There is no sign that {subject} varies {where}, though a standard deviation of up to {row.upper:.2g} fits "
        "the data."
    )
