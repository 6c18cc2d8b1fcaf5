"""Each rival's geometry and loss, against SciPy and NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage, special, stats
from scipy.spatial.transform import Rotation

from rlf_jax import config, groups
from rlf_jax.config import tables
from rlf_jax.model import PixelScales
from rlf_jax.rivals import GIAE, LGA, SpatialVAE, enr
from rlf_jax.rivals.method import Task

pytestmark = pytest.mark.usefixtures("strict_ranks")

KEY = jax.random.key(0)
PICTURES = np.random.default_rng(0).random((3, 8, 8, 1), np.float32)
VAE = SpatialVAE(latents=2, encoder_widths=(8,), decoder_widths=(8,), points=0)
SMALL_GIAE = GIAE(latents=4, features=1, degrees=2, channels=2, width=8, depth=1)


def task(group, shape):
    return Task(group, PixelScales(np.zeros(shape, np.float32), np.float32(1)))


def ready(method):
    """With random weights throughout, since some layers start at zero."""
    method, rng = method.clone(task=task(groups.SO2(4), (8, 8, 1))), np.random.default_rng(1)
    shapes = jax.eval_shape(method.init, KEY, PICTURES, jnp.zeros(3))
    return method, jax.tree.map(lambda x: np.float32(0.3 * rng.normal(size=x.shape)), shapes)


def quarter_turned(pictures):
    return np.rot90(pictures, axes=(1, 2))


@pytest.mark.parametrize("method", [VAE, SMALL_GIAE], ids=["SpatialVAE", "GIAE"])
def test_a_method_without_poses_ignores_them_and_turns_counter_clockwise(method):
    method, weights = ready(method)
    call, still, quarter = jax.jit(method.apply), np.zeros(3), np.full(3, np.pi / 2)
    drawn = call(weights, PICTURES, still)
    assert drawn.std(axis=(1, 2)).min() > 1e-3
    found = call(weights, PICTURES, quarter)
    np.testing.assert_allclose(found, quarter_turned(drawn), atol=1e-4 * np.abs(drawn).max())
    loss = call(weights, PICTURES, still, PICTURES, KEY)
    assert loss == call(weights, PICTURES, quarter, 1 - PICTURES, KEY)


def test_giae_has_an_invariant_code_and_an_equivariant_angle():
    method, weights = ready(SMALL_GIAE)
    encode = jax.jit(lambda pictures: method.apply(weights, pictures, method="encode"))
    (code, angle), (other_code, other_angle) = encode(PICTURES), encode(quarter_turned(PICTURES))
    np.testing.assert_allclose(other_code, code, atol=1e-3)
    np.testing.assert_allclose(np.exp(1j * (other_angle - angle)), 1j, atol=1e-4)
    assert np.ptp(code, axis=0).min() > 1e-2


@pytest.mark.parametrize(("points", "tolerance"), [(0, 1e-5), (16, 0.02)])
def test_spatial_vae_minimises_the_evidence_lower_bound(points, tolerance):
    method, weights = ready(VAE.clone(points=points))
    # The posterior is then its last bias, and every pixel's logit is 0.7.
    weights = jax.tree.map(np.zeros_like, weights)
    weights["params"]["encoder"]["layers_2"]["bias"][:] = [1.0, 0.5, -2.0, 4.0, 8.0, 0.0]
    weights["params"]["decoder"]["layers_0"]["bias"][:] = 0.7
    posteriors = zip([1.0, 0.5, -2.0], np.exp([-1, 0, -2]), [np.pi, 1, 1], strict=True)
    x, p = np.linspace(-12, 12, 100_001), special.expit(0.7)
    divergence = sum(
        np.trapezoid(special.rel_entr(stats.norm.pdf(x, m, s), stats.norm.pdf(x, 0, prior)), x)
        for m, s, prior in posteriors
    )
    expected = divergence / 64 - np.mean(PICTURES * np.log(p) + (1 - PICTURES) * np.log(1 - p))
    found = jax.jit(method.apply)(weights, PICTURES, np.zeros(3), PICTURES, KEY)
    assert found == pytest.approx(expected, abs=tolerance)


def test_lga_moves_only_its_vectors():
    method, weights = ready(LGA(channels=2, features=2, width=8, depth=0))
    call, turns = jax.jit(method.apply), np.float32([1, 2, 3])
    assert not np.allclose(call(weights, PICTURES, turns), call(weights, PICTURES, 0 * turns))
    for part in weights["params"]["PatchEncoder_0"]["to_latent"].values():
        part[..., 2:] = 0
    np.testing.assert_array_equal(*(call(weights, PICTURES, g) for g in (turns, 0 * turns)))


def test_enr_turns_its_volume_as_scipy_does():
    volume = np.random.default_rng(0).random((6, 6, 6, 2), np.float32)
    g = Rotation.random(rng=0).as_matrix()
    # A step in depth, height or width is one along -z, -y or x.
    axes = np.array([[0, 0, 1], [0, -1, 0], [-1, 0, 0]])
    back, centre = axes.T @ g.T @ axes, np.full(3, 2.5)
    expected = [
        ndimage.affine_transform(x, back, centre - back @ centre, order=1, mode="grid-constant")
        for x in np.moveaxis(volume, -1, 0)
    ]
    found = jax.jit(enr.turned_volume)(volume, np.float32(g))
    np.testing.assert_allclose(found, np.stack(expected, axis=-1), atol=1e-5)


@pytest.mark.parametrize("name", ["table2:", "table2:paper", "table3:", "table3:paper"])
def test_every_preset_has_rivals_that_fit_its_pictures(name):
    table = tables.resolved(config.named(name))
    ours = table.runs[tables.OURS]
    group, side = config.build.group(ours), ours.data.image_size
    pictures, g = np.zeros((1, side, side, 1), np.float32), group.identity()[None]
    for method in table.rivals.values():
        start = method.clone(task=task(group, pictures.shape[1:])).init_with_output
        assert jax.eval_shape(start, KEY, pictures, g)[0].shape == pictures.shape
