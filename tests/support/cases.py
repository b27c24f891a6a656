"""Each of the peers' recorded cases as a geovary model.

`InlaCase(name, shared).model()` builds one for a name in INLA, and likewise for BSTVC, SDMTMB and STAR. The
simulated cases lie in the repository, and need no `shared` folder.
"""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd

import geovary as gv

DATA = Path(__file__).resolve().parents[1] / "data"


def _names(folder, stems):
    return [f"{folder}/{stem}" for stem in stems.split()]


INLA = _names("simulated/panel", "stvc_gaussian stvc_poisson stvc_binomial") + _names(
    "inla",
    """florida_stvc_gaussian florida_stvc_poisson florida_stvc_poisson_fixed_intercept florida_stvc_binomial
    florida_stvc_bernoulli florida_stivc_poisson scotland_bym2 germany_bym_rw2 ohio_knorr_held_type1
    ohio_knorr_held_type4 ncovr_stvc_poisson_3 ncovr_stvc_poisson_5 ncovr_stvc_gaussian_5""",
)
BSTVC = _names("inla", "bstvc_florida_panel_count bstvc_florida_panel_continuous bsvc_florida_continuous")
STAR = ["simulated/star/lattice_mgcv_reml"] + _names(
    "star",
    """portugal_mgcv_reml portugal_covid_mgcv_reml forest_vc_pspline_mgcv_reml zambia_mgcv_reml
    zambia_vc_mrf_mgcv_reml zambia_vc_pspline_mgcv_reml zambia_bayesx_reml zambia_vc_mrf_bayesx_reml
    zambia_vc_pspline_bayesx_reml""",
)

_DEPTH = "depth_scaled + depth_scaled2"
_COD, _COD_BY_YEAR = f"density ~ {_DEPTH} + space(1)", f"density ~ 0 + fyear + {_DEPTH} + space(1)"
_AREAL = (
    "cases ~ 0 + fyear + pct_male + offset(log(pop)) + space(1, model='{0}')"
    " + spacetime(1, space_model='{0}', time_model='iid')"
)
_AREAL_SLOPE = "cases ~ offset(log(pop)) + space(1 + decade, model='{0}')"
_EFFORT = "y_poisson ~ z + offset(log(effort)) + space(1)"

