"""A paragraph for the methods section of a paper."""

from collections import defaultdict

from geovary.assess.checks.checklist import check
from geovary.assess.checks.dispersion import has_unmodelled_noise
from geovary.assess.text.captions import outcome_name
from geovary.assess.variation.variance_components import varying_coefficients
from geovary.parameters.priors import NARROW_SD, WIDE_SD
from geovary.results.model.fitted_model import FittedModel
from geovary.terms import SmoothTerm
from geovary.version import __version__

_FIELDS = {
    "besag": "intrinsic conditional autoregressive (Besag) fields",
    "bym": "Besag-York-Mollie fields",
    "bym2": "BYM2 fields",
    "car": "proper conditional autoregressive fields",
    "sar": "simultaneous autoregressive fields",
    "matern": "Matern fields of smoothness 1 (SPDE approximation)",
    "iid": "independent normal effects",
    "rw1": "first-order random walks",
    "rw2": "second-order random walks",
    "drift": "random walks with drift",
    "car x drift": "random walks with drift that are smooth over the map",
    "iid x drift": "a random walk with drift for each area",
    "iid x ar1": "a first-order autoregression for each area",
    "matern x ar1": "Matern fields that follow a first-order autoregression in time",
    "ar1": "first-order autoregressions",
    "seasonal": "seasonal effects",
}
_INFERENCE = {
    "ml": (
        "Parameters were estimated by maximum marginal likelihood, with the random effects integrated out by the "
        "Laplace approximation"
    ),
    "reml": (
        "Parameters were estimated by restricted maximum likelihood, with the fixed and random effects integrated "
        "out by the Laplace approximation"
    ),
    "bayes": "The posterior was computed by a nested Laplace approximation, ",
    "mcmc": "The posterior was sampled by Markov chain Monte Carlo, ",
}


def methods_text(fit: FittedModel) -> str:
    sentences = [_data(fit), _terms(fit), _scaling(fit), _priors(fit), _inference(fit), _assessment(fit)]
    return " ".join(filter(None, sentences))


def _data(fit: FittedModel) -> str:
    design, family = fit.design, fit.design.family
    links = " and ".join(dict.fromkeys(family.links))
    formulas = "; ".join(dict.fromkeys(str(formula) for formula in design.formulas))
    text = (
        f"We modelled {design.observed.sum():,} observations of {outcome_name(fit)} with the {family!r} family "
        f"({links} link), as {formulas}."
    )
    if not design.observed.all():
        text += f" Rows without a response ({(~design.observed).sum():,}) were left out of the likelihood."
    if len(design.table) < design.n_data:
        text += f" Rows with other missing values ({design.n_data - len(design.table):,}) were dropped."
    for name, domain in ("Space", design.space), ("Time", design.axis):
        if domain is not None:
            text += f" {name}: {domain.describe().rstrip('.')}."
    return text


def _terms(fit: FittedModel) -> str:
    terms = defaultdict(list)
    for effect in fit.design.effects:
        words = _FIELDS.get(effect.model, f"{effect.model} fields")
        terms["penalised splines" if isinstance(effect.source, SmoothTerm) else words].append(effect.term)
    clauses = [f"{words} for {', '.join(dict.fromkeys(labels))}" for words, labels in terms.items()]
    return f"We used {'; '.join(clauses)}." if clauses else ""


def _scaling(fit: FittedModel) -> str:
    if all(column.scale == 1 and column.centre == 0 for column in fit.design.fixed):
        return ""
    return "Numeric covariates were standardised for fitting, and slopes are reported per original unit."


def _priors(fit: FittedModel) -> str:
    hypers, space = fit.posterior.model.hypers, fit.design.space
    chosen = [f"the {h.parameter} of {h.term}" for h in hypers if h.penalty and h.fixed is None]
    held = [f"the {h.parameter} of {h.term} at {h.fixed:.4g}" for h in hypers if h.fixed is not None]
    text = f"We held {', '.join(held)}. " if held else ""
    if fit.plug_in:
        return (
            text + (f"The stated priors on {', '.join(chosen)} acted as penalties." if chosen else "")
        ).strip()
    text += "Fixed effects had vague priors."
    if chosen:
        text += f" The priors on {', '.join(chosen)} were as stated above."
    defaults = [
        e
        for e in fit.design.effects
        if any(h.fixed is None and not h.penalty and h.parameter == "sd" for h in e.hypers)
    ]
    if defaults:
        unit = "" if set(fit.design.units) == {1} else ", in standard deviations of the response"
        text += (
            f" {'Other s' if chosen else 'S'}tandard deviations of fields had penalised-complexity priors with P(sd > "
            f"{NARROW_SD.limit:g}) = {NARROW_SD.probability:g}"
        )
        if space is not None and not space.discrete and any(e.structured_in_space for e in defaults):
            text += f" (P(sd > {WIDE_SD.limit:g}) = {WIDE_SD.probability:g} for Matern baseline and factor fields)"
        text += f"{unit}."
    return text


def _inference(fit: FittedModel) -> str:
    text, settings = _INFERENCE[fit.method], fit.settings
    if fit.method == "bayes":
        text += (
            "integrated over the hyperparameters"
            if settings.integrate
            else "at the mode of the hyperparameters"
        )
    if fit.method == "mcmc":
        text += f"with {settings.chains} chains of {settings.draws:,} draws and seed {settings.seed}"
    return f"{text}, in geovary {__version__}."


def _assessment(fit: FittedModel) -> str:
    table, text = check(fit), ""
    if varying_coefficients(fit.design) and not has_unmodelled_noise(fit):
        text = (
            "Each varying coefficient was tested against a shared one by a likelihood ratio with the other "
            "hyperparameters re-estimated. A slope was said to vary only if a randomisation test agreed, in which "
            "its score statistic was compared with those of placebo covariates of the same smoothness and "
            "persistence, after allowing for a curved effect. Holm's correction was applied over the slopes. "
        )
    failures = table.check[table.verdict == "fail"]
    outcome = f"these failed: {', '.join(failures)}" if len(failures) else "none failed"
    return f"{text}We checked {', '.join(table.check)}; {outcome}."
