"""A coarser map for one field, and the matrix that carries its values to the model's own places."""

from scipy import sparse

from geovary.arrays import Sparse
from geovary.fields.spatial.aggregation import regions
from geovary.fields.spatial.graph import Graph


def coarse_graph(graph: Graph, count: int) -> tuple[Graph, Sparse]:
    """Regions of neighbouring areas. Two regions are neighbours if any of their areas are."""
    members = regions(graph.adjacency, count)
    touching = sparse.triu(members.T @ graph.adjacency @ members, 1) != 0
    return Graph(touching + touching.T, members.sum(axis=0)), members
