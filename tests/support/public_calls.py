"""Every public call on a fit, and what may come of one: a finite result, or a GeovaryError whose advice works."""

import json
import re
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from support.advice import advised_case, advised_options
from support.random_models import random_case

import geovary as gv
from geovary.assess.text.captions import KINDS
from geovary.io.model_file.fingerprint import differences, fingerprint

_STATISTICS = ("estimate", "sd", "lower", "upper", "median", "p_positive", "p_above", "p_exceed", "joint")
_MOST_STEPS = 5


@dataclass
class Outcomes:
    """faults: pairs of a place and what went wrong there. refusals: the message of each GeovaryError."""

    fits: int = 0
    results: int = 0
    followed: int = 0
    refusals: list = field(default_factory=list)
    faults: list = field(default_factory=list)


def calls(fit, case, rng, folder):
    """Each call's name, its function and its options, of which some are drawn at random."""

    def some(**choices):
        return {name: pick(values) for name, values in choices.items() if rng.random() < 0.35}

    def pick(values):
        return values[rng.integers(len(values))]

    design, table, plot = fit.design, fit.design.table, fit.plot
    name = pick([c.name for c in design.coefficients if c.varies] or ["Intercept", "x"])
    fields = [effect.term for effect in design.effects]
    term = pick([*fields, *(f.term for f in design.fixed if f.variables), *case.terms, "space"])
    places, periods = list(design.place_columns), list(dict.fromkeys(case.table["year"]))
    rows = case.table.dropna(subset="x")
    new = pick([rows.head(4), rows.head(4).assign(year=case.later), rows.head(4).assign(f="new")])
    grid = gv.repeat_grid(rows.drop_duplicates(places).drop(columns="year").head(6), "year", periods)
    first, last = (
        {column: row[column] for column in places} for row in table.iloc[[0, -1]].to_dict("records")
    )
    place = next(iter(first.values())) if len(first) == 1 else tuple(first.values())

    part, period = {"part": design.family.parts}, {"period": periods}
    exclude = {"exclude": [*fields, "space"]}
    local = {"average": ["time", "space"], "deviation": [True], "per": ["sd"], "ratio": [True], **part}
    predicted = {"scale": ["link"], "offset": [False], **part, **exclude}
    drawn = {"name": name, **some(deviation=[True], **part)}
    listed = {
        **{method: {} for method in ("summary", "edf", "criteria", "check", "findings", "methods_text")},
        **{method: some(level=[0.5]) for method in ("fixed", "hyper", "varies", "importance")},
        "_repr_html_": {},
        "to_arviz": {},
        "sensitivity": {"threads": 1},
        "placebo": {"name": name, "n": 1},
        "coef": {"name": name, **some(**local, at=[new], threshold=[0.5])},
        "bands": {"name": name, "draws": pick([100, 300]), **some(**local)},
        "excursions": {"name": name, "draws": 300, **some(**local, threshold=[0.5])},
        "contrast": {"name": name, "a": first, "b": last, **some(ratio=[True], **part)},
        "effect": {"term": term, **some(at=[new], **part)},
        "predict": some(
            new=[new], interval=[None, "observation"], terms=[True, "contributions"], **predicted
        ),
        "index": {"grid": grid, **some(by=["province"], bias_correct=[False], **exclude)},
        "center_of_gravity": {"grid": grid, "coords": ["east", "north"], **some(**exclude)},
        "area_occupied": {"grid": grid, **some(**exclude)},
        "risk": some(average=["time"], reference=[2.0], by=["f", "province"], population=["z"], **exclude),
        "draws": {"n": 5, **pick([{}, {"coef": name, **some(**part)}, {"new": new, **some(**predicted)}])},
        "simulate": {"n": 2, **some(new=[new], **exclude)},
        "residuals": some(kind=["response", "pearson"]),
        "caption": {"kind": pick(KINDS), "name": name, **some(**part)},
        "report": {"path": folder / "report.html"},
    }
    figures = {
        **{method: {} for method in ("importance", "fit", "roc", "residuals", "mesh", "neighbours")},
        **{method: some(**period) for method in ("slopes", "observed", "fitted", "residual_map")},
        **{method: drawn | some(**period) for method in ("map", "sign", "ranked")},
        "panels": drawn | some(periods=[periods[:2]]),
        "curve": drawn | some(place=[place]),
        "area": {"place": place},
        "effect": pick([{}, {"term": term}, {"term": term}]) | some(**part),
        "prediction": {"new": grid, **some(period=[periods[0], periods[:2]], **predicted)},
        "risk": some(**period, by=["f", "province"], reference=[2.0]),
        "index": {"grid": grid},
        "placebo": {"name": name},
    }
    one, counted = {"threads": 1}, {"data": rows, "cases": "y", "population": "z", "by": "area"}
    return [
        *((method, getattr(fit, method), options) for method, options in listed.items()),
        *((f"plot.{m}", getattr(plot, m), options) for m, options in figures.items()),
        ("save", lambda: _saved_and_loaded(fit, folder), {}),
        ("export", lambda: _exported(fit, folder), {}),
        ("compare", lambda: gv.compare(fit, fit.model.replace(formula="y ~ 1").fit(fit.method, **one)), {}),
        ("ladder", lambda **options: gv.ladder(fit, **options), one),
        ("cross_validate", lambda **o: gv.cross_validate(fit, **o), one | some(scheme=["space", "forecast"])),
        ("fit_many", lambda: _fitted_by_province(case), {}),
        ("expected_counts", gv.expected_counts, counted | some(strata=["f"])),
        ("check_data", lambda: str(gv.check_data(case.table, design.space, time=design.time)), {}),
    ]


