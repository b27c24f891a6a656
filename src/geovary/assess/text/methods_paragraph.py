"""A paragraph for the methods section of a paper."""

from collections import defaultdict
from typing import Any

from geovary.assess.checks.checklist import check
from geovary.assess.checks.dispersion import has_unmodelled_noise
from geovary.assess.text.captions import outcome_name
from geovary.assess.text.joint_sentences import joint_methods
from geovary.assess.text.observation_sentences import observation_methods
from geovary.assess.variation.variance_components import varying_coefficients
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import NARROW_SD, WIDE_SD
from geovary.results.model.fitted_model import FittedModel
from geovary.terms import SmoothTerm
from geovary.translation import clauses, commas, in_words, joined, sentences, tr, tr_plural
from geovary.version import __version__

_FIELDS = {
    "besag": tr("intrinsic conditional autoregressive (Besag) fields"),
    "bym": tr("Besag-York-Mollie fields"),
    "bym2": tr("BYM2 fields"),
    "car": tr("proper conditional autoregressive fields"),
    "sar": tr("simultaneous autoregressive fields"),
    "matern": tr("Matern fields of smoothness 1 (SPDE approximation)"),
    "iid": tr("independent normal effects"),
    "rw1": tr("first-order random walks"),
    "rw2": tr("second-order random walks"),
    "drift": tr("random walks with drift"),
    "car x drift": tr("random walks with drift that are smooth over the map"),
    "iid x drift": tr("a random walk with drift for each area"),
    "iid x ar1": tr("a first-order autoregression for each area"),
    "matern x ar1": tr("Matern fields that follow a first-order autoregression in time"),
    "ar1": tr("first-order autoregressions"),
    "seasonal": tr("seasonal effects"),
    "leroux": tr("Leroux fields"),
    "lags": tr("penalised distributed lags"),
    "spline": tr("penalised splines"),
}


def methods_text(fit: FittedModel) -> str:
    parts = _data, _terms, joint_methods, _scaling, _references, _priors, _inference, _assessment
    return sentences(*(part(fit) for part in parts))


def _data(fit: FittedModel) -> str:
    design, family = fit.design, fit.design.family
    texts = [
        tr(
            "We modelled {rows:,} observations of {response} with the {family!r} family ({links} link), as {formulas}.",
            rows=design.observed.sum(),
            response=outcome_name(fit),
            family=family,
            links=joined(dict.fromkeys(family.links)),
            formulas="; ".join(dict.fromkeys(str(formula) for formula in design.formulas)),
        )
    ]
    texts.append(observation_methods(design))
    if lacking := (~design.observed).sum():
        texts.append(
            tr("Rows without a response ({lacking:,}) were left out of the likelihood.", lacking=lacking)
        )
    if (dropped := design.n_data - len(design.table)) > 0 and design.history.lags:
        texts.append(
            tr(
                "Rows that lacked a lag or another value ({dropped:,}) served only as history.",
                dropped=dropped,
            )
        )
    elif dropped > 0:
        texts.append(tr("Rows with other missing values ({dropped:,}) were dropped.", dropped=dropped))
    if design.space is not None:
        texts.append(tr("Space: {description}.", description=design.space.describe()))
    if design.axis is not None:
        texts.append(tr("Time: {description}.", description=design.axis.describe()))
    return sentences(*texts)


def _terms(fit: FittedModel) -> str:
    terms = defaultdict(list)
    for effect in (effect for effect in fit.design.effects if effect.source.has_variance):
        kind = "lags" if effect.lags else "spline" if isinstance(effect.source, SmoothTerm) else effect.model
        terms[kind].append(effect.term)
    used = clauses(
        tr(
            "{fields} for {terms}",
            fields=_FIELDS.get(model) or tr("{model} fields", model=model),
            terms=commas(dict.fromkeys(labels)),
        )
        for model, labels in terms.items()
    )
    return used and tr("We used {fields}.", fields=used)


def _references(fit: FittedModel) -> str:
    levels = dict.fromkeys(
        (each.factor, each.reference) for column in fit.design.fixed for each in column.levels
    )
    named = [
        tr("{level!r} for {factor}", level=level, factor=factor)
        for factor, level in levels
        if level is not None
    ]
    if not named:
        return ""
    return tr_plural(
        "The reference level was {levels}.",
        "The reference levels were {levels}.",
        len(named),
        levels=joined(named),
    )


