import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import data
from rlf_jax.config import build, fields
from rlf_jax.data.batches import Batch
from rlf_jax.data.pairs import SourcesSampler
from rlf_jax.data.splits import draw_split
from rlf_jax.groups import SO2
from rlf_jax.model import PixelScales
from rlf_jax.multiview import fusion
from rlf_jax.training import objectives
from tests.support import tiny


def sampler(views_each, sources, near):
    angles = np.tile(np.linspace(0, 2 * np.pi, views_each, endpoint=False), 3)
    images = np.zeros((len(angles), 8, 8, 1), np.uint8)
    views = data.from_arrays(images, angles, np.arange(3).repeat(views_each))
    return views, SourcesSampler(draw_split(views, ood=0, val=0, test=0), SO2(1), sources, near)


def test_a_power_of_one_interpolates_and_a_power_of_zero_averages(strict_ranks):
    found = fusion.weights(np.array([1.0, 0.0]), np.array([1.0, np.inf, 3.0]))
    assert_allclose(found, [[0.75, 0.5], [0, 0], [0.25, 0.5]], atol=0.005)


@pytest.mark.parametrize(
    ("degrees", "offered", "expected"),
    [
        ([-50, 10, 20, 170], [1, 1, 1, 1], [1, 0]),
        ([-50, 10, 20, 30], [0, 1, 1, 1], [1, 2]),
        ([-50, 10, 20, 30], [0, 0, 1, 0], [2, 2]),
        ([10, 10, 20, 30], [1, 1, 1, 1], [0, 2]),
        ([355, 15, 180, 340], [1, 1, 1, 1], [0, 1]),
    ],
)
def test_the_neighbours_stand_on_either_side_where_they_can(degrees, offered, expected):
    g = np.radians(degrees)
    angles = fusion.angles(SO2(1), g, np.array(offered, bool))
    assert fusion.neighbours(SO2(1), g, angles)[0].tolist() == expected


def test_each_view_is_offered_one_to_eight_others_of_its_object():
    views, drawing = sampler(24, sources=8, near=0.0)
    rows = drawing.draw(np.random.default_rng(0), 400)
    assert np.ptp(views.objects[rows.indices], axis=1).max() == 0
    assert {len(set(row)) for row in rows.indices.tolist()} == {9}
    shares = np.bincount(rows.offered.sum(axis=-1).ravel()) / 3600
    assert_allclose(shares, [0, *np.diff(np.log(np.arange(1, 10))) / np.log(9)], atol=0.035)
    assert 0.01 < rows.offered.diagonal(axis1=1, axis2=2).mean() < 0.05


def test_near_rows_are_neighbours_and_a_repeated_view_is_no_source_for_itself():
    rows = sampler(24, sources=4, near=1.0)[1].draw(np.random.default_rng(0), 50)
    assert SO2(1).angle(rows.g).max() == pytest.approx(np.radians(60), abs=1e-4)
    rows = sampler(2, sources=4, near=0.0)[1].draw(np.random.default_rng(0), 200)
    is_copy = rows.indices[:, :, None] == rows.indices[:, None]
    assert rows.offered.any(axis=-1).all()
    assert (rows.offered & is_copy).any(axis=-1).mean() < 0.05


@pytest.mark.parametrize("name", ["so2", "so3"])
def test_training_fuses_as_the_model_does(name):
    settings = fields.resolved(tiny(latent__group=name, fusion__sources=3))
    model = build.model(settings, PixelScales(np.zeros((16, 16, 3)), 1.0))
    group, rng = model.group, np.random.default_rng(0)
    model = model.replace(fusion_powers=rng.uniform(0, 2, 8))
    poses, z = group.sample(jax.random.key(0), (4,)), rng.normal(size=(4, group.dim, 8))
    offered = np.array([[0, 1, 0, 0], [1, 0, 1, 1], [1, 0, 0, 1], [0, 0, 0, 1]], bool)
    g = group.relative(poses[:3], poses[3:])
    batch = Batch(None, g[None], np.zeros((1, 2)), latents=z[None], offered=offered[None])
    fused, true = jax.jit(objectives.latent_pairs)(model, batch)
    for found, target, view in zip(fused[0], true[0], [3, 2, 1, 0], strict=True):
        assert_allclose(target, z[view], atol=1e-6)
        g = group.relative(poses[offered[view]], poses[view][None])
        assert_allclose(found, jax.jit(model.fuse)(z[offered[view]], g), atol=2e-3)