# The formula, the family, and other options. "step" is the year as consecutive categories, as sdmTMB takes it.
_SDMTMB = {
    "anisotropy": (f"present ~ {_DEPTH} + space(1, anisotropy=True)", "binomial"),
    "areal_car": (_AREAL.format("car"), "poisson", {"time": "year"}),
    "areal_sar": (_AREAL.format("sar"), "poisson", {"time": "year"}),
    "areal_car_svc": (_AREAL_SLOPE.format("car"), "poisson"),
    "areal_sar_svc": (_AREAL_SLOPE.format("sar"), "poisson"),
    "binomial_presence": (f"present ~ {_DEPTH} + space(1)", "binomial"),
    "delta_gamma": (_COD_BY_YEAR, "delta_gamma"),
    "delta_gamma_iid_index": (f"{_COD_BY_YEAR} + spacetime(1)", "delta_gamma", {"time": "year"}),
    "delta_gamma_poisson_link": (_COD_BY_YEAR, gv.families.delta_gamma(link="poisson")),
    "delta_lognormal": (_COD_BY_YEAR, "delta_lognormal"),
    "factor_svc_case1": ("density ~ space(1) + space(0 + fyear)", "tweedie"),
    "factor_svc_case2": ("density ~ space(1) + space(1 + fyear)", "tweedie"),
    "factor_svc_case3": ("density ~ space(1 + fyear)", "tweedie"),
    "factor_svc_case4": ("density ~ space(0 + fyear)", "tweedie"),
    "factor_svc_case4_fine": ("density ~ space(0 + fyear)", "tweedie"),
    "large_poisson_svc": ("count ~ space(1 + z1 + z2)", "poisson"),
    "nbinom2_offset": (
        "catch_count ~ 0 + fyear + log_depth + log_depth2 + offset(log(hook_count)) + space(1)",
        "nbinom2",
    ),
    "numeric_svc": (f"density ~ {_DEPTH} + space(1 + year_scaled)", "tweedie"),
    "pc_prior": (f"density ~ {_DEPTH} + space(1, prior=pc(2, 0.05), range_prior=pc(10, 0.05))", "tweedie"),
    "positive_gamma": (_COD_BY_YEAR, "gamma"),
    "positive_gaussian": (f"log_{_COD}", "gaussian"),
    "positive_lognormal": (_COD, "lognormal"),
    "positive_student": (f"log_{_COD}", gv.families.student(df=5)),
    "positive_student_free_df": (f"log_{_COD}", "student"),
    "random_intercept": (f"{_COD} + (1 | fyear)", "tweedie"),
    "reml": (_COD, "tweedie"),
    "smooth_depth": ("density ~ s(depth) + space(1)", "tweedie"),
    "spatial_tweedie": (_COD, "tweedie"),
    "spatiotemporal_ar1": (f"{_COD_BY_YEAR} + spacetime(1, time_model='ar1')", "tweedie", {"time": "step"}),
    "spatiotemporal_ar1_gaps": (
        f"density ~ {_DEPTH} + spacetime(1, time_model='ar1')",
        "tweedie",
        {"time": "year"},
    ),
    "spatiotemporal_iid": (f"{_COD_BY_YEAR} + spacetime(1)", "tweedie", {"time": "year"}),
    "spatiotemporal_iid_two_ranges": (
        f"present ~ {_DEPTH} + space(1) + spacetime(1, range='own')",
        "binomial",
        {"time": "year"},
    ),
    "spatiotemporal_rw": (f"{_COD} + spacetime(1, time_model='rw1')", "tweedie", {"time": "step"}),
    "time_varying_rw": (
        f"density ~ 0 + {_DEPTH} + space(1) + time(1, start='flat', scale=False)",
        "tweedie",
        {"time": "step"},
    ),
    "time_varying_rw0_slope": (
        f"{_COD_BY_YEAR} + time(0 + depth_scaled, start='proper')",
        "tweedie",
        {"time": "step"},
    ),
}
_POINTS = {
    "binomial_svc": ("y_binomial ~ space(1 + z)", "binomial", {"trials": "trials"}),
    "delta_gamma": ("y_tweedie ~ fgroup + space(1)", "delta_gamma"),
    "gaussian_svc": ("y_gaussian ~ space(1 + z)", "gaussian"),
    "gaussian_svc_reml": ("y_gaussian ~ space(1 + z)", "gaussian"),
    "nbinom2_iid": ("y_nbinom2 ~ fgroup + space(1) + spacetime(1)", "nbinom2", {"time": "time"}),
    "poisson_ar1": (f"{_EFFORT} + spacetime(1, time_model='ar1')", "poisson", {"time": "time"}),
    "poisson_rw": (f"{_EFFORT} + spacetime(1, time_model='rw1')", "poisson", {"time": "time"}),
    "tweedie_factor_svc": ("y_tweedie ~ space(0 + fgroup)", "tweedie"),
    "tweedie_factor_svc_reference": ("y_tweedie ~ space(1) + space(1 + fgroup)", "tweedie"),
}
SDMTMB = {f"simulated/points/{name}": entry for name, entry in _POINTS.items()} | {
    f"sdmtmb/{name}": entry for name, entry in _SDMTMB.items()
}

# The columns that the cases derive in R, from a table and the fitted one.
_DERIVED = {
    "fyear": lambda d, fitted: pd.Categorical(d.year, np.unique(fitted.year)),
    "step": lambda d, fitted: pd.Categorical(d.year, np.unique(fitted.year), ordered=True),
    "fgroup": lambda d, _: d.group,
    "decade": lambda d, _: (d.year - 1978) / 10,
    "log_depth": lambda d, _: np.log(d.depth / 100),
    "log_depth2": lambda d, _: np.log(d.depth / 100) ** 2,
    "log_density": lambda d, _: np.log(d.density),
    "year_scaled": lambda d, fitted: (d.year - fitted.year.mean()) / fitted.year.std(),
    "logpop": lambda d, _: np.log(d["pop"] / 100_000),
    "mixed": lambda d, _: 1 * (d.stand == "mixed"),
    "town": lambda d, _: 1 * (d.urban == "yes"),
    "agec": lambda d, _: (d.agechild - 24) / 12,
}

