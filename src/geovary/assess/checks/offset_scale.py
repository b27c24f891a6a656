"""Whether the response follows its offset: one that lacks its log, or has it twice, does not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from geovary.arrays import Array
from geovary.assess.checks.check_row import CHANCE, Caveat, CheckRow
from geovary.assess.observed.case_deletion import noise_scale, with_columns
from geovary.design.specification.exposures import advice_to_take_log, exponentiated_offsets, takes_log
from geovary.errors import GeovaryError
from geovary.formula.parsing.syntax import Node
from geovary.inference.methods import infer
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import sentences, tr

_NAME = "offset"
_Z = -ndtri(CHANCE / 2)
# The gain in log likelihood from which one reading of an offset is preferred to the other.
_CLEAR_GAIN = 4.0
_POWER_THAT_MATTERS = 0.5
_CAVEATS = (Caveat(tr("the offset seems to be on the wrong scale")),)


def offset(fit: FittedModel) -> CheckRow | None:
    """Checks each offset, and gives the worst outcome."""
    rows = list(_rows(fit))
    return min(rows, key=lambda row: ("fail", "note", "pass").index(row.verdict), default=None)


def _rows(fit: FittedModel) -> Iterator[CheckRow]:
    design = fit.design
    for part, node, values in exponentiated_offsets(design.formulas, design.family.links, design.table):
        values = values[design.observed]
        could_be_exposure = not takes_log(node) and values.min() >= 0 and values.max() > 0
        yield (could_be_exposure and _lacks_log(fit, part, node, values)) or _power(fit, part, node, values)


def _lacks_log(fit: FittedModel, part: int, node: Node, values: Array) -> CheckRow | None:
    """Compares the likelihood of the offset as written with that of its log. None if it is better as written."""
    reading = tr("offset({node}) has no log, so the model takes the exposure to be exp({node}).", node=node)
    advice = advice_to_take_log(node, values)
    change = np.log(values, out=np.zeros(len(values)), where=values > 0) - values
    # A first step towards the log that is clearly short spares a second fit.
    step, error = _coefficient(fit, part, change)
    if abs(step) * change.std() < 0.5 and step + _Z * error < 0.5:
        return None
    gain = _gain(fit, part, change)
    if gain < -_CLEAR_GAIN:
        return None
    if gain > _CLEAR_GAIN:
        finding = sentences(
            reading,
            tr("The data fit far better with its log: the log likelihood rises by {gain:,.0f}.", gain=gain),
        )
        return CheckRow(_NAME, "fail", finding, advice, caveats=_CAVEATS)
    return CheckRow(
        _NAME, "note", sentences(reading, tr("The data cannot tell whether that is right.")), advice
    )


def _gain(fit: FittedModel, part: int, change: Array) -> float:
    """The rise in the log marginal likelihood when the model is fitted with this change to an offset."""
    latent = fit.posterior.model
    offsets = latent.offset.copy()
    offsets[part] += change
    try:
        other = infer(replace(latent, offset=offsets), fit.method if fit.plug_in else "bayes", fit.settings)
    except GeovaryError:
        return np.nan
    return float(other.log_marginal - fit.posterior.log_marginal)


def _coefficient(fit: FittedModel, part: int, column: Array) -> tuple[float, float]:
    """The estimate and standard error that a further covariate would have."""
    added = with_columns(fit, (column - column.mean())[:, None], part)
    if not len(added.estimate):
        return 0.0, np.inf
    return float(added.estimate[0]), float(np.sqrt(added.covariance[0, 0] * noise_scale(fit)))


def _power(fit: FittedModel, part: int, node: Node, values: Array) -> CheckRow:
    """Checks that the offset, taken as a covariate, would have a coefficient near 1."""
    if node.kind == "call" and node.value in ("log2", "log10"):
        finding = tr(
            "offset({node}) is not a natural log, so the mean is not in proportion to the exposure.",
            node=node,
        )
        return CheckRow(
            _NAME, "fail", finding, tr("Write log() for {value}().", value=node.value), caveats=_CAVEATS
        )
    step, error = _coefficient(fit, part, values)
    if abs(step) < max(_POWER_THAT_MATTERS, _Z * error):
        return CheckRow(_NAME, "pass", tr("The response does not contradict its offset."), "", 1 + step)
    finding = tr(
        "As a covariate, {node} would have a coefficient of about {value:.2f} (standard error "
        "{error:.2g}), where an offset has 1.",
        node=node,
        value=1 + step,
        error=error,
    )
    advice = tr("To estimate that coefficient, add {node} to the formula as a covariate too.", node=node)
    if step < 0:
        return CheckRow(
            _NAME, "note", finding, sentences(tr("Check that it is the right exposure."), advice), 1 + step
        )
    advice = sentences(tr("Check that the offset is the natural log of the exposure, taken once."), advice)
    return CheckRow(_NAME, "fail", finding, advice, 1 + step, _CAVEATS)
