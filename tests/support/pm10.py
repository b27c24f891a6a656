"""spBayes's model of PM10, with its priors, on a mesh."""

import pandas as pd

import geovary as gv

_MATERN = "range='own', kappa_prior=uniform(0.001, 0.02)"
FORMULA = f"pm10_obs ~ space(1, prior=invgamma(2, 0.5), {_MATERN}) + space(0 + ctm, prior=invgamma(2, 0.05), {_MATERN})"


def pm10_model(shared):
    stations = pd.read_csv(shared / "data/pm10/stations.csv").eval("ctm = pm10_ctm - 5")
    mesh = gv.Mesh(stations, coords=("x_km", "y_km"), cutoff=10, max_edge=70, margin=700)
    family = gv.families.gaussian(prior=gv.invgamma(2, 0.2))
    return gv.Model(FORMULA, stations, space=mesh, family=family, standardize=False)
