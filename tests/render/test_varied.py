import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax import data
from rlf_jax.data.formats.rendered import VariedPictures
from rlf_jax.data.settings import Framing
from rlf_jax.render import backdrops, surfaces, varied, varied_cameras, varied_shapes

RENDERING = data.Rendering("varied", views=6, objects=30)


def test_a_view_is_the_same_alone_or_among_others_and_objects_differ():
    views = data.render_views(RENDERING, 16)
    alone = VariedPictures(RENDERING).load(np.array([40, 7]), Framing(16), 3)
    assert_array_equal(alone, views.images[[40, 7]])
    assert_allclose(views.poses @ views.poses.mT, np.tile(np.eye(3), (180, 1, 1)), atol=1e-5)
    assert len(np.unique(views.images[::6, 0, 0], axis=0)) > 15
    assert views.images.std(axis=(1, 2)).max(axis=-1).min() > 0


def test_parts_have_the_volumes_and_the_normals_of_their_shapes():
    def volume(grid):
        return abs(trimesh.triangles.mass_properties(surfaces.triangles(grid)[0]).volume)

    assert volume(surfaces.superquadric([1, 2, 3])) == pytest.approx(8 * np.pi, rel=0.04)
    assert volume(surfaces.superquadric([1, 2, 3], 0.01, 0.01)) == pytest.approx(48, rel=0.04)
    octagon = 2 * np.sqrt(2) * 0.5**2
    assert volume(surfaces.tube([[0, 0, 0], [3, 0, 4]], 0.5, 0.5)) == pytest.approx(5 * octagon)
    corners, normals = surfaces.triangles(surfaces.superquadric([1, 1, 1]))
    assert np.abs((corners * normals).sum(axis=-1)).min() > 0.96


def test_a_ball_appears_where_the_pose_and_the_frame_put_it(monkeypatch):
    place, framings = np.array([0.5, 0.5, 0.5]), []
    specks = [surfaces.superquadric(3 * [1e-4]) + end for end in ([1, 0, 0], [-1, 0, 0])]
    # Specks too small to see fix the centre and the scale.
    specks += [
        surfaces.superquadric(3 * [1e-4]) + sign * 0.6 * np.eye(3)[k]
        for k in (1, 2)
        for sign in (1, -1)
    ]
    parts = [(grid, 0) for grid in (surfaces.superquadric(3 * [0.1]) + place, *specks)]
    frames = varied_cameras.frames
    monkeypatch.setattr(varied_shapes, "draw", lambda rng: parts)
    monkeypatch.setattr(
        varied_cameras, "frames", lambda *a: framings.append(frames(*a)) or framings[-1]
    )
    monkeypatch.setattr(backdrops, "draw", lambda *a: np.zeros((3, 6, 64, 64)))
    monkeypatch.setattr(varied, "shade", lambda material, *a: np.ones_like(material[:3]))
    pictures = VariedPictures(RENDERING)
    masks = pictures.load(np.arange(6), Framing(64), 3)[..., 0].astype(float)
    found = np.einsum("vij,kij->vk", masks, np.indices((64, 64))) / masks.sum((1, 2))[:, None]

    (distance, centres, half_sides, _), seen = framings[0], pictures.poses(0) @ place
    x, y = (seen[:, :2] * distance / (distance - seen[:, 2:]) - centres).T / half_sides
    assert_allclose(found, np.column_stack([31.5 - 32 * y, 31.5 + 32 * x]), atol=0.4)


def test_meshes_are_refused(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.stl")
    with pytest.raises(ValueError, match="makes its own objects"):
        data.read_views(tmp_path / "box.stl", rendering=RENDERING)