def _scaling(fit: FittedModel) -> str:
    if all(column.scale == 1 and column.centre == 0 for column in fit.design.fixed):
        return ""
    return tr("Numeric covariates were standardised for fitting, and slopes are reported per original unit.")


def _priors(fit: FittedModel) -> str:
    hypers, space = fit.posterior.model.hypers, fit.design.space
    chosen = commas(_named(h) for h in hypers if h.penalty and h.fixed is None)
    held = commas(
        tr("{parameter} at {value:.4g}", parameter=_named(h), value=h.fixed)
        for h in hypers
        if h.fixed is not None
    )
    texts = [held and tr("We held {held}.", held=held)]
    texts += fit.design.priors.notes(fit.design.family)
    if fit.plug_in:
        return sentences(
            *texts, chosen and tr("The stated priors on {chosen} acted as penalties.", chosen=chosen)
        )
    texts += [
        tr("Other fixed effects had vague priors.")
        if fit.design.priors
        else tr("Fixed effects had vague priors."),
        chosen and tr("The priors on {chosen} were as stated above.", chosen=chosen),
    ]
    defaults = [
        e
        for e in fit.design.effects
        if any(h.fixed is None and not h.penalty and h.parameter == "sd" for h in e.hypers)
    ]
    if defaults:
        prior = _tail(NARROW_SD)
        if space is not None and not space.discrete and any(e.structured_in_space for e in defaults):
            prior = tr(
                "{prior} ({wide} for Matern baseline and factor fields)", prior=prior, wide=_tail(WIDE_SD)
            )
        if set(fit.design.units) != {1}:
            prior = tr("{prior}, in standard deviations of the response", prior=prior)
        if chosen:
            texts.append(
                tr(
                    "Other standard deviations of fields had penalised-complexity priors with {prior}.",
                    prior=prior,
                )
            )
        else:
            texts.append(
                tr("Standard deviations of fields had penalised-complexity priors with {prior}.", prior=prior)
            )
    return sentences(*texts)


def _named(hyper: Hyper) -> str:
    return tr("the {parameter} of {term}", parameter=in_words(hyper.parameter), term=hyper.term)


def _tail(prior: Any) -> str:
    return f"P(sd > {prior.limit:g}) = {prior.probability:g}"


def _inference(fit: FittedModel) -> str:
    settings, version = fit.settings, __version__
    if fit.method == "ml":
        return tr(
            "Parameters were estimated by maximum marginal likelihood, with the random effects "
            "integrated out by the Laplace approximation, in geovary {version}.",
            version=version,
        )
    if fit.method == "reml":
        return tr(
            "Parameters were estimated by restricted maximum likelihood, with the fixed and random "
            "effects integrated out by the Laplace approximation, in geovary {version}.",
            version=version,
        )
    if fit.method == "mcmc":
        return tr(
            "The posterior was sampled by Markov chain Monte Carlo, with {chains} chains of {draws:,} "
            "draws and seed {seed}, in geovary {version}.",
            chains=settings.chains,
            draws=settings.draws,
            seed=settings.seed,
            version=version,
        )
    if settings.integrate:
        return tr(
            "The posterior was computed by a nested Laplace approximation, integrated over the "
            "hyperparameters, in geovary {version}.",
            version=version,
        )
    return tr(
        "The posterior was computed by a nested Laplace approximation, at the mode of the "
        "hyperparameters, in geovary {version}.",
        version=version,
    )


def _assessment(fit: FittedModel) -> str:
    table, text = check(fit), ""
    if (tested := varying_coefficients(fit.design)) and not has_unmodelled_noise(fit):
        text = tr(
            "Each varying coefficient was tested against a shared one by a likelihood ratio with the "
            "other hyperparameters re-estimated."
        )
        if any(piece.name != "Intercept" for piece in tested):
            slopes = tr(
                "A slope was said to vary only if a randomisation "
                "test agreed, in which its score statistic was compared with those of placebo covariates "
                "of the same smoothness and persistence, after allowing for a curved effect. Holm's "
                "correction was applied over the slopes."
            )
            text = sentences(text, slopes)
    checks, failures = (
        commas(map(in_words, table.check)),
        commas(map(in_words, table.check[table.verdict == "fail"])),
    )
    if failures:
        return sentences(
            text, tr("We checked {checks}; these failed: {failures}.", checks=checks, failures=failures)
        )
    return sentences(text, tr("We checked {checks}; none failed.", checks=checks))
