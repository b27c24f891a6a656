"""Small fields of every kind: FIELDS maps a name to a function that builds one afresh."""

import numpy as np
from scipy import sparse
from scipy.linalg import null_space
from scipy.spatial import Delaunay

from geovary.fields.composite.combine import copies, kronecker, scaled
from geovary.fields.composite.correlated import correlated, correlation_hypers
from geovary.fields.iid import iid
from geovary.fields.spatial.aggregation import Coarse, regions
from geovary.fields.spatial.autoregressive import car, dependence_hyper, sar
from geovary.fields.spatial.besag import besag
from geovary.fields.spatial.bym import bym, bym2
from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.graph import Graph
from geovary.fields.spatial.leroux import leroux
from geovary.fields.spatial.matern import anisotropy_hypers, matern, range_hyper
from geovary.fields.spatial.mixing import mixing_hyper
from geovary.fields.splines import difference_penalty, tensor_penalty
from geovary.fields.temporal.ar1 import ar1, rho_hyper
from geovary.fields.temporal.drift import Drift, trend_hyper
from geovary.fields.temporal.walks import random_walk, seasonal
from geovary.parameters.priors import sd_hyper, uniform


def lattice(rows, columns):
    """The adjacency matrix of a grid with rook neighbours."""
    down, across = (sparse.eye_array(n, k=1) for n in (rows, columns))
    half = sparse.kron(down, sparse.eye_array(columns)) + sparse.kron(sparse.eye_array(rows), across)
    return sparse.csr_array(half + half.T)


def broken_map():
    """Pieces of 3, 6 and 2 areas and an island, with uneven weights and in shuffled order."""
    rng = np.random.default_rng(1)
    links = sparse.block_diag([lattice(1, 3), lattice(2, 3), lattice(1, 1), lattice(1, 2)]).toarray()
    weights, order = rng.uniform(0.3, 1, links.shape), rng.permutation(len(links))
    return sparse.csr_array((links * (weights + weights.T))[np.ix_(order, order)])


def square_mesh(side, width=1.0, jitter=0.2):
    """Vertices and triangles of a square with `side` vertices along each edge."""
    grid = np.stack(np.meshgrid(np.arange(side), np.arange(side)), axis=-1).reshape(-1, 2).astype(float)
    inside = ((grid > 0) & (grid < side - 1)).all(axis=1)
    grid[inside] += np.random.default_rng(2).uniform(-jitter, jitter, (inside.sum(), 2))
    return grid * width / (side - 1), Delaunay(grid).simplices


def dense_precision(field, theta):
    weights, _ = field.weights(theta)
    return sum(w * matrix.toarray() for w, matrix in zip(weights, field.matrices, strict=True))


def _graph():
    return Graph(lattice(3, 3))


def _pieces():
    return Graph(broken_map())


def _matern(anisotropic=False, barrier=False, **prior):
    vertices, triangles = square_mesh(4)
    elements = Elements(vertices, triangles, np.arange(len(triangles)) % 4 == 0 if barrier else None, 0.3)
    return matern(elements, range_hyper("f", 3.0, **prior), anisotropy_hypers("f") if anisotropic else None)


def _bym2(graph, **options):
    return bym2(graph, mixing_hyper("f", graph, **options), **options)


def _correlated(structure, count):
    names = "abcd"[:count]
    return correlated(structure, [sd_hyper(name) for name in names], correlation_hypers("f", names))


def _centre(size):
    return np.linspace(0.5, 2, size)


