import numpy as np
import pytest
from scipy.special import ndtri
from support import saved_models
from support.truths import fitted

import geovary as gv


def test_a_band_holds_fresh_draws_of_the_whole_map_as_often_as_it_says(fit):
    draws = fit.draws(4000, seed=5, coef="x").to_numpy()
    for level in 0.5, 0.95:
        band = fit.bands("x", level=level)
        held = (draws >= band.lower.to_numpy()) & (draws <= band.upper.to_numpy())
        assert held.all(axis=1).mean() == pytest.approx(level, abs=0.03)
        np.testing.assert_allclose(band.pointwise_upper, fit.coef("x", level=level).upper)


def test_the_band_of_independent_areas_is_sidaks(data):
    family = gv.families.gaussian(sd=1)
    fit = fitted(data, 'y ~ 0 + space(1, model="iid", sd=1, mean=False)', family)
    band = fit.bands("Intercept")
    np.testing.assert_allclose(
        (band.upper - band.estimate) / band.sd, ndtri(0.5 + 0.95 ** (1 / 64) / 2), rtol=0.02
    )


@pytest.mark.parametrize("threshold", [0, 0.5])
def test_the_marked_areas_are_all_on_their_side_at_once(fit, threshold):
    table, draws = fit.excursions("x", threshold), fit.draws(4000, seed=5, coef="x").to_numpy()
    above, below = (table.side == "above").to_numpy(), (table.side == "below").to_numpy()
    right = (draws[:, above] > threshold).all(axis=1) & (draws[:, below] < threshold).all(axis=1)
    assert 0.935 < right.mean() < 0.975
    assert 0 < above.sum() < (table.p_above > 0.95).sum()
    assert below.any() or threshold == 0


def test_bands_on_a_mesh_by_likelihood_at_chosen_points(survey, mesh):
    fit = gv.fit("y ~ space(1 + x)", survey, space=mesh, method="reml")
    band = fit.bands("x", at=survey[["X", "Y"]])
    assert survey.slope.between(band.lower, band.upper).all()
    assert (band.lower < band.pointwise_lower).all()
    sides = fit.excursions("x", at=survey[["X", "Y"]]).side
    assert survey.slope[sides == "above"].min() > 0 > survey.slope[sides == "below"].max()


def test_too_few_draws_for_the_level_are_refused(fit):
    with pytest.raises(gv.GeovaryError, match="at least 10,000"):
        fit.bands("x", level=0.999)


def test_bands_and_excursions_of_a_ratio_are_exp_of_those_on_the_link_scale(fit):
    counts = saved_models.fitted("areas_reml")
    ends = ["estimate", "lower", "upper", "pointwise_lower", "pointwise_upper"]
    ratios = counts.bands("x", ratio=True)
    np.testing.assert_allclose(ratios[ends], np.exp(counts.bands("x")[ends]))
    np.testing.assert_allclose(ratios["sd"], counts.coef("x", ratio=True)["sd"])
    for ratio, link in ((None, 0), (1.5, np.log(1.5))):
        found, expected = counts.excursions("x", ratio, ratio=True), counts.excursions("x", link)
        assert found["side"].tolist() == expected["side"].tolist()
        np.testing.assert_allclose(found["joint"], expected["joint"])
        np.testing.assert_allclose(found["upper"], np.exp(expected["upper"]))
    with pytest.raises(gv.GeovaryError, match="needs a log or logit link"):
        fit.bands("x", ratio=True)
