"""The same answers as sdmTMB."""

import numpy as np
import pandas as pd
import pytest
from support.agreement import assert_agree, rows_at
from support.cases import SDMTMB, SdmtmbCase
from support.delta_method import delta_method

import geovary as gv
from geovary.results.estimates.term_effects import term_effect

WITHIN = {"estimates": 0.02, "sds": 0.02}
SMOOTH = "sdmtmb/smooth_depth"
# Below this, a recorded sd only shows where the optimiser stopped.
ZERO = 0.01
FAMILY_PARAMETERS = {"phi": ("phi", "sd"), "tweedie_p": ("power",), "student_df": ("df",)}
FIELDS = {
    "sigma_O": "space(Intercept)",
    "omega_s": "space(Intercept)",
    "sigma_E": "spacetime(Intercept)",
    "epsilon_st": "spacetime(Intercept)",
    "sd__(Intercept)": "(1 | fyear)",
}


@pytest.fixture(scope="module")
def fits():
    return {}


@pytest.fixture
def fitted(request, fits):
    """From a case's name to the case and its fit, made once."""

    def get(name):
        case = SdmtmbCase.of(request, name)
        if name not in fits:
            fits[name] = case.model().fit(case.method)
        return case, fits[name]

    return get


def pair(ours, theirs):
    return ours, theirs["estimate"], theirs["std_error"]


def by_part(fit, table):
    """Each predictor's name (None if there is one), with its rows of a table of sdmTMB's."""
    parts = fit.design.family.parts
    return (
        [(None, table)]
        if len(parts) == 1
        else [(p, table[table.component == i + 1]) for i, p in enumerate(parts)]
    )


def field_label(column):
    return f"space({column.strip('()')})"


def hyperparameters(case, fit):
    """Our rows of fit.hyper() beside sdmTMB's, in one order."""
    hyper, ours, theirs = fit.hyper(), [], []
    for part, rows in by_part(fit, pd.DataFrame(case.expected["ran_pars"])):
        prefix, ranges = f"{part}: " if part else "", iter(["space", "spacetime(Intercept)"])
        for _, row in rows[~rows.term.isin(["range_min", "range_max"])].iterrows():
            if row.term in FAMILY_PARAMETERS:
                found = hyper.parameter.isin(FAMILY_PARAMETERS[row.term]) & (
                    hyper.term == fit.design.family.name
                )
            elif row.term in ("rho", "alpha_car", "rho_sar"):
                found = hyper.parameter == "rho"
            elif row.term == "range":
                found = (hyper.parameter == "range") & (hyper.term == prefix + next(ranges))
            elif row.term == "sigma_V":
                found = hyper.term.str.startswith("time(")
            else:
                label = FIELDS.get(row.term) or field_label(row.column)
                found = (hyper.parameter == "sd") & (hyper.term == prefix + label)
            assert found.sum() == 1, (row, hyper)
            ours.append(hyper[found].iloc[0])
            theirs.append(row)
    return pd.DataFrame(ours).reset_index(drop=True), pd.DataFrame(theirs).reset_index(drop=True)


def assert_same_intervals(ours, theirs):
    """As the tolerances imply: an end may move by 0.02 + 1.96 * 0.02 standard errors, on the Wald scale."""
    for mine, their in (("lower", "conf_low"), ("upper", "conf_high")):
        reach = (theirs[their] - theirs.estimate).abs().to_numpy()
        np.testing.assert_array_less(np.abs(ours[mine].to_numpy() - theirs[their].to_numpy()), 0.03 * reach)


EXACT = [name for name in SDMTMB if name != SMOOTH]