# R-INLA's terms, less the closing bracket. Those of the STVC cases are made from their names.
_INLA_TERMS = {
    "scotland_bym2": {"space": "space(1, model='bym2', piece_levels=False"},
    "germany_bym_rw2": {
        "space": "space(1, model='besag'",
        "space_iid": "space(1, model='iid'",
        "x": "s(x, model='rw2'",
    },
} | {
    f"ohio_knorr_held_type{number}": {
        "space": "space(1, model='besag'",
        "space_iid": "space(1, model='iid'",
        "time": "time(1, model='rw1'",
        "time_iid": "time(1, model='iid'",
        "interaction": f"spacetime(1, space_model='{space}', time_model='{time}', main=False",
    }
    for number, space, time in ((1, "iid", "iid"), (4, "besag", "rw1"))
}


class Case:
    """recorded: the whole file. spec and expected: its `model` and `expected` blocks."""

    def __init__(self, name, shared=None):
        self.name, self.stem, self.shared = name, name.split("/")[-1], shared
        self.recorded = json.loads(self.path(f"reference/{name}.json").read_text())
        self.spec, self.expected = self.recorded["model"], self.recorded["expected"]

    @classmethod
    def of(cls, request, name):
        """For a test, which is skipped if the case needs the shared folder and there is none."""
        return cls(name, None if name.startswith("simulated") else request.getfixturevalue("shared"))

    def path(self, relative):
        return (
            DATA / relative.removeprefix("reference/")
            if "/simulated/" in relative
            else self.shared / relative
        )

    def read(self, relative):
        return pd.read_csv(self.path(relative))

    def derive(self, table, fitted, names):
        return table.assign(**{name: _DERIVED[name](table, fitted) for name in names})

    def areas(self, edges, table, id):
        edges = self.read(edges)
        ids = pd.concat([table[id], edges.iloc[:, 0], edges.iloc[:, 1]]).unique()
        return gv.Areas.from_edges(edges, id=id, ids=ids)


class InlaCase(Case):
    def terms(self):
        """Each of R-INLA's terms in our formula language, less its closing bracket."""
        if self.stem in _INLA_TERMS:
            return _INLA_TERMS[self.stem]
        terms = {}
        for name in self.spec["varying"]:
            inner = "1" if name == "Intercept" else f"0 + {name}"
            terms |= {f"space_{name}": f"space({inner}, model='besag'", f"time_{name}": f"time({inner}"}
        if name := self.spec.get("interaction"):
            terms[f"interaction_{name}"] = f"spacetime(0 + {name}, main=False"
        return terms

    def model(self, held=False):
        """`held` fixes the hyperparameters at those of the `given_hyperparameters` block."""
        spec, table = self.spec, self.read(self.recorded["data"]["table"])
        theta = self.expected["given_hyperparameters"]["theta"]
        terms = [*spec.get("covariates", ()), *([f"offset({spec['offset']})"] if "offset" in spec else [])]
        for name, term in self.terms().items():
            term += f", sd={math.exp(-theta[name] / 2)}" if held else ", prior=pc(1, 0.01)"
            if held and f"phi_{name}" in theta:
                term += f", mixing={1 / (1 + math.exp(-theta[f'phi_{name}']))}"
            terms.append(f"{term})")
        family = spec["family"]
        if family == "gaussian":
            noise = {"sd": math.exp(-theta["noise"] / 2)} if held else {"prior": gv.pc(1, 0.01)}
            family = gv.families.gaussian(**noise)
        return gv.Model(
            f"{spec['response'].replace('as.integer', 'I')} ~ {' + '.join(terms)}",
            table,
            space=self.areas(self.recorded["data"]["edges"], table, spec["area"]),
            time=spec.get("period"),
            family=family,
            trials=spec.get("trials"),
            standardize=spec.get("standardised", False),
        )


