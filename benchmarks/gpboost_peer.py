"""The large Poisson workload against GPBoost, which is installed apart from the project.

    python benchmarks/gpboost_peer.py [NEIGHBOURS ...] [--rows N]

GPBoost fits three Matern fields, of smoothness 1.5, by a Vecchia approximation: its inducing-point ones refuse
varying slopes. The error is that of each side's linear predictor against the true one, at the first 5,000 points.
"""

import argparse
import time

import gpboost
import numpy as np
from workloads import large_points, mesh, table

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("neighbours", nargs="*", type=int, default=[10])
parser.add_argument("--rows", type=int, help="fit only the first rows")
options = parser.parse_args()
data = table("sim_large_points/points.csv.gz")[: options.rows]
columns = np.c_[np.ones(len(data)), data.z1, data.z2]
fields = (
    mesh("sim_large_points/mesh", ("x", "y")).project(data)
    @ table("sim_large_points/true_fields.csv").to_numpy()
)
truth, shown = ((fields + [0.5, 0.3, -0.2]) * columns).sum(axis=1), slice(5000)


def report(name, seconds, predictor):
    print(
        f"{name:32} {seconds:8.2f} s   error {np.sqrt(np.mean((predictor - truth[shown]) ** 2)):.4f}",
        flush=True,
    )


run = large_points(options.rows)
run()
start = time.perf_counter()
fit = run()[0]
report("geovary", time.perf_counter() - start, fit.predict(data[shown], scale="link", interval=None).estimate)

places = data[["x", "y"]].to_numpy()
for neighbours in options.neighbours:
    start = time.perf_counter()
    peer = gpboost.GPModel(
        gp_coords=places,
        gp_rand_coef_data=columns[:, 1:],
        cov_function="matern",
        cov_fct_shape=1.5,
        gp_approx="vecchia",
        num_neighbors=neighbours,
        likelihood="poisson",
    )
    peer.fit(y=data["count"].to_numpy(float), X=columns)
    seconds = time.perf_counter() - start
    predicted = peer.predict(
        gp_coords_pred=places[shown],
        gp_rand_coef_data_pred=columns[shown, 1:],
        X_pred=columns[shown],
        predict_response=False,
    )
    report(f"GPBoost, {neighbours} neighbours", seconds, predicted["mu"])
