"""Proper conditional (CAR) and simultaneous (SAR) autoregressions on a map."""

from functools import partial

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.fields.spatial.graph import Graph
from geovary.fields.spatial.pencil import Factored, Recent
from geovary.fields.structure import Structure, diagonal, forcing, value_and_slope
from geovary.parameters.hyper import Hyper
from geovary.parameters.priors import Prior, beta_density, make_hyper
from geovary.parameters.scales import Logit


def dependence_hyper(term: str, model: str, prior: Prior | None = None, fixed: float | None = None) -> Hyper:
    """rho, by default uniform: on (-1, 1) for "sar", and otherwise on (0, 1)."""
    scale = Logit(-1.0 if model == "sar" else 0.0, 1.0)
    return make_hyper(term, "rho", scale, 0.5, partial(beta_density, 1.0, 1.0), prior, fixed)


class Car(Structure):
    """Q = D - rho W"""

    def __init__(self, graph: Graph, rho: Hyper) -> None:
        self.hypers = (rho,)
        self._recent = Recent(graph.pencil)
        self._hold(graph.pencil.matrices)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        return np.array([1.0, -rho]), np.array([[0.0, -slope]])

    def factored(self, theta: Array) -> Factored:
        return self._recent.at(self.weights(theta)[0])

    def log_determinant(self, theta: Array) -> float:
        return self.factored(theta).log_determinant

    def log_determinant_gradient(self, theta: Array) -> Array:
        return self.weights(theta)[1] @ self.factored(theta).traces()

    def flow(self, theta: Array, x: Array) -> Array:
        return self.factored(theta).factor.solve(forcing(self, theta, x)[0])[None]


class Sar(Structure):
    """Q = B'B, with B = I - rho D^-1 W = D^-1 (D - rho W)"""

    def __init__(self, graph: Graph, rho: Hyper) -> None:
        self.hypers = (rho,)
        self._car, self._degree = Car(graph, rho), graph.degree
        self._log_degrees = float(np.log(graph.degree).sum())
        lag = diagonal(1 / graph.degree) @ graph.adjacency
        self._hold((diagonal(np.ones(graph.size)), lag + lag.T, sparse.csr_array(lag.T @ lag)))

    def weights(self, theta: Array) -> tuple[Array, Array]:
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        return np.array([1.0, -rho, rho * rho]), np.array([[0.0, -slope, 2 * rho * slope]])

    def log_determinant(self, theta: Array) -> float:
        return 2 * (self._car.log_determinant(theta) - self._log_degrees)

    def log_determinant_gradient(self, theta: Array) -> Array:
        return 2 * self._car.log_determinant_gradient(theta)

    def flow(self, theta: Array, x: Array) -> Array:
        solve = self._car.factored(theta).factor.solve
        return solve((self._degree**2 * solve(forcing(self, theta, x)[0]).T).T)[None]


def car(graph: Graph, rho: Hyper) -> Structure:
    if (Car, rho) not in graph.built:
        graph.built[Car, rho] = Car(graph, rho)
    return graph.built[Car, rho]


def sar(graph: Graph, rho: Hyper) -> Structure:
    if (Sar, rho) not in graph.built:
        graph.built[Sar, rho] = Sar(graph, rho)
    return graph.built[Sar, rho]
