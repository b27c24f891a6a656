"""Leroux's prior on a map: independent areas at rho = 0, and Besag's model as rho reaches 1."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array
from geovary.fields.spatial.autoregressive import Car
from geovary.fields.spatial.graph import Graph
from geovary.fields.spatial.pencil import Pencil, Recent
from geovary.fields.structure import Structure, diagonal, value_and_slope
from geovary.parameters.hyper import Hyper


class Leroux(Car):
    """Q = (1 - rho) I + rho (D - W)"""

    def __init__(self, graph: Graph, rho: Hyper) -> None:
        laplacian = sparse.csr_array(diagonal(graph.adjacency @ np.ones(graph.size)) - graph.adjacency)
        pencil = Pencil((diagonal(np.ones(graph.size)), laplacian))
        self.hypers, self._recent = (rho,), Recent(pencil)
        self._hold(pencil.matrices)

    def weights(self, theta: Array) -> tuple[Array, Array]:
        rho, slope = value_and_slope(self.hypers[0], theta[0])
        return np.array([1 - rho, rho]), np.array([[-slope, slope]])


def leroux(graph: Graph, rho: Hyper) -> Structure:
    if (Leroux, rho) not in graph.built:
        graph.built[Leroux, rho] = Leroux(graph, rho)
    return graph.built[Leroux, rho]
