import numpy as np
import pytest
from scipy.sparse.linalg import spsolve
from scipy.special import k1
from support.fields import dense_precision, square_mesh

from geovary.fields.spatial.elements import Elements
from geovary.fields.spatial.matern import anisotropy_hypers, matern, range_hyper


def centre_covariances(field, theta, vertices, centre=(0.5, 0.5)):
    """Each vertex's offset from the one nearest the centre, and its covariance with it."""
    source = np.linalg.norm(vertices - centre, axis=1).argmin()
    precision = sum(w * m for w, m in zip(field.weights(theta)[0], field.matrices, strict=True))
    return vertices - vertices[source], spsolve(precision, np.eye(1, len(vertices), source)[0])


def correlation(ranges_apart):
    h = np.sqrt(8) * np.maximum(ranges_apart, 1e-9)
    return h * k1(h)


def test_the_covariance_converges_to_the_matern_one_as_the_mesh_is_refined():
    errors = []
    for side in (16, 31, 61, 121):
        vertices, triangles = square_mesh(side)
        field = matern(Elements(vertices, triangles), range_hyper("a", 1.0))
        offsets, found = centre_covariances(field, np.log([0.2]), vertices)
        errors.append(np.abs(found - correlation(np.linalg.norm(offsets, axis=1) / 0.2)).max())
    # The worst error depends on the triangles at the source, so only its overall rate is regular.
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < min(errors[0] / 16, 0.01)


def test_the_reported_axes_are_those_of_the_covariance():
    vertices, triangles = square_mesh(81)
    field = matern(Elements(vertices, triangles), range_hyper("a", 1.0), anisotropy_hypers("a"))
    theta = np.array([h.scale.internal(v) for h, v in zip(field.hypers, (0.17, 0.3, -0.6), strict=True)])
    longest, shortest, angle = (values[0] for values in field.derived(theta[None]).values())
    offsets, found = centre_covariances(field, theta, vertices)
    turned = offsets @ [1, 1j] * np.exp(-1j * np.radians(angle))
    assert longest / shortest == pytest.approx(np.exp(np.hypot(0.3, 0.6)))
    np.testing.assert_allclose(
        found, correlation(np.hypot(turned.real / longest, turned.imag / shortest)), atol=0.04
    )


def test_angles_either_side_of_north_stay_together():
    field = matern(Elements(*square_mesh(3)), range_hyper("a", 1.0), anisotropy_hypers("a"))
    angles = field.derived(np.array([[0, -0.7, 0.06], [0, -0.7, -0.03]]))["a", "angle"]
    assert np.ptp(angles) < 5 and abs(angles.mean()) == pytest.approx(90, abs=1)


def test_a_barrier_cuts_the_correlation_across_it_and_not_along_it():
    vertices, triangles = square_mesh(41, jitter=0.01)
    wall = np.abs(vertices[triangles, 0].mean(axis=1) - 0.575) < 0.05
    found = {}
    for name, barrier in (("open", None), ("walled", wall)):
        field = matern(Elements(vertices, triangles, barrier), range_hyper("a", 1.0))
        offsets, values = centre_covariances(field, np.log([0.3]), vertices, (0.45, 0.5))
        across, along = (values[np.linalg.norm(offsets - to, axis=1).argmin()] for to in ([0.2, 0], [0, 0.2]))
        found[name] = np.array([across, along]) / values.max()
    assert found["open"] == pytest.approx(correlation(0.2 / 0.3), abs=0.03)
    assert found["walled"][0] < 0.02 and found["walled"][1] > found["open"][1]


def test_inside_a_barrier_the_range_is_the_fraction_and_the_variance_is_unchanged():
    vertices, triangles = square_mesh(4)
    land = matern(Elements(vertices, triangles, np.ones(len(triangles), bool), 0.2), range_hyper("a", 1.0))
    water = matern(Elements(vertices, triangles), range_hyper("a", 1.0))
    np.testing.assert_allclose(
        dense_precision(land, np.log([2.0])), dense_precision(water, np.log([0.4])), atol=1e-12
    )


def test_units_origin_and_the_order_of_corners_change_nothing():
    vertices, triangles = square_mesh(5)
    km = matern(Elements(vertices, triangles), range_hyper("a", 1.0))
    metres = matern(Elements(1000 * vertices + 5e6, triangles[:, ::-1]), range_hyper("a", 1000.0))
    at_km, at_metres = np.log([0.4]), np.log([400.0])
    np.testing.assert_allclose(dense_precision(km, at_km), dense_precision(metres, at_metres), atol=1e-9)
    assert km.log_determinant(at_km) == pytest.approx(metres.log_determinant(at_metres))
    assert km.hypers[0].prior(at_km[0]) == pytest.approx(metres.hypers[0].prior(at_metres[0]))
