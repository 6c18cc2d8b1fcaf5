import dataclasses
import sys

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax import data
from rlf_jax.camera_angles import from_camera_degrees
from rlf_jax.data.settings import LAYOUTS
from rlf_jax.groups import SO3
from rlf_jax.render import intersection, layouts, mesh_files, raycast, shapes

CUBE = """OFF8 6 0
# a comment

0 0 0\n2 0 0\n2 1 0\n0 1 0\n0 0 3\n2 0 3\n2 1 3\n0 1 3
4 0 1 2 3\n4 4 5 6 7\n4 0 1 5 4\n4 2 3 7 6\n4 0 3 7 4\n4 1 2 6 5
"""


def ball(tmp_path, radius=1.0, centre=(0, 0, 0)):
    trimesh.creation.icosphere(3).export(tmp_path / "ball.stl")
    mesh = mesh_files.read_mesh(tmp_path / "ball.stl", "z")
    return dataclasses.replace(mesh, triangles=radius * mesh.triangles + centre)


def picture(mesh, cameras, size=64):
    fixed = np.tile([0.0, 0.6, 0.8], (len(cameras), 1))
    return raycast.render(mesh, raycast.Shots(cameras, fixed, fixed), size).astype(int)


def centroid(image):
    """Of the object, with x right and y up, as a share of half the frame."""
    row, column = np.argwhere(image.min(axis=-1) < 250).mean(axis=0)
    return np.array([2 * column + 1 - len(image), len(image) - 2 * row - 1]) / len(image)


def test_a_point_appears_where_its_pose_projects_it(tmp_path):
    point, cameras = np.array([0.5, -0.3, 0.4]), layouts.plan("uniform", 5)[1]
    for camera, image in zip(cameras, picture(ball(tmp_path, 0.1, point), cameras), strict=True):
        x, y, z = camera @ point
        expected = np.array([x, y]) / (raycast.CAMERA_DISTANCE - z) / raycast.HALF_FRAME
        assert_allclose(centroid(image), expected, atol=0.02)


def test_a_roll_turns_the_picture_the_way_g_says():
    cameras = from_camera_degrees(40.0, 25.0, np.array([0.0, -90.0]))
    upright, rolled = picture(shapes.procedural_mesh(np.random.default_rng(0)), cameras)
    quarter_turn_counter_clockwise = [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
    assert_allclose(
        SO3(1).relative(cameras[:1], cameras[1:])[0], quarter_turn_counter_clockwise, atol=1e-9
    )
    assert np.abs(rolled - np.rot90(upright)).mean() < 0.1
    assert np.abs(rolled - np.rot90(upright, -1)).mean() > 10


def test_rendering_is_seeded(tmp_path):
    def render(seed, folder):
        rendering = data.Rendering(views=3, objects=2, seed=seed)
        return data.render_views(rendering, cache=data.Cache(tmp_path / folder))

    first, again, other = render(0, "a"), render(0, "b"), render(1, "a")
    assert_array_equal(first.images, again.images)
    assert first.fingerprint == again.fingerprint != other.fingerprint
    assert not np.array_equal(first.images, other.images)


def test_procedural_objects_have_no_half_turn_symmetry():
    images = data.render_views(data.Rendering(views=2, objects=30)).images.astype(int)
    assert np.abs(images[::2] - images[1::2]).mean(axis=(1, 2, 3)).min() > 1


def test_the_sun_crosses_170_degrees_and_casts_shadows(tmp_path):
    shots, angles = layouts.plan("day_to_night", 18)
    assert_allclose(np.degrees(angles), np.arange(0, 180, 10), atol=1e-9)
    assert_allclose(shots.lights @ shots.lights[0], np.cos(angles), atol=1e-9)
    scene = shapes.on_ground(ball(tmp_path, 0.6))
    shaded, plain = (
        raycast.render(scene, dataclasses.replace(shots, shadows=on), 48).astype(int)
        for on in (True, False)
    )
    shadows = 255 - (plain - shaded)
    assert centroid(shadows[3])[0] < -0.15 < 0.15 < centroid(shadows[14])[0]


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "varied"])
def test_without_embree_the_pictures_are_the_same(layout, monkeypatch):
    pytest.importorskip("embreex", reason="embreex has no build for Linux on Arm")
    shots, _ = layouts.plan(layout, 6)
    meshes = [shapes.procedural_mesh(np.random.default_rng(seed)) for seed in range(3)]
    meshes = [shapes.on_ground(mesh) if shots.shadows else mesh for mesh in meshes]

    def pictures_without(library):
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, library, None)
            return np.array([raycast.render(mesh, shots, 32) for mesh in meshes], int)

    by_embree, by_libigl = pictures_without("igl"), pictures_without("embreex")
    assert by_embree.std() > 20
    # A ray that grazes an edge may fall on either side of it.
    assert (np.abs(by_embree - by_libigl) > 1).mean() < 1e-3