def _saved_and_loaded(fit, folder):
    loaded, theta, estimate = gv.load(fit.save(folder / "m")), fit.posterior.theta, fit.posterior.estimate
    moved = (loaded.fixed()["estimate"] - fit.fixed()["estimate"]).abs()
    assert (moved <= 1e-3 * fit.fixed()["sd"]).all(), "the loaded fit has other estimates"
    resolved = fit.model.replace(formula=fit.design.resolved_formula).design
    parts = differences(fingerprint(fit.design, theta, estimate), resolved, theta, estimate)
    assert not parts, f"the resolved formula gives other {parts}"


def _fitted_by_province(case):
    return repr(gv.fit_many(case.formula, case.table, by="province", **case.options))


def _exported(fit, folder):
    fit.export(folder / "results")
    left_out = json.loads((folder / "results" / "run.json").read_bytes())["left_out"]
    assert not [reason for reason in left_out.values() if "fault in geovary" in reason], left_out
    assert not {"model.geovary", "report.html", "summary.txt"} & left_out.keys(), left_out


def require_finite(result):
    if isinstance(result, Figure):
        result.draw_without_rendering()
        require_finite(result.caption)
    elif isinstance(result, pd.DataFrame):
        numbers = result[[name for name in _STATISTICS if name in result]] if "estimate" in result else None
        if numbers is not None:
            bad = ~np.isfinite(numbers.to_numpy(float))
            # An interval may be open if its row says so, and a risk is blank where no case is expected.
            if "note" in result:
                bad &= np.isnan(numbers.to_numpy(float)) | (result[["note"]] == "").to_numpy()
            if "verdict" in result and "upper" in result:
                unlimited = result["verdict"].eq("unclear").to_numpy()
                bad[unlimited, list(numbers).index("upper")] = False
            if "relative_to" in result:
                bad &= ((result["reference"] > 0) & (result["n_rows"] > 0)).to_numpy()[:, None]
            assert not bad.any(), f"{list(numbers.columns[bad.any(axis=0)])} not finite"
        for _, cells in result.select_dtypes(exclude="number").items():
            require_finite([cell for cell in cells.head(50) if isinstance(cell, str)])
    elif isinstance(result, list):
        for item in result:
            require_finite(item)
    elif isinstance(result, str):
        found = re.search(r".{0,60}(?<!')\b(nan|NaN)\b.{0,20}", result)
        assert not found, f"the text says {found[0]!r}"


def _require_all_finite(name, result, fit):
    """These have no column of estimates: every number is one."""
    if name in ("draws", "simulate", "criteria", "residuals"):
        values = np.asarray(result, float)
        assert np.isfinite(values[fit.design.observed] if name == "residuals" else values).all(), "not finite"


def _attempt(action, place, outcomes):
    """The result and None, or None and the message of a refusal. Anything else is recorded as a fault."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", RuntimeWarning)
            return action(), None
    except gv.GeovaryError as error:
        outcomes.refusals.append(str(error))
        return None, str(error)
    except Exception as error:
        ours = [f for f in traceback.extract_tb(error.__traceback__) if "geovary" in Path(f.filename).parts]
        where = f" at {'/'.join(Path(ours[-1].filename).parts[-2:])}:{ours[-1].lineno}" if ours else ""
        outcomes.faults.append((place, f"{type(error).__name__}{where}: {error!s:.300}"))
        return None, None


def _following_advice(state, run, advised, place, outcomes):
    """Runs it, and again as each refusal advises. Advice fails if it leads back to a refusal already seen."""
    seen = []
    for _ in range(_MOST_STEPS):
        result, message = _attempt(lambda state=state: run(state), place(state), outcomes)
        if message is None:
            return state, result
        if message in seen:
            outcomes.faults.append((place(state), f"Advice does not work: {message}"))
            break
        seen.append(message)
        if (state := advised(message, state)) is None:
            break
        outcomes.followed += 1
    return None, None


def try_model(seed, folder, outcomes, wanted=lambda name, fit: True):
    """Fits one random model, and makes each call on it that is `wanted`."""
    case, fit = _following_advice(
        random_case(seed), lambda case: case.fit(), advised_case, lambda case: f"{seed} fit: {case}", outcomes
    )
    if fit is None:
        return
    outcomes.fits += 1
    for name, function, options in calls(fit, case, np.random.default_rng(seed), folder):

        def run(options, name=name, function=function):
            result = function(**options)
            require_finite(result)
            _require_all_finite(name, result, fit)
            outcomes.results += 1

        def place(options, name=name):
            shown = {key: value for key, value in options.items() if not isinstance(value, pd.DataFrame)}
            return f"{seed} {name}({shown}): {case}"

        def advised(message, options):
            return advised_options(message, options, {*options, "part", "offset"})

        if wanted(name, fit):
            _following_advice(options, run, advised, place, outcomes)
