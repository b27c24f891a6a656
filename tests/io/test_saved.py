import io
import json
import pickle
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support import studies
from support.saved_models import FOLDER, FORMULA, KINDS, counties, fitted, panel, results, tows

import geovary as gv
from geovary.design.assembly import fixed_effects
from geovary.fields.spatial import mixing
from geovary.io.model_file.archive import read_document, with_members, write_archive
from geovary.io.model_file.saved import VERSION
from geovary.io.model_file.saved_priors import default_priors
from geovary.parameters import priors


@pytest.fixture
def saved(tmp_path):
    return fitted("areas_bayes").save(tmp_path / "model.geovary")


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_fit_does_what_the_original_did(tmp_path, kind):
    fit = fitted(kind)
    loaded = gv.load(fit.save(tmp_path / "m.geovary"))
    part = len(fit.design.family.parts) - 1
    for call in (
        lambda f: f.coef("x", part=part),
        lambda f: f.hyper(),
        lambda f: f.predict(),
        lambda f: f.draws(5, seed=1),
        lambda f: f.simulate(2, seed=1),
        lambda f: f.criteria().to_frame(),
        lambda f: f.check(),
    ):
        assert_frame_equal(call(loaded), call(fit), rtol=1e-6, atol=1e-9)
    assert loaded.summary() == fit.summary()
    assert_frame_equal(gv.load(loaded.save(tmp_path / "again.geovary")).fixed(), fit.fixed(), rtol=1e-6)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_saved_by_an_earlier_release_gives_its_results(version, kind):
    path = FOLDER / f"v{version}_{kind}.geovary"
    found = results(gv.load(path))
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-4, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("version", range(2, VERSION + 1))
def test_a_saved_joint_fit_gives_the_results_of_each_outcome(version):
    path = FOLDER / f"v{version}_joint.geovary"
    both = gv.load(path)
    for outcome, recorded in json.loads(path.with_suffix(".json").read_text()).items():
        for name, found in results(both[outcome]).items():
            np.testing.assert_allclose(found, recorded[name], rtol=1e-4, atol=1e-7, err_msg=name)


AWKWARD = {
    "dates": lambda t: t.assign(year=pd.to_datetime(t["year"].astype(str))),
    "pandas periods": lambda t: t.assign(year=pd.PeriodIndex(t["year"].astype(str), freq="Y")),
    "ordered periods": lambda t: t.assign(
        year=pd.Categorical(t["year"], [2005, 2001, 2003, 2002], ordered=True)
    ),
    "numeric categories": lambda t: t.assign(g=pd.Categorical(t["pop"] % 3, [2, 0, 1])),
    "mixed ids": lambda t: t.assign(id=[int(id) if i % 2 else id for i, id in enumerate(t["id"])]),
    "an index of two levels": lambda t: t.set_index(["id", "year"], drop=False),
    "missing values": lambda t: t.assign(
        x=t["x"].mask(t.index == 3), cases=t["cases"].astype("Int64").mask(t.index == 5)
    ),
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_any_table_that_can_be_fitted_can_be_saved(tmp_path, change):
    areas = gv.Areas(counties(), id="id")
    fit = gv.fit(
        f"{FORMULA} + g",
        change(panel()),
        space=areas,
        time="year",
        family="poisson",
        missing="drop",
        method="reml",
    )
    loaded = gv.load(fit.save(tmp_path / "m"))
    for call in (lambda f: f.coef("x"), lambda f: f.fixed(), lambda f: f.predict()):
        assert_frame_equal(call(loaded), call(fit), rtol=1e-6)
    assert loaded.design.notes == fit.design.notes


def test_row_labels_of_mixed_types_are_kept_as_text(tmp_path):
    table = panel().set_axis([i if i % 2 else f"{i}b" for i in range(104)])
    loaded = gv.load(gv.fit("cases ~ x", table, family="poisson").save(tmp_path / "m"))
    assert loaded.predict().index[:3].tolist() == ["0b", "1", "2b"]


def test_the_file_holds_data_only_and_no_column_that_the_model_does_not_use(tmp_path):
    fit = gv.fit("cases ~ x", panel().assign(patient="Maria Silva"), family="poisson")
    with zipfile.ZipFile(fit.save(tmp_path / "m")) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "npy", "arrow"}
        assert not any(b"Maria" in archive.read(name) for name in archive.namelist())


