"""The report for 3,085 counties: its size, its time against the fit's, and how near its contrasts are.

Run: python benchmarks/report.py    (needs ../shared, Playwright and Chromium)
"""

import shutil
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import geovary as gv

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "ncovr"
SWITCH = """() => {
    const start = performance.now();
    byId("view").value = 1;
    explorer.changeView();
    byId("evidence").getContext("2d").getImageData(0, 0, 1, 1);
    byId("estimate").getContext("2d").getImageData(0, 0, 1, 1);
    return performance.now() - start;
}"""


def timed(label, call):
    wall, cpu = time.perf_counter(), time.process_time()
    result = call()
    print(f"  {label}: {time.perf_counter() - wall:.2f} s ({time.process_time() - cpu:.2f} s of CPU)")
    return result


def contrast_errors(page, fit, name):
    """In sds of `fit.contrast`, for neighbours and for any two counties."""
    areas, rng = fit.design.space, np.random.default_rng(0)
    neighbours = rng.permutation(np.column_stack(areas.adjacency.nonzero()))[:10]
    errors = []
    for a, b in [*neighbours, *rng.choice(areas.size, (10, 2), replace=False)]:
        shown = page.evaluate(f"explorer.contrast({a}, {b})")
        exact = fit.contrast(name, {"FIPS": areas.ids[a]}, {"FIPS": areas.ids[b]}).iloc[0]
        errors.append(
            [abs(shown[key] - exact[key]) / exact["sd"] for key in ("estimate", "sd", "lower", "upper")]
        )
    return np.max(errors, axis=0)


def measure(family, covariates, page, folder):
    print(f"{family}, {len(covariates)} covariates")
    areas, panel = gv.Areas(DATA / "counties.geojson", "FIPS"), gv.read_table(DATA / "panel.csv")
    formula = f"HC3 ~ offset(log(PO)) + vary({' + '.join(covariates)})"
    fit = timed("fit", lambda: gv.fit(formula, panel, space=areas, time="Year", family=family))
    for name in ("check", "importance"):
        timed(name, getattr(fit, name))
        fit.cache.clear()
    path = timed("report", lambda: fit.report(folder / "report.html"))
    timed("report, with checks, verdicts and importance at hand", lambda: fit.report(path))
    page.goto(path.as_uri())
    print(f"  {path.stat().st_size / 1e6:.1f} MB; changing covariate takes {page.evaluate(SWITCH):.0f} ms")
    errors = contrast_errors(page, fit, covariates[1])
    print("  worst contrast, in sds: estimate {:.4f}, sd {:.4f}, lower {:.4f}, upper {:.4f}".format(*errors))


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for family, count in product(("nbinom2", "poisson"), (3, 5)):
            measure(family, ["RD", "UE", "PS", "DV", "MA"][:count], page, Path(folder))