@pytest.mark.parametrize("name", EXACT)
def test_log_likelihood_and_fixed_effects(name, fitted):
    case, fit = fitted(name)
    assert not fit.posterior.diagnostics.problems
    assert fit.loglik == pytest.approx(case.expected["logLik"], abs=0.01)
    assert fit.df == case.expected["df"]
    assert fit.criteria()["aic"] == pytest.approx(case.expected["AIC"], abs=0.02)
    fixed = fit.fixed()
    assert len(fixed) == len(case.expected["fixed_effects"])
    for part, theirs in by_part(fit, pd.DataFrame(case.expected["fixed_effects"])):
        ours = rows_at(fixed[fixed.part == part] if part else fixed, term=theirs.term.str.strip("()"))
        assert_agree({part: pair(ours, theirs)}, **WITHIN)
        assert_same_intervals(ours, theirs)


@pytest.mark.parametrize("name", EXACT)
def test_hyperparameters(name, fitted):
    ours, theirs = hyperparameters(*fitted(name))
    at_zero = theirs.term.str.startswith("sigma") & (theirs.estimate < ZERO)
    assert list(ours.note == "no sign of variation") == list(at_zero)
    assert (ours.estimate[at_zero] < ZERO).all()
    with_error, with_interval = (theirs[column].notna() & ~at_zero for column in ("std_error", "conf_high"))
    assert_agree({"hyper": pair(ours[with_error], theirs[with_error])}, **WITHIN)
    assert_same_intervals(ours[with_interval], theirs[with_interval])


def recorded_predictions(case):
    """sdmTMB's table of predictions, and the rows that it predicted."""
    theirs = pd.DataFrame(case.expected["predictions"]["rows"])
    new = theirs.drop(columns=theirs.filter(regex="^(est|omega|zeta|epsilon|fyear)").columns)
    return theirs, case.completed(new)


def linear_columns(fit, theirs, new):
    """For each predictor and field in sdmTMB's table: its column, our table, and our matrix on the latent vector."""
    parts = fit.design.family.parts
    for i, (suffix, part) in enumerate([("", None)] if len(parts) == 1 else zip("12", parts, strict=True)):
        ours = fit.predict(new, scale="link", offset=False, part=part)
        yield f"est{suffix}", ours, fit.design.rows(new, offset=False).matrices[i]
        for column in theirs.filter(regex=f"^(omega_s|epsilon_st|zeta_s_.*(?<!_se)){suffix}$"):
            stem = column.removesuffix(suffix)
            label = FIELDS.get(stem) or field_label(stem.removeprefix("zeta_s_"))
            if theirs[column].abs().max() > ZERO**2:
                yield column, fit.effect(label, at=new, part=part), term_effect(fit, label, new, part).matrix


@pytest.mark.parametrize("name", EXACT)
def test_predictions_and_their_fields(name, fitted):
    """Where sdmTMB's standard errors were not recorded, its method is worked through again in their place."""
    case, fit = fitted(name)
    theirs, new = recorded_predictions(case)
    pairs, errors = {}, None
    for column, ours, matrix in linear_columns(fit, theirs, new):
        if f"{column}_se" in theirs:
            pairs[column] = ours, theirs[column], theirs[f"{column}_se"]
        else:
            errors = errors or delta_method(fit)
            pairs[column] = ours, theirs[column], errors(matrix)
    if len(fit.design.family.parts) == 2 and "est" in theirs:
        ours = fit.predict(new, offset=False)
        logs = pd.DataFrame({"estimate": np.log(ours.estimate), "sd": ours.sd / ours.estimate})
        pairs["overall"] = logs, theirs.est, theirs.est_se
    assert_agree(pairs, **WITHIN)


@pytest.mark.parametrize("name", ["poisson_ar1", "gaussian_svc"])
def test_the_stand_in_for_unrecorded_standard_errors_gives_the_recorded_ones(name, fitted):
    case, fit = fitted(f"simulated/points/{name}")
    (theirs, new), errors = recorded_predictions(case), delta_method(fit)
    for column, _, matrix in linear_columns(fit, theirs, new):
        np.testing.assert_allclose(errors(matrix), theirs[f"{column}_se"], rtol=0.005)