def test_a_truncated_file_gets_a_clear_error(saved):
    whole = saved.read_bytes()
    for length in (0, 1, 40, len(whole) // 2, len(whole) - 5):
        saved.write_bytes(whole[:length])
        with pytest.raises(gv.GeovaryError, match="truncated or damaged"):
            gv.load(saved)


def test_a_flipped_bit_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), fitted("areas_bayes").posterior.estimate
    refused = 0
    for at in np.random.default_rng(0).integers(len(whole), size=40):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            np.testing.assert_allclose(gv.load(saved).posterior.estimate, expected)
        except gv.GeovaryError:
            refused += 1
    assert refused > 20


def test_another_kind_of_file_is_not_taken_for_a_model(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps({"a": 1}))
    zipfile.ZipFile(tmp_path / "zip", "w").close()
    for name in ("pickle", "zip"):
        with pytest.raises(gv.GeovaryError, match="not a geovary model"):
            gv.load(tmp_path / name)


def test_an_array_of_python_objects_is_never_unpickled(saved):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object))
    rewrite(saved, "theta.npy", lambda _: buffer.getvalue())
    with pytest.raises(gv.GeovaryError, match="allow_pickle=False"):
        gv.load(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f'"version": {VERSION}', '"version": 99', "newer geovary.*version 99.*Upgrade"),
        ("vary(x)", "vary(x) + __import__('os').getcwd()", "__import__"),
        ("vary(x)", "space(1 + x)", "differs from the saved one in its terms"),
        ('"geographic": true', '"geographic": false', "damaged.*has been edited"),
        # What a later release might change without changing the size of anything:
        ('"standardize": true', '"standardize": false', "differs .* covariates"),
        ("log(pop)", "log(pop + 1)", "differs .* offsets"),
        ('"nbinom2"', '"nbinom1"', "differs .* likelihood"),
        ('"exponential"', '"beta"', "differs .* priors"),
    ],
)
def test_a_file_that_would_be_read_as_another_model_is_refused(saved, old, new, message):
    rewrite(saved, "model.json", lambda text: text.replace(old.encode(), new.encode()))
    with pytest.raises(gv.GeovaryError, match=message):
        gv.load(saved)


def test_other_estimates_are_refused(saved):
    buffer = io.BytesIO()
    np.save(
        buffer, np.roll(np.load(io.BytesIO(zipfile.ZipFile(saved).read("posterior/weights.npy"))), 7) * 1.1
    )
    rewrite(saved, "posterior/weights.npy", lambda _: buffer.getvalue())
    with pytest.raises(gv.GeovaryError, match="differs .* posterior"):
        gv.load(saved)