_UNIT = {
    "iid": lambda: iid(6),
    "besag": lambda: besag(_graph()),
    "besag_unscaled": lambda: besag(_pieces(), scale=False),
    "besag_pieces": lambda: besag(_pieces()),
    "besag_from_largest": lambda: besag(_pieces(), piece_levels="largest"),
    "besag_on_regions": lambda: besag(Graph(_pieces().adjacency, 1.0 + np.arange(_pieces().size) % 3)),
    "besag_one_level": lambda: besag(_pieces(), piece_levels=False),
    "bym2": lambda: _bym2(_graph()),
    "bym2_pieces": lambda: _bym2(_pieces()),
    "car": lambda: car(_pieces(), dependence_hyper("f", "car")),
    "leroux": lambda: leroux(_pieces(), dependence_hyper("f", "leroux")),
    "sar": lambda: sar(_pieces(), dependence_hyper("f", "sar")),
    "rw1": lambda: random_walk(6),
    "rw1_flat": lambda: random_walk(6, start="flat", scale=False),
    "rw1_proper": lambda: random_walk(6, start="proper"),
    "rw2": lambda: random_walk(7, order=2),
    "rw2_flat": lambda: random_walk(7, order=2, start="flat"),
    "rw2_proper": lambda: random_walk(7, order=2, start="proper"),
    "drift": lambda: Drift(6, 6, trend_hyper("f")),
    "drift_on_knots": lambda: Drift(9, 4, trend_hyper("f"), 1, 2),
    "drift_line": lambda: Drift(3, 2, None),
    "drift_by_iid": lambda: kronecker(Drift(6, 4, trend_hyper("f"), 1, 1), iid(3)),
    "drift_by_regions": lambda: kronecker(
        Drift(3, 3, trend_hyper("f")), Coarse(besag(Graph(lattice(1, 3))), regions(lattice(3, 3), 3))
    ),
    "ar1": lambda: ar1(6, rho_hyper("f")),
    "ar1_on_knots": lambda: ar1(9, rho_hyper("f"), 1, 1, knots=4),
    "seasonal": lambda: seasonal(10, 4),
    "spline": lambda: difference_penalty(8, centre=_centre(8)),
    "spline_third_order": lambda: difference_penalty(8, order=3, scale=False),
    "spline_cyclic": lambda: difference_penalty(8, cyclic=True, centre=_centre(8)),
    "spline_surface": lambda: difference_penalty((4, 3), order=1, centre=_centre(12)),
    "matern": _matern,
    "matern_anisotropic": lambda: _matern(anisotropic=True),
    "matern_barrier": lambda: _matern(barrier=True),
    "matern_bounded_kappa": lambda: _matern(kappa_prior=uniform(1, 9)),
    "knorr_held_1": lambda: kronecker(iid(3), iid(4)),
    "knorr_held_2": lambda: kronecker(random_walk(4), iid(3)),
    "knorr_held_3": lambda: kronecker(iid(3), besag(Graph(lattice(2, 2)))),
    "knorr_held_4": lambda: kronecker(random_walk(3), besag(_pieces())),
    "rw2_by_besag": lambda: kronecker(random_walk(4, order=2), besag(Graph(lattice(2, 2)))),
    "seasonal_by_iid": lambda: kronecker(seasonal(5, 3), iid(2)),
    "ar1_by_bym2": lambda: kronecker(ar1(3, rho_hyper("f")), _bym2(Graph(lattice(2, 2)))),
    "ar1_by_matern": lambda: kronecker(ar1(3, rho_hyper("f")), _matern()),
    "rw1_by_matern": lambda: kronecker(random_walk(2, start="proper"), _matern()),
}


def _scaled(build):
    return lambda: scaled(build(), sd_hyper("f"))


FIELDS = {name: _scaled(build) for name, build in _UNIT.items()} | {
    "iid_bounded_sd": lambda: scaled(iid(5), sd_hyper("f", uniform(0, 2))),
    "bym": lambda: bym(_pieces(), sd_hyper("structured"), sd_hyper("unstructured")),
    "spline_tensor": lambda: tensor_penalty(
        (4, 5), (sd_hyper("x"), sd_hyper("y")), cyclic=(False, True), centre=_centre(20)
    ),
    "rw1_copies": lambda: copies(scaled(random_walk(4), sd_hyper("f")), 3),
    "rw2_copies": lambda: scaled(copies(random_walk(4, order=2), 2), sd_hyper("f")),
    "correlated_groups": lambda: _correlated(iid(4), 3),
    "correlated_besag": lambda: _correlated(besag(_graph()), 2),
    "correlated_matern": lambda: _correlated(_matern(), 2),
}


def covariance(field, theta=(), flat=0.0):
    """Of the field's values, by dense algebra, with the variance `flat` in each flat direction."""
    inside = null_space(field.constraints.toarray())
    values, vectors = np.linalg.eigh(inside.T @ dense_precision(field, np.array(theta)) @ inside)
    variances = np.where(values > 1e-13 * values.max(initial=0), 1 / np.maximum(values, 1e-300), flat)
    directions = field.basis @ inside @ vectors
    return directions * variances @ directions.T


def laplacian(adjacency):
    adjacency = adjacency.toarray()
    return np.diag(adjacency.sum(axis=1)) - adjacency


def scaled_inverse(matrix):
    """The pseudo-inverse, scaled so that its diagonal has a geometric mean of 1."""
    inverse = np.linalg.pinv(matrix, 1e-12, hermitian=True)
    return inverse / np.exp(np.log(np.diag(inverse)).mean())


def difference_matrix(size, order):
    differences = np.diff(np.eye(size), order, axis=0)
    return differences.T @ differences
