import functools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cosine

from rlf_jax.groups import Dihedral
from rlf_jax.symmetry import matching, mirror_matching, reflectional_matching, ring_offsets, windows
from tests.symmetry.actions import act, grid_symmetries, move

D8 = Dihedral(8)
pytestmark = pytest.mark.usefixtures("strict_ranks")


def random_maps(group, side=7, channels=2):
    return np.random.default_rng(0).normal(size=(side, side, group.dim, channels)).astype("f4")


@pytest.mark.parametrize("radius", [0, 2])
@pytest.mark.parametrize("match", [reflectional_matching, mirror_matching])
def test_scores_follow_every_symmetry_of_the_grid(match, radius):
    maps, offsets = random_maps(D8, side=6 + radius // 2), ring_offsets(D8, radius)
    score = jax.jit(functools.partial(match, D8, offsets=offsets))
    scale, shift = (len(offsets), -1) if match is reflectional_matching else (1, 2)
    for g in grid_symmetries(D8):
        flip, turn = divmod(g, 8)
        expected = move(D8, g, score(maps))[:, :, -np.arange(8) if flip else np.arange(8)]
        expected = np.roll(expected, shift * turn, axis=2)
        assert_allclose(score(act(D8, g, maps)) / scale, expected / scale, atol=1e-5)


@pytest.mark.parametrize(("match", "shift"), [(reflectional_matching, -1), (mirror_matching, 2)])
def test_the_direction_of_the_shift_at_n_8(match, shift):
    fibre = random_maps(D8, side=1)
    before, after = match(D8, fibre), match(D8, D8.act(1, fibre))
    assert_allclose(after, np.roll(before, shift, axis=2), atol=1e-6)
    assert np.abs(after - np.roll(before, -shift, axis=2)).max() > 0.1


def test_the_expanded_form_against_its_formula():
    group, offsets = Dihedral(4), np.array([[1, 0], [2, 1], [-1, 2]])
    maps, plane = random_maps(group, channels=1), group.plane_matrices()

    def fibre(g, offset):
        x, y = np.rint(offset).astype(int)
        return np.asarray(group.matrix(g) @ maps[3 - y, 3 + x])[:, 0]

    found = reflectional_matching(group, maps, offsets)[3, 3, :, 0]
    for n in range(4):
        back, flipped = plane[n].T, group.compose(4, n)
        pairs = [(fibre(n, back @ q), fibre(flipped, back @ plane[4] @ q)) for q in offsets]
        assert_allclose(found[n], sum(1 - cosine(*pair) for pair in pairs), atol=1e-5)


@pytest.mark.parametrize("mirror", [0, 2, 4, 6])
def test_a_perfect_mirror_scores_one_on_its_own_axis_alone(mirror):
    maps = random_maps(D8, side=9)
    scores = mirror_matching(D8, maps + act(D8, 8 + mirror, maps), ring_offsets(D8, 3))[4, 4]
    assert_allclose(scores[mirror], 1, atol=1e-5)
    assert np.delete(scores, mirror, axis=0).max() < 0.6


def test_the_gradient_is_right_and_is_finite_at_zero():
    maps, step = random_maps(D8, side=3), random_maps(D8, side=3)[::-1]
    total = jax.jit(jax.value_and_grad(lambda x: mirror_matching(D8, x, ring_offsets(D8, 1)).sum()))
    slope = (total(maps + 0.01 * step)[0] - total(maps - 0.01 * step)[0]) / 0.02
    assert_allclose(np.vdot(total(maps)[1], step), slope, rtol=0.02)
    assert np.isfinite(total(0 * maps)[1]).all()


@pytest.mark.parametrize("n", [5, 8])
def test_the_fourier_form_gives_the_same_scores(n):
    group = Dihedral(n)
    fibre = random_maps(group, side=1)
    fields, orders = matching.as_harmonics(np.asarray(matching.unit_fibres(fibre)))
    found = [np.sum(fields**2 * np.exp(-2j * orders * np.pi * j / n)).real for j in range(n)]
    assert_allclose(found, mirror_matching(group, fibre).sum(axis=-1)[0, 0], atol=1e-5)


@pytest.mark.parametrize("mirror", [0, 4])
def test_the_detectors_rectangles_are_sums_of_the_matching(mirror):
    maps, angle = random_maps(D8, side=17), np.pi * mirror / 8
    fields, orders = matching.as_harmonics(np.asarray(matching.unit_fibres(maps)))
    along = np.exp(1j * angle)
    region = windows.Window(8 + 8j + 0.5 * along.conj(), angle, 4, 7)
    plane, _ = windows.steered(windows.Level(fields, orders, np.ones(2)), region)
    sums = windows.running_sums(
        plane, plane * np.resize([1, -1], plane.shape[-1]), np.array([14]), np.array([5]), 4
    )
    offsets = along * (np.arange(-3, 5)[:, None] + 1j * np.arange(1, 6)).ravel()
    scores = mirror_matching(D8, maps, offsets.view(float).reshape(-1, 2))
    assert_allclose(sums[-1, 0, 0], len(offsets) * scores[8, 8, mirror].sum(), atol=1e-4)