@pytest.mark.parametrize("absent", [[], ["embreex"]])
def test_a_mesh_out_of_sight_leaves_the_background(absent, tmp_path, monkeypatch):
    for library in absent:
        monkeypatch.setitem(sys.modules, library, None)
    shots, _ = layouts.plan("day_to_night", 2)
    assert_array_equal(raycast.render(ball(tmp_path, 0.1, (0, 9, 0)), shots, 8), 255)


@pytest.mark.parametrize("absent", [[], ["embreex"]])
@pytest.mark.parametrize("side", [1.0, 1e-3, 1e-5])
def test_a_ray_finds_the_nearest_triangle_however_small(side, absent, monkeypatch):
    for library in absent:
        monkeypatch.setitem(sys.modules, library, None)
    flat = side * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    behind, far, near = (np.add(flat, [0, 0, z]) for z in (3, -1, 0.5))
    intersect = intersection.intersector(np.array([behind, far, 0 * flat, near]))
    origins = np.float32([[0.2 * side, 0.3 * side, 2], [side, side, 2]])
    hits = intersect(origins, np.float32([[0, 0, -1]] * 2))
    assert hits.face.tolist() == [3, -1]
    assert_allclose([hits.distance[0], hits.u[0], hits.v[0]], [1.5, 0.2, 0.3], rtol=1e-4)


def test_layouts_cover_their_spaces():
    _, hemisphere = layouts.plan("hemisphere", 91)
    assert_allclose(hemisphere[:, 2].mean(axis=0), [0, 0, 0.5], atol=0.02)
    _, uniform = layouts.plan("uniform", 4000)
    assert_allclose(uniform.mean(axis=0), 0, atol=0.04)


def test_an_off_file_with_a_glued_header_comments_and_quads(tmp_path):
    (tmp_path / "a.off").write_text(CUBE)
    mesh = mesh_files.read_mesh(tmp_path / "a.off", "auto")
    assert len(mesh.triangles) == 12
    assert_allclose(mesh.triangles.max(axis=(0, 1)), np.array([2, 1, 3]) / np.sqrt(14))


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl", ".glb", ".gltf"])
def test_every_mesh_format_gives_the_same_pictures_at_any_scale_and_winding(suffix, tmp_path):
    mesh = trimesh.creation.cone(1, 3, sections=5)
    mesh.export(tmp_path / "plain.off")
    mesh.invert()
    mesh.apply_scale(5000).apply_translation([300, 0, 0])
    if suffix in (".glb", ".gltf"):
        mesh.vertices = mesh.vertices[:, [0, 2, 1]] * [1, 1, -1]
    mesh.export(tmp_path / f"other{suffix}")
    plain, other = (data.read_views(tmp_path / n).images for n in ("plain.off", f"other{suffix}"))
    assert plain.min() < 200
    assert np.abs(plain.astype(int) - other).mean() < 0.1


def test_colours_are_kept_and_test_folders_are_ood(tmp_path):
    for split in ("train", "test"):
        (tmp_path / "night_stand" / split).mkdir(parents=True)
        mesh = trimesh.creation.box()
        mesh.visual.face_colors = [200, 20, 20, 255]
        mesh.export(tmp_path / "night_stand" / split / "a.ply")
    views = data.read_views(tmp_path, rendering=data.Rendering(views=2))
    red, green, _ = views.images[0, 16, 16].tolist()
    assert red > 2 * green
    assert views.declared_splits.tolist() == [3, 3, -1, -1]


def test_a_damaged_mesh_is_named(tmp_path):
    (tmp_path / "a.off").write_text(CUBE[:40])
    with pytest.raises(ValueError, match=r"mesh .*a\.off"):
        data.read_views(tmp_path)
