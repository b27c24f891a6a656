"""The fits that the peers are timed on. Each reads its data, then returns the part that the clock covers."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import geovary as gv

SHARED = Path(__file__).resolve().parents[2] / "shared"
FIVE = ("DNL", "UE", "FP", "BLK", "GI")


def table(path):
    return pd.read_csv(SHARED / "data" / path)


def peer_script(name):
    return SHARED / "peers" / WORKLOADS[name][0]


def recorded(name):
    """The peer's times."""
    return pd.read_csv(SHARED / "peers/timings.csv", index_col="workload").loc[name]


def side_by_side(name):
    """The times of the peer and of release 0.1.0 on one machine."""
    return pd.read_csv(SHARED / "peers/side_by_side.csv", index_col="workload").loc[name]


def mesh(stem, coords=("X", "Y")):
    return gv.Mesh.from_triangles(
        table(f"{stem}_vertices.csv"), table(f"{stem}_triangles.csv"), coords=coords
    )


def on_areas(folder, file, key, formula, method, **options):
    data, edges = table(f"{folder}/{file}"), table(f"{folder}/edges.csv")

    def run():
        fit = gv.fit(formula, data, space=gv.Areas.from_edges(edges, id=key), method=method, **options)
        return fit, fit.fixed(), fit.criteria() if method == "bayes" else fit.hyper()

    return run


def stvc_formula(covariates, family="poisson"):
    inside = " + ".join(covariates)
    fields = f'space(1 + {inside}, model="besag", piece_levels=False) + time(1 + {inside})'
    head = "HC3 ~ offset(log(PO)) + " if family == "poisson" else "log1p(HR) ~ "
    return head + fields


def stvc(folder, covariates, family="poisson"):
    return on_areas(
        folder, "panel.csv", "FIPS", stvc_formula(covariates, family), "bayes", time="Year", family=family
    )


def on_mesh(data, triangles, formula, family, grid=None, **options):
    if "year" in data:
        data = data.assign(fyear=pd.Categorical(data.year), step=pd.Categorical(data.year, ordered=True))

    def run():
        fit = gv.fit(formula, data, space=triangles, family=family, method="ml", standardize=False, **options)
        return fit, fit.fixed(), fit.hyper(), None if grid is None else fit.index(grid, area=4)

    return run


def field_per_year(cutoff):
    triangles = mesh(f"pcod/pcod_2011_cutoff{cutoff}")
    return on_mesh(table("pcod/pcod_2011.csv"), triangles, "density ~ 1 + space(0 + fyear)", "tweedie")


def cod(model, family, index=False):
    data, grid = table("pcod/pcod.csv"), None
    if index:
        grid = gv.repeat_grid(table("pcod/qcs_grid.csv"), "year", np.unique(data.year))
        grid = grid.assign(fyear=pd.Categorical(grid.year), step=pd.Categorical(grid.year, ordered=True))
    formula = (
        f'density ~ 0 + fyear + depth_scaled + depth_scaled2 + space(1) + spacetime(1, time_model="{model}")'
    )
    return on_mesh(data, mesh("pcod/pcod_cutoff10"), formula, family, grid, time="step")


def cod_presence():
    data, triangles = table("pcod/pcod.csv"), mesh("pcod/pcod_cutoff10")
    data = data.assign(fyear=pd.Categorical(data.year), step=pd.Categorical(data.year, ordered=True))
    priors = "prior=pc(3, 0.05), range_prior=pc(10, 0.05)"
    fields = f'space(1, {priors}) + spacetime(1, time_model="ar1", range="own", {priors})'

    def run():
        formula = f"present ~ 0 + fyear + depth_scaled + depth_scaled2 + {fields}"
        fit = gv.fit(formula, data, space=triangles, time="step", family="binomial", standardize=False)
        return fit, fit.fixed(), fit.criteria()

    return run


def large_points(rows=None):
    data, triangles = table("sim_large_points/points.csv.gz"), mesh("sim_large_points/mesh", ("x", "y"))
    return on_mesh(data[:rows], triangles, "count ~ space(1 + z1 + z2)", "poisson")


TYPE_4 = (
    'deaths ~ offset(log(expected)) + space(1, model="bym") + time(1) + time(1, model="iid")'
    ' + spacetime(1, time_model="rw1", space_model="besag")'
)
PORTUGAL = 'cases ~ offset(log(pop / 100000)) + s(year) + space(1, model="besag") + (1 | dico)'
ZAMBIA = (
    "stunting ~ memployment + meducation + urban + gender + s(mbmi) + s(agechild)"
    ' + space(1, model="besag") + (1 | district)'
)

# Each name is that of the peer's workload; the first entry is the script in ../shared/peers that runs it.
WORKLOADS = {
    "florida_stvc_poisson": ("inla.R", partial(stvc, "florida", FIVE)),
    "ncovr_stvc_poisson_3": ("inla.R", partial(stvc, "ncovr", FIVE[:3])),
    "ncovr_stvc_poisson_5": ("inla.R", partial(stvc, "ncovr", FIVE)),
    "ncovr_stvc_gaussian_5": ("inla.R", partial(stvc, "ncovr", FIVE, "gaussian")),
    "ohio_knorr_held_type4": (
        "inla.R",
        partial(on_areas, "ohio_lung", "panel.csv", "FIPS", TYPE_4, "bayes", time="year", family="poisson"),
    ),
    "pcod_spde_ar1": ("inla.R", cod_presence),
    "factor_svc_case4": ("sdmtmb.R", partial(field_per_year, 20)),
    "factor_svc_case4_fine": ("sdmtmb.R", partial(field_per_year, 5)),
    "spatiotemporal_ar1": ("sdmtmb.R", partial(cod, "ar1", "tweedie")),
    "delta_gamma_iid_index": ("sdmtmb.R", partial(cod, "iid", "delta_gamma", index=True)),
    "large_poisson_svc": ("sdmtmb.R", large_points),
    "portugal_mgcv_bam": (
        "star.R",
        partial(on_areas, "portugal", "tb_simulated.csv", "dico", PORTUGAL, "reml", family="poisson"),
    ),
    "zambia_mgcv_bam": ("star.R", partial(on_areas, "zambia", "nutrition.csv", "district", ZAMBIA, "reml")),
}
