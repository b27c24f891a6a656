"""Leaving a row out of a model whose predictors bear on one another."""

import numpy as np
import pytest
from support.saved_by_010 import survey

import geovary as gv
from geovary.assess.observed.case_deletion import left_out, row_terms
from geovary.assess.observed.pearson_residuals import fitted_rows

MODELS = {
    "two parts": ("catch ~ x + X", gv.families.delta_gamma(link="poisson")),
    "three parts": ("kind ~ x + X", "multinomial"),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_left_out_predictors_are_those_without_the_rows_quadratic(name):
    formula, family = MODELS[name]
    fit = gv.fit(formula, survey().head(40).assign(kind=[*"abcd"] * 10), family=family, method="ml")
    rows, terms = fitted_rows(fit), row_terms(fit)
    covariance, weight = np.moveaxis(rows.covariance, -1, 0), np.moveaxis(terms.weight, -1, 0)
    assert np.abs(weight[:, 0, 1]).max() > 0.05
    without = np.linalg.inv(np.linalg.inv(covariance) - weight)
    mean, variance = left_out(fit)
    np.testing.assert_allclose(mean, rows.predictor - np.einsum("npq,qn->pn", without, terms.score))
    np.testing.assert_allclose(variance, np.einsum("npp->pn", without))
