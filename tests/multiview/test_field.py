import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax.data import poses
from rlf_jax.groups import SO2, SO3
from rlf_jax.multiview import field, harmonics

CELLS = 16


def blobs(centres):
    squares = np.square(harmonics.voxels(CELLS)[..., None, :] - centres).sum(axis=-1)
    return np.float32(np.exp(-squares / 0.07).sum(axis=-1))


@pytest.mark.parametrize(("group", "slots"), [(SO2(10), 48), (SO3(10), 6)])
def test_acting_on_the_latent_shows_the_volume_from_the_other_camera(group, slots):
    centres = np.random.default_rng(0).uniform(-0.35, 0.35, (3, 3))
    here = poses.from_camera_degrees(20, 25)
    there = poses.from_camera_degrees(95, 25 if isinstance(group, SO2) else 60)
    g = np.radians(95 - 20) if isinstance(group, SO2) else there @ here.T
    ends = {"latent_shape": (group.dim, slots + 1), "features": 1}
    coder = field.FieldEncoder(**ends, group=group, elevation=25.0, cells=CELLS)

    @jax.jit
    def turned(volume):
        return coder.to_volumes(group.act(g, coder.to_harmonics(volume[None, None])))[0, 0]

    before, after = blobs(centres @ here.T), blobs(centres @ there.T)
    assert np.abs(after - before).max() > 0.5
    assert_allclose(turned(before), after, atol=0.03)


def test_the_basis_is_nearly_orthonormal():
    functions = harmonics.basis(SO3(6), 0.0, CELLS, 4).functions
    # The ball reaches a little past the faces of the grid.
    assert_allclose(functions.T @ functions, np.eye(functions.shape[1]), atol=0.12)
