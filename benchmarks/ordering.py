"""geovary's ordering over METIS's: the factor's size, its operations, and the CPU time of the ordering.

pip install pymetis && python benchmarks/ordering.py [CASE ...]
"""

import sys
import time
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pymetis
from scipy import sparse
from simulate import area_panel, point_survey

import geovary as gv
from geovary.inference.laplace.system import System
from geovary.sparse import ordering

ADDITIVE = "space(1 + x1 + x2) + time(1 + x1 + x2)"


def panel(areas, periods, terms):
    table, polygons = area_panel(areas, periods)
    space = gv.Areas(polygons, id="id")
    return gv.Model(f"cases ~ offset(log(pop)) + {terms}", table, space=space, time="year", family="nbinom2")


def survey(vertices, periods, terms):
    table, _ = point_survey(10 * vertices, periods, 1)
    mesh = gv.Mesh(table, coords=("X", "Y"), vertices=vertices)
    time = "year" if periods > 1 else None
    return gv.Model(f"catch ~ depth + {terms}", table, space=mesh, time=time, family="tweedie")


CASES = {
    "78 areas by 3, type IV": partial(panel, 78, 3, f"{ADDITIVE} + spacetime(1)"),
    "3,000 areas by 4, type IV": partial(panel, 3_000, 4, f"{ADDITIVE} + spacetime(1)"),
    "44 areas by 300, type IV": partial(panel, 44, 300, f"{ADDITIVE} + spacetime(1)"),
    "10,000 areas by 10, type IV": partial(panel, 10_000, 10, f"{ADDITIVE} + spacetime(1)"),
    "8,000 areas by 25, type IV": partial(panel, 8_000, 25, "x1 + x2 + spacetime(1)"),
    "100,000 areas by 10": partial(panel, 100_000, 10, ADDITIVE),
    "300 vertices": partial(survey, 300, 1, "space(1)"),
    "10,000 vertices, two fields": partial(survey, 10_000, 1, "space(1 + heat)"),
    "50,000 vertices": partial(survey, 50_000, 1, "space(1)"),
    "1,000 vertices by 10, iid": partial(survey, 1_000, 10, "space(1) + spacetime(1, time_model='iid')"),
    "2,000 vertices by 20, AR(1)": partial(survey, 2_000, 20, "space(1) + spacetime(1, time_model='ar1')"),
}


def metis(starts, indices, last, uses):
    rest = np.flatnonzero(~last)
    graph = sparse.csr_array((np.ones(len(indices)), indices, starts), (len(last),) * 2)[rest][:, rest]
    order = rest[pymetis.nested_dissection(pymetis.CSRAdjacency(graph.indptr, graph.indices))[0]]
    order = np.append(order, np.flatnonzero(last))
    return order, np.zeros_like(order)  # it does not tell its blocks, so the constraints come last


def measure(model, dissect):
    seconds = []

    def timed(*graph):
        start = time.process_time()
        found = dissect(*graph)
        seconds.append(time.process_time() - start)
        return found

    with mock.patch.object(ordering, "nested_dissection", timed):
        analysis = System(model).analysis
    return np.array([analysis.factor_bytes, analysis.operations, sum(seconds)])


def compare(name):
    model = CASES[name]().design.latent
    ours, theirs = measure(model, ordering.nested_dissection), measure(model, metis)
    ratios = dict(zip(["size", "operations", "time"], (ours / theirs).round(2), strict=True))
    return {"unknowns": model.size, **ratios, "seconds": round(ours[2], 3)}


if __name__ == "__main__":
    print(
        pd.DataFrame.from_dict(
            {name: compare(name) for name in sys.argv[1:] or CASES}, orient="index"
        ).to_string()
    )
