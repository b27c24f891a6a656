"""Runs every check of a fit, and holds those that only read its diagnostics."""

import pandas as pd

from geovary.assess.checks.check_row import Caveat, CheckRow
from geovary.assess.checks.coded_values import coded_values
from geovary.assess.checks.collinearity import collinearity, local_information
from geovary.assess.checks.confounding import spatial_confounding
from geovary.assess.checks.dispersion import excess_zeros, overdispersion
from geovary.assess.checks.influence import influential_rows
from geovary.assess.checks.mesh_resolution import coordinates, mesh
from geovary.assess.checks.offset_scale import offset
from geovary.assess.checks.outliers import outliers
from geovary.assess.checks.proportionality import baseline_hazard, proportionality
from geovary.assess.checks.repeated_rows import repeated_rows
from geovary.assess.checks.row_weights import row_weights
from geovary.assess.checks.serial_correlation import autocorrelation_in_time
from geovary.assess.checks.spatial_autocorrelation import outcome_autocorrelation, residual_autocorrelation
from geovary.errors import listing
from geovary.inference.problems import ProblemKind
from geovary.results.model.cache import cached
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import in_words, plain, sentences, tr

_LAPLACE_ERROR_THAT_MATTERS = 0.15


def check(fit: FittedModel) -> pd.DataFrame:
    """One row per check that applies to this model, failures first."""
    rows = check_rows(fit)
    table = pd.DataFrame(row._replace(finding=plain(row.finding), advice=plain(row.advice)) for row in rows)
    return table[["check", "verdict", "value", "finding", "advice"]]


def check_rows(fit: FittedModel) -> list[CheckRow]:
    """The rows of `check`, whose sentences can still be given in either language."""
    return sorted(_rows(fit), key=lambda row: row.verdict != "fail")


def failed(fit: FittedModel) -> dict[str, CheckRow]:
    """The checks that failed, by name."""
    return {row.check: row for row in _rows(fit) if row.verdict == "fail"}


def caveats(fit: FittedModel) -> list[Caveat]:
    """Every caveat that the checks raise. A failure that names none puts all the estimates in doubt."""
    return [
        caveat
        for row in _rows(fit)
        for caveat in row.caveats
        or [Caveat(tr("the {check} check failed", check=in_words(row.check)))] * (row.verdict == "fail")
    ]


@cached
def _rows(fit: FittedModel) -> list[CheckRow]:
    return [row for run in _CHECKS if (row := run(fit)) is not None]


def convergence(fit: FittedModel) -> CheckRow:
    """Fails if the design or the fit reported any problem."""
    problems = (*fit.design.warnings, *fit.posterior.diagnostics.problems)
    if not problems:
        return CheckRow(
            "convergence",
            "pass",
            tr("The chains agree.") if fit.method == "mcmc" else tr("The fit converged."),
        )
    kinds = {problem.kind for problem in fit.posterior.diagnostics.problems}
    only_short = not fit.design.warnings and kinds <= {ProblemKind.R_HAT, ProblemKind.FEW_DRAWS}
    advice = sentences(
        tr("Do not rely on these estimates."),
        tr("Take more draws, or simplify the model.")
        if only_short
        else tr("Take the step that the finding names."),
    )
    return CheckRow("convergence", "fail", sentences(*problems), advice)


def separation(fit: FittedModel) -> CheckRow | None:
    """Notes effects that the data limit on one side only. They are fitted correctly, but are easy to misread."""
    if not (notes := fit.design.unbounded):
        return None
    advice = tr(
        "The other estimates stand. To let such a level borrow from the others, use a group effect: (1 | g)."
    )
    return CheckRow("separation", "note", sentences(*notes), advice, len(notes))


def approximation(fit: FittedModel) -> CheckRow | None:
    """Fails if the estimated error of the Laplace approximation is large enough to matter."""
    if fit.method == "mcmc":
        return None
    if fit.design.family.quadratic:
        return CheckRow(
            "approximation", "pass", tr("The Laplace approximation is exact for this family."), "", 0.0
        )
    error = fit.posterior.diagnostics.figures.get("laplace_error")
    if error is None:
        return None
    finding = tr("The estimated error of the approximation is {error:.2g} posterior sd.", error=error)
    if error <= _LAPLACE_ERROR_THAT_MATTERS:
        return CheckRow("approximation", "pass", finding, "", error)
    advice = tr(
        "There is little information per effect, as with binary data or rare counts. Refit with "
        'method="mcmc".'
    )
    return CheckRow("approximation", "fail", finding, advice, error)


def fields_at_zero(fit: FittedModel) -> CheckRow | None:
    """Notes the fields whose sd is estimated at zero."""
    latent = fit.posterior.model
    if not latent.fields:
        return None
    at_zero = [latent.hypers[i] for i in fit.posterior.diagnostics.at_zero]
    terms = list(dict.fromkeys(h.term for h in at_zero if h not in latent.family_hypers))
    if not terms:
        return CheckRow("fields at zero", "pass", tr("No field's standard deviation is at zero."), "", 0)
    advice = tr("That is a result, and the other estimates stand. The term can be dropped.")
    return CheckRow(
        "fields at zero",
        "note",
        tr("No sign of variation in {terms}.", terms=listing(terms)),
        advice,
        len(terms),
    )


# Causes come before their symptoms: a mistake in the input fails many of the later checks too.
_CHECKS = (
    coded_values,
    coordinates,
    offset,
    repeated_rows,
    row_weights,
    overdispersion,
    convergence,
    approximation,
    separation,
    fields_at_zero,
    mesh,
    excess_zeros,
    baseline_hazard,
    proportionality,
    outliers,
    influential_rows,
    outcome_autocorrelation,
    residual_autocorrelation,
    autocorrelation_in_time,
    spatial_confounding,
    collinearity,
    local_information,
)
