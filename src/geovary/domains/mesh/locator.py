"""Finding the triangle under each point."""

import numpy as np
from scipy import sparse

from geovary.arrays import Array, Sparse
from geovary.domains.geometry.points import on_sphere
from geovary.domains.geometry.sphere import normalised

# A point this far outside a triangle, in barycentric terms, is on its edge: files round coordinates.
_SLACK = 1e-6
_CHUNK = 50_000


class Locator:
    """On a plane, through a grid of buckets."""

    def __init__(self, vertices: Array, triangles: Array) -> None:
        corners = vertices[triangles]
        first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
        twice_area = 2 * signed_areas(vertices, triangles)
        inverse = np.array([second[:, 1], -second[:, 0], -first[:, 1], first[:, 0]]) / twice_area
        self._maps = np.vstack([corners[:, 0].T, inverse]).T.copy()

        # Grid lines at quantiles keep the buckets small where the mesh is fine.
        cuts = int(np.sqrt(2 * len(triangles)))
        ranks = np.linspace(0, len(vertices) - 1, cuts + 2).astype(int)[1:-1]
        self._lines = [np.unique(np.sort(axis)[ranks]) for axis in vertices.T]
        low, high = corners.min(axis=1), corners.max(axis=1)
        reach = 2 * _SLACK * (high - low)
        (left, bottom), (right, top) = self._cells(low - reach), self._cells(high + reach)
        height = top - bottom + 1
        owner, within = _expand((right - left + 1) * height)
        across, up = np.divmod(within, height[owner])
        bucket = self._bucket(left[owner] + across, bottom[owner] + up)
        self._members = owner[np.argsort(bucket, kind="stable")]
        self._counts = np.bincount(bucket, minlength=(len(self._lines[0]) + 1) * (len(self._lines[1]) + 1))
        self._starts = np.cumsum(self._counts) - self._counts

    def locate(self, points: Array) -> tuple[Array, Array]:
        """Each point's triangle, or -1, and its weights on the three corners."""
        found, weights = np.full(len(points), -1), np.zeros((len(points), 3))
        for start in range(0, len(points), _CHUNK):
            part = slice(start, start + _CHUNK)
            self._fill(points[part], found[part], weights[part])
        return found, weights

    def _fill(self, points: Array, found: Array, weights: Array) -> None:
        bucket = self._bucket(*self._cells(points))
        point, within = _expand(self._counts[bucket])
        triangle = self._members[self._starts[bucket][point] + within]
        x0, y0, a, b, c, d = self._maps.take(triangle, axis=0).T
        x, y = points[:, 0][point] - x0, points[:, 1][point] - y0
        u, v = a * x + b * y, c * x + d * y
        depth = np.minimum(np.minimum(u, v), 1 - u - v)
        # The second pass lets a triangle that holds the point replace one that it only grazes.
        inside = depth >= -1e-12
        for hit in (np.flatnonzero((depth >= -_SLACK) & ~inside), np.flatnonzero(inside)):
            shares = np.column_stack([1 - u[hit] - v[hit], u[hit], v[hit]]).clip(0)
            found[point[hit]] = triangle[hit]
            weights[point[hit]] = shares / shares.sum(axis=1, keepdims=True)

    def _cells(self, points: Array) -> list[Array]:
        return [np.searchsorted(lines, axis) for lines, axis in zip(self._lines, points.T, strict=True)]

    def _bucket(self, across: Array, up: Array) -> Array:
        return across * (len(self._lines[1]) + 1) + up


class SphereLocator:
    """On the sphere: the triangle that the line from the centre passes through, among ever more of the nearest."""

    def __init__(self, vertices: Array, triangles: Array) -> None:
        from scipy.spatial import KDTree

        corners = normalised(vertices)[triangles]
        middles = normalised(corners.sum(axis=1))
        self._maps, self._tree = np.linalg.inv(corners), KDTree(middles)
        self._reach = 1.001 * np.linalg.norm(corners - middles[:, None], axis=2).max()

    def locate(self, points: Array) -> tuple[Array, Array]:
        """Each point's triangle, or -1, and its weights on the three corners."""
        points, total = normalised(points), len(self._maps)
        found, weights = np.full(len(points), -1), np.zeros((len(points), 3))
        left, count = np.arange(len(points)), 1
        while len(left):
            again = []
            for some in np.array_split(left, 1 + len(left) * count // (4 * _CHUNK)):
                distances, tried = self._tree.query(points[some], np.arange(1, count + 1))
                shares = np.einsum("nx,nkxc->nkc", points[some], self._maps[tried])
                best = np.arange(len(some)), shares.min(axis=2).argmax(axis=1)
                hit = shares[best].min(axis=1) >= -_SLACK
                kept = shares[best][hit].clip(0)
                found[some[hit]], weights[some[hit]] = (
                    tried[best][hit],
                    kept / kept.sum(axis=1, keepdims=True),
                )
                again.append(some[~hit & (distances[:, -1] < self._reach) & (count < total)])
            left, count = np.concatenate(again), min(4 * count, total)
        return found, weights


def locator_of(vertices: Array, triangles: Array) -> Locator | SphereLocator:
    return (SphereLocator if on_sphere(vertices) else Locator)(vertices, triangles)


def interpolation(corners: Array, weights: Array, size: int) -> Sparse:
    """The matrix (points, size) with each point's weights in the columns `corners`."""
    entries = weights.ravel(), corners.ravel(), np.arange(0, weights.size + 1, weights.shape[1])
    matrix = sparse.csr_array(entries, shape=(len(corners), size))
    matrix.sort_indices()
    return matrix


def signed_areas(vertices: Array, triangles: Array) -> Array:
    """Positive for counter-clockwise triangles, as seen from above."""
    first, second = (vertices[triangles[:, corner]] - vertices[triangles[:, 0]] for corner in (1, 2))
    if on_sphere(vertices):
        normals = np.cross(first, second)
        return (
            np.linalg.norm(normals, axis=1) / 2 * np.sign((normals * vertices[triangles[:, 0]]).sum(axis=1))
        )
    return (first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def _expand(counts: Array) -> tuple[Array, Array]:
    """For counts (2, 1): the owners (0, 0, 1) and the ranks within each (0, 1, 0)."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