@pytest.mark.parametrize("name", ["random_intercept", "time_varying_rw", "time_varying_rw0_slope"])
def test_group_and_time_effects(name, fitted):
    case, fit = fitted(f"sdmtmb/{name}")
    ours = fit.effect(fit.model.fields.term.iloc[-1])
    assert_agree({name: pair(ours, pd.DataFrame(case.expected["ran_vals"]))}, **WITHIN)


@pytest.mark.parametrize(
    "name", ["simulated/points/poisson_ar1", "sdmtmb/spatiotemporal_iid", "sdmtmb/delta_gamma_iid_index"]
)
def test_index_and_centre_of_gravity(name, fitted):
    case, fit = fitted(name)
    block, time = case.expected["index"], case.options["time"]
    grid = case.completed(gv.repeat_grid(case.read(block["grid"]), time, np.unique(case.table[time])))
    for kind, options in (("bias_corrected", {}), ("plug_in", {"bias_correct": False})):
        ours, theirs = fit.index(grid, area=block["cell_area"], **options), pd.DataFrame(block[kind])
        logs = pd.DataFrame({"estimate": np.log(ours.estimate), "sd": ours.log_sd})
        assert_agree({kind: (logs, theirs.log_est, theirs.se)}, **WITHIN)
        assert_same_intervals(
            ours, theirs.rename(columns={"est": "estimate", "lwr": "conf_low", "upr": "conf_high"})
        )
    if "centre_of_gravity" in case.expected:
        theirs = pd.DataFrame(case.expected["centre_of_gravity"]["rows"])
        ours = fit.center_of_gravity(grid, area=block["cell_area"])
        ours["coordinate"] = ours.coordinate.str.upper()
        ours = rows_at(ours, **{time: theirs[time], "coordinate": theirs.coord.str.upper()})
        assert_agree({"centre": (ours, theirs.est, theirs.se)}, **WITHIN)


def test_anisotropic_ranges_are_those_that_sdmtmbs_matrix_implies(fitted):
    case, fit = fitted("sdmtmb/anisotropy")
    ours = fit.hyper().set_index("parameter").estimate
    values, axes = np.linalg.eigh(case.expected["H"])
    middle = np.sqrt(8) / np.exp(
        next(t["estimate"] for t in case.expected["theta"] if t["name"] == "ln_kappa")
    )
    assert list(ours[["range_min", "range_max"]]) == pytest.approx(middle * np.sqrt(values), rel=0.005)
    assert ours["angle"] == pytest.approx(np.degrees(np.arctan(axes[1, 1] / axes[0, 1])), abs=0.3)


def test_the_vignette_on_factor_predictors(fitted):
    for number in (2, 3):
        _, fit = fitted(f"sdmtmb/factor_svc_case{number}")
        assert (round(fit.loglik, 3), fit.df) == (-3008.795, 8)
    printed = [
        float(f"{value:.3g}") for value in hyperparameters(*fitted("sdmtmb/factor_svc_case4"))[0].estimate
    ]
    assert printed == [21.9, 15.0, 2.93, 1.50, 2.17, 2.52, 1.56]


def test_a_smooth_of_depth_agrees_as_closely_as_another_basis_allows(fitted):
    """Ours is a P-spline and theirs a thin-plate spline, so they part most where the data are few."""
    case, fit = fitted(SMOOTH)
    theirs = pd.DataFrame(case.expected["predictions"]["rows"])
    predictions = {
        "link": (fit.predict(theirs[["X", "Y", "depth"]], scale="link"), theirs.est, theirs.est_se)
    }
    assert_agree(predictions, estimates=0.1, sds=0.02, summary=np.median)
    assert_agree(predictions, estimates=0.35)
    assert fit.df == case.expected["df"]
    assert fit.loglik == pytest.approx(case.expected["logLik"], abs=1)
    case.expected["ran_pars"].pop()  # the smooth's own sd depends on the basis
    assert_agree({"hyper": pair(*hyperparameters(case, fit))}, estimates=0.15, sds=0.1)