@pytest.mark.parametrize("level", [0, 1e6])
def test_a_fit_with_hardly_any_noise_opens(tmp_path, level):
    table = panel().drop_duplicates("id").assign(y=lambda t: level + t["x"])
    areas, noise = gv.Areas(counties(), id="id"), gv.families.gaussian(sd=3e-6)
    fit = gv.fit('y ~ space(1, model="bym2")', table, space=areas, family=noise)
    found = gv.load(fit.save(tmp_path / "m")).effect("space")
    assert_frame_equal(found, fit.effect("space"), rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_later_default_terms_and_priors_do_not_change_a_saved_model(tmp_path, monkeypatch, kind):
    fit = fitted(kind)
    path = fit.save(tmp_path / "m")

    with zipfile.ZipFile(path) as archive:
        document = with_members(archive, read_document(archive))
    # As if the formula had come to mean more.
    document["specification"]["formula"] += " + time(1, model='iid')"
    write_archive(path, document)
    monkeypatch.setitem(vars(priors.NARROW_SD), "limit", 7.0)
    monkeypatch.setitem(vars(priors.WIDE_SD), "limit", 7.0)
    monkeypatch.setitem(vars(mixing.DEFAULT), "limit", 0.2)
    monkeypatch.setattr(fixed_effects, "_SLOPE_VARIANCE", 1.0)
    loaded = gv.load(path)
    for name, expected in results(fit).items():
        np.testing.assert_allclose(results(loaded)[name], expected, rtol=1e-5, atol=1e-8, err_msg=name)
    assert loaded.model.formula == fit.design.resolved_formula


@pytest.mark.parametrize("family", gv.families.NAMES)
def test_every_default_prior_is_written_out(family):
    responses = {"beta": "plogis(lat - 40)", "binomial": "I(catch > 0)", "betabinomial": "cbind(n, 2)"}
    responses |= {
        "delta_beta": "I(plogis(lat - 40) * (n > 0))",
        "ordinal": "pmin(n, 2)",
        "multinomial": "pmin(n, 2)",
    }
    positive = family in ("gamma", "lognormal", "gengamma", "weibull", "cox") or family.startswith(
        "truncated"
    )
    formula = "space(1, anisotropy=True) + time(1, model='ar1') + (1 + x | year, correlated=True)"
    table = tows().assign(n=lambda t: t["catch"].round() + positive)
    left = responses.get(family, "n")
    mesh = gv.Mesh(table, coords=("lon", "lat"), cutoff=25)
    latent = gv.Model(f"{left} ~ {formula}", table, space=mesh, time="year", family=family).design.latent
    assert len(default_priors(latent)["hyperparameters"]) == len(latent.free)


def _places(value, place=()):
    """The path to every value of a JSON document, and to the first item of each list."""
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:1] if isinstance(value, list) else ())
    )
    for key, item in items:
        yield (*place, key)
        yield from _places(item, (*place, key))


@pytest.mark.parametrize("name", ["v1_areas_reml", "v1_mesh_ml", "new"])
def test_a_null_anywhere_in_the_file_is_refused_or_harmless(tmp_path, name):
    source = fitted("areas_reml").save(tmp_path / name) if name == "new" else FOLDER / f"{name}.geovary"
    path, expected = tmp_path / "m", gv.load(source).predict()
    whole, text = source.read_bytes(), zipfile.ZipFile(source).read("model.json")
    for *parents, last in _places(json.loads(text)):
        document = json.loads(text)
        reduce(getitem, parents, document)[last] = None
        path.write_bytes(whole)
        rewrite(path, "model.json", lambda _, document=document: json.dumps(document))
        try:
            loaded = gv.load(path)
        except gv.GeovaryError:
            continue
        assert_frame_equal(loaded.predict()[["estimate", "sd"]], expected[["estimate", "sd"]], obj=str(last))
        assert loaded.design.space.describe()


def test_other_columns_stay_out_of_the_file_unless_they_are_kept(tmp_path):
    table = studies.panel().assign(patient="Ana Silva", expected=lambda t: t["pop"] / 1000)
    table.loc[3, "x"] = np.nan
    formula = "cases ~ offset(log(expected)) + space(1 + x)"
    fit = gv.fit(formula, table, space=studies.lattice(), family="poisson", missing="drop", integrate=False)
    calls = {
        "region": lambda f: f.contrast("x", {"region": "north"}, {"region": "south"}),
        "pop": lambda f: f.risk(population="pop"),
    }
    bare = gv.load(fit.save(tmp_path / "bare.geovary"))
    fuller = gv.load(fit.save(tmp_path / "fuller.geovary", keep=list(calls)))
    for name, call in calls.items():
        with pytest.raises(gv.GeovaryError, match=rf"keep=\['{name}'\]"):
            call(bare)
        assert_frame_equal(call(fuller), call(fit))
    with zipfile.ZipFile(tmp_path / "fuller.geovary") as archive:
        assert not any(b"patient" in archive.read(member) for member in archive.namelist())
