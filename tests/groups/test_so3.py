import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from rlf_jax import data
from rlf_jax.groups import SO3, rotations

pytestmark = pytest.mark.usefixtures("strict_ranks")

# The cross-product matrices of x, y and z.
GENERATORS = np.array([np.cross(np.eye(3), axis) for axis in np.eye(3)])


def real_harmonics(max_degree, points):
    """SciPy's harmonics in the documented basis, as `[dim, points]`."""
    polar, azimuth = np.arccos(points[2].clip(-1, 1)), np.arctan2(points[1], points[0])
    rows = []
    for degree in range(max_degree + 1):
        for m in (1, -1, 0) if degree == 1 else range(-degree, degree + 1):
            y = (-1) ** abs(m) * scipy.special.sph_harm_y(degree, abs(m), polar, azimuth)
            rows.append(y.real if m == 0 else np.sqrt(2) * (y.real if m > 0 else y.imag))
    return np.stack(rows)


def points_on_sphere(count):
    points = np.random.default_rng(0).normal(size=(3, count))
    return points / np.linalg.norm(points, axis=0)


def reference_matrix(max_degree, rotation):
    points = points_on_sphere(400)
    before, after = (real_harmonics(max_degree, x) for x in (points, rotation @ points))
    return after @ np.linalg.pinv(before)


def assert_turns_harmonics(max_degree, turns):
    points = points_on_sphere(8)
    found = jax.jit(SO3(max_degree).matrix)(turns.astype(np.float32))
    moved = real_harmonics(max_degree, np.concatenate(turns @ points, axis=1))
    expected = moved.reshape(-1, len(turns), 8).swapaxes(0, 1)
    assert_allclose(np.asarray(found) @ real_harmonics(max_degree, points), expected, atol=1e-5)


def test_agrees_with_scipy_to_degree_16():
    special = Rotation.from_rotvec([[0, 0, 0], [np.pi, 0, 0], [0, np.pi, 0], [0, 0, 2]])
    assert_turns_harmonics(
        16, np.concatenate([Rotation.random(8, 0).as_matrix(), special.as_matrix()])
    )


def test_act_turns_harmonics_on_both_sides_of_the_unrolled_degrees():
    turn, points = Rotation.random(rng=0).as_matrix(), points_on_sphere(8)
    found = jax.jit(SO3(10).act)(np.stack([turn, np.eye(3)]), real_harmonics(10, points))
    assert_allclose(found, [real_harmonics(10, x) for x in (turn @ points, points)], atol=1e-5)


def test_all_relative_rotations_of_eth80(real_data):
    views = data.read_views(real_data / "eth-80")
    poses = views.poses[views.objects == 0].astype(float)
    turns = (poses[:, None] @ poses[None].swapaxes(2, 3)).reshape(-1, 3, 3)
    assert len(turns) == 1681
    assert_turns_harmonics(4, Rotation.from_matrix(turns).as_matrix())


def appendix_b(j, alpha, beta, gamma):
    f, d = math.factorial, np.zeros((2 * j + 1, 2 * j + 1), complex)
    for m in range(-j, j + 1):
        for n in range(-j, j + 1):
            total = sum(
                (-1) ** (m - n + s)
                * np.cos(beta / 2) ** (2 * j + n - m - 2 * s)
                * np.sin(beta / 2) ** (m - n + 2 * s)
                / (f(j + n - s) * f(s) * f(m - n + s) * f(j - m - s))
                for s in range(max(0, n - m), min(j + n, j - m) + 1)
            )
            scale = math.sqrt(f(j + m) * f(j - m) * f(j + n) * f(j - n))
            d[m + j, n + j] = np.exp(-1j * (m * alpha + n * gamma)) * scale * total
    return d


def test_agrees_with_the_closed_form_of_appendix_b():
    group, angles, points = SO3(8), (0.4, 1.1, -2.3), points_on_sphere(60)
    matrix = np.asarray(jax.jit(group.matrix)(rotations.from_euler_zyz(*angles)))
    polar, azimuth = np.arccos(points[2]), np.arctan2(points[1], points[0])
    for degree in range(9):
        orders, rows = np.arange(-degree, degree + 1)[:, None], group.rows(degree)
        # The conjugated complex harmonics are what D turns, so Q is the map from those.
        conjugated = scipy.special.sph_harm_y(degree, orders, polar, azimuth).conj()
        q = real_harmonics(degree, points)[rows] @ np.linalg.pinv(conjugated)
        assert_allclose(matrix[rows, rows], q @ appendix_b(degree, *angles) @ q.conj().T, atol=5e-6)


def test_the_basis_is_pinned():
    """Saved weights depend on it. These follow from (xy, yz, 3z² - 1, xz, x² - y²)."""
    cycle, s = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]), np.sqrt(3) / 2
    degree_two = [
        [0, 0, 0, 1, 0],
        [1, 0, 0, 0, 0],
        [0, 0, -0.5, 0, -s],
        [0, 1, 0, 0, 0],
        [0, 0, s, 0, -0.5],
    ]
    assert_allclose(SO3(2).matrix(cycle), scipy.linalg.block_diag(1, cycle, degree_two), atol=1e-6)


def test_degree_one_is_the_matrix_itself():
    turn = Rotation.from_euler("z", 120, degrees=True).as_matrix()
    assert_allclose(SO3(1).matrix(turn)[1:, 1:], turn, atol=1e-7)


@pytest.mark.parametrize("through_act", [False, True])
def test_gradient_at_the_identity_half_turns_and_poles(through_act):
    group = SO3(3)

    @jax.jit
    @jax.jacrev
    def derivative(tilt, start):
        g = start + jnp.tensordot(tilt, GENERATORS, 1) @ start
        return group.act(g, jnp.eye(group.dim)) if through_act else group.matrix(g)

    for vector in ([0, 0, 0], [np.pi, 0, 0], [0, np.pi, 0], [0, 0, np.pi], [0, 0, 0.8]):
        start = Rotation.from_rotvec(vector).as_matrix()
        found = derivative(jnp.zeros(3), start)
        for axis, step in enumerate(Rotation.from_rotvec(1e-4 * np.eye(3)).as_matrix()):
            change = reference_matrix(3, step @ start) - reference_matrix(3, step.T @ start)
            assert_allclose(found[..., axis], change / 2e-4, atol=1e-4)


def test_a_tiny_tilt_survives():
    tilt = Rotation.from_rotvec([0, 2e-4, 0]).as_matrix()
    assert_allclose(jax.jit(SO3(4).matrix)(np.float32(tilt)), reference_matrix(4, tilt), atol=1e-6)
    assert_allclose(SO3(4).angle(tilt), 2e-4, rtol=1e-3)


def test_every_product_asks_for_full_precision():
    """A CPU always gives it, so the program is what shows that an accelerator would."""
    group = SO3(3)

    def algebra(g, z):
        return group.matrix(group.compose(g, g)), group.align(z, group.act(g, z))

    with jax.default_matmul_precision("bfloat16"):
        program = jax.jit(algebra).lower(jnp.eye(3), jnp.ones((16, 2))).as_text()
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