class BstvcCase(Case):
    def sds(self):
        """Those at which BSTVC stopped."""
        found = self.expected["plain_inla"]["hyperparameters"]
        return {name: math.exp(-entry["log_precision"]["joint_mode"] / 2) for name, entry in found.items()}

    def model(self, held=False):
        """To be fitted with integrate=False. Our global slopes stand for the levels that BSTVC leaves free."""
        spec, table, sds = self.spec, self.read(self.recorded["data"]["table"]), self.sds()
        names = spec["covariates"]
        table[names] = (table[names] - table[names].mean()) / table[names].std()
        terms = []
        for kind, model in (("space", "besag"), ("time", "rw2"))[: 1 + ("period" in spec)]:
            for name in names:
                option = f"sd={sds[f'{kind}_{name}']}" if held else "prior=pc(1, 0.01)"
                terms.append(f"{kind}(0 + {name}, model='{model}', {option})")
        if "period" not in spec:
            table = table[table.Year == 1990]
        family = "poisson"
        if spec["response"] == "HR":
            noise = {"sd": sds["noise"]} if held else {"prior": gv.invgamma(1, 5e-5)}
            family = gv.families.lognormal(center="median", **noise)
            table = table.assign(HR=table.HR.where(table.HR > 0))
        space = self.areas(self.recorded["data"]["edges"], table, spec["area"])
        formula = f"{spec['response']} ~ 0 + {' + '.join(terms)}"
        return gv.Model(
            formula, table, space=space, time=spec.get("period"), family=family, standardize=False
        )


class SdmtmbCase(Case):
    def __init__(self, name, shared=None):
        super().__init__(name, shared)
        self.formula, self.family, self.options = (*SDMTMB[name], {})[:3]
        self.method = "reml" if "reml" in name else "ml"
        self.table = self.read(self.recorded["data"]).query(self.recorded.get("rows_kept", "index >= 0"))

    def completed(self, table):
        """With the derived columns that the predictor uses."""
        used = self.formula.split("~")[1] + self.options.get("time", "")
        return self.derive(
            table, self.table, [name for name in _DERIVED if name in used and name not in table]
        )

    def space(self):
        mesh = self.recorded["mesh"]
        if "edges" in mesh:
            return self.areas(mesh["edges"], self.table, mesh["area_column"])
        vertices, triangles = (self.read(mesh[part]).to_numpy() for part in ("vertices", "triangles"))
        return gv.Mesh.from_triangles(vertices, triangles, coords=tuple(mesh["coordinates"]))

    def model(self):
        table = self.completed(self.derive(self.table, self.table, self.recorded.get("derived_columns", ())))
        return gv.Model(
            self.formula, table, space=self.space(), family=self.family, standardize=False, **self.options
        )


class StarCase(Case):
    def model(self, held=False):
        """`held` fixes the variances at the peer's estimates. The MCMC cases bring their priors."""
        spec, (data, *edges) = self.spec, self.recorded["data"]
        table = self.read(data)
        table = self.derive(table, table, spec.get("derived_columns", ()))

        def variance_options(name, prior):
            if held:
                return {"sd": math.sqrt(self.expected["variances"][name])}
            return {"prior": gv.invgamma(prior["a"], prior["b"])} if prior else {}

        terms = list(dict.fromkeys(column.split("[")[0] for column in spec["fixed"]["columns"][1:]))
        terms += [f"offset({spec['offset']})"] if spec.get("offset") else []
        space = None
        for name, term in spec["terms"].items():
            over, by = term["covariate"], term.get("by")
            options = "".join(
                f", {k}={v}" for k, v in variance_options(name, term.get("variance_prior")).items()
            )
            if term["type"] == "pspline":
                terms.append(f"s({over}{f', by={by}' if by else ''}, scale=False{options})")
            elif term["type"] == "mrf":
                terms.append(f"space({f'0 + {by}' if by else 1}, model='besag', scale=False{options})")
                space = self.areas(edges[0], table, over)
            else:
                terms.append(f"(1 | {over}{options})")
        family = spec["family"]
        if family == "gaussian":
            family = gv.families.gaussian(**variance_options("residual", spec.get("residual_variance_prior")))
        formula = f"{spec['response']} ~ {' + '.join(terms)}"
        return gv.Model(formula, table, space=space, family=family, standardize=False)
