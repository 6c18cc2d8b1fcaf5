"""Poses that do not fit their pictures are warned of, and right ones never."""

import dataclasses
import functools
import json
import shutil

import numpy as np
import pytest
import trimesh
from scipy import ndimage

from benchmarks.pose_check import cause, spoilt
from rlf_jax import data, groups
from rlf_jax.config import fields
from rlf_jax.data.capture import pose_check
from rlf_jax.data.poses import from_camera_degrees
from rlf_jax.data.settings import Framing
from rlf_jax.pipeline import preflight
from rlf_jax.render import raycast, shapes
from rlf_jax.runs.workdir import Workdir
from tests.support import noise, rlf, save, tiny

SO2_CAUSES = {
    "right": "none",
    "reversed": "reversed",
    "half reversed": "opposite ways",
    "shuffled": "shuffled",
    "constant": "constant",
}
SO3_CAUSES = SO2_CAUSES | {"inverted": "inverted"}
CIRCLE = np.radians(np.arange(0, 360, 15))


@functools.cache
def rendered(layout, objects=2):
    views = data.render_views(data.Rendering(layout, 24 if layout == "orbit" else 40, objects), 24)
    return dataclasses.replace(views, images=np.array(views.images))


def of_one_object(images, poses=CIRCLE):
    return data.from_arrays(np.uint8(images), poses, [0] * len(poses))


@pytest.mark.parametrize("layout", ["orbit", "hemisphere", "uniform"])
def test_each_fault_in_renders_is_named(layout):
    expected = SO2_CAUSES if layout == "orbit" else SO3_CAUSES
    assert {fault: cause(spoilt(rendered(layout), fault)) for fault in expected} == expected


def a_few_objects(source, folder):
    """benchmarks/pose_check.py takes the whole datasets."""
    if source.name == "lego":
        return source
    if source.name == "coil-20":
        for file in source.glob("*/obj1__*.png"):
            shutil.copy(file, folder)
        return folder
    header, *rows = (source / "views.csv").read_text().splitlines()
    chosen = [f"{source}/{row}" for row in rows if row.startswith(("car1/", "cow1/", "cup1/"))]
    (folder / "views.csv").write_text("\n".join([header, *chosen]))
    return folder


@pytest.mark.parametrize("name", ["coil-20", "eth-80", "lego"])
def test_each_fault_in_real_data_is_named(name, real_data, tmp_path):
    views = data.read_views(a_few_objects(real_data / name, tmp_path))
    faults = ["reversed", "shuffled"] + ["inverted"] * (name != "coil-20")
    assert [cause(spoilt(views, fault)) for fault in ("right", *faults)] == ["none", *faults]


def test_the_one_object_that_turns_the_other_way_is_named():
    views = rendered("orbit", 4)
    poses = np.where(views.objects == 2, -views.poses, views.poses)
    (warning,) = pose_check.check_poses(dataclasses.replace(views, poses=poses))
    assert "those of object2 do not" in warning


def test_opencv_axes_are_named():
    views = rendered("hemisphere")
    flipped = dataclasses.replace(views, poses=np.diag([1, -1, -1]) @ views.poses)
    assert "OpenCV" in pose_check.check_poses(flipped)[0]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_picture_may_turn_either_way_in_its_plane(sign):
    picture = rendered("orbit").images[0]
    angles = sign * np.degrees(CIRCLE)
    turned = [ndimage.rotate(picture, a, reshape=False, order=1, cval=255) for a in angles]
    assert cause(of_one_object(turned)) == "none"


def test_a_room_that_moves_against_the_object_is_no_fault():
    wall = ndimage.gaussian_filter(noise(0, (24, 48)).astype(float), 1.5, mode="wrap")
    walls = [np.roll(128 + 3 * (wall - 128), 2 * step, axis=1)[:, :24, None] for step in range(24)]
    alone = rendered("orbit").images[:24]
    together = np.where(alone.min(axis=-1, keepdims=True) > 250, np.clip(walls, 0, 255), alone)
    assert cause(of_one_object(together)) == "none"


def test_a_lamp_that_circles_a_still_object_is_no_fault():
    cameras = from_camera_degrees(0 * CIRCLE, 30.0)
    lamps = from_camera_degrees(np.degrees(CIRCLE), 40.0)[:, 2]
    solid = shapes.procedural_solid(np.random.default_rng(3))
    lit = raycast.render(solid, raycast.Shots(cameras, lamps, cameras[:, 1]), Framing(24))
    assert cause(of_one_object(lit)) == "none"


@pytest.mark.parametrize("layout", ["orbit", "hemisphere"])
def test_symmetric_objects_are_no_fault(layout, tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.off")
    trimesh.creation.cone(1, 2, sections=6).export(tmp_path / "spire.off")
    for file in tmp_path.iterdir():
        assert cause(data.read_views(file, 24, rendering=data.Rendering(layout))) == "none"


@pytest.mark.parametrize("shape", [(24, 8, 8, 3), (24, 1, 1, 1), (2, 8, 8, 1), (1, 8, 8, 3)])
@pytest.mark.parametrize("spatial", [False, True])
def test_pictures_that_say_nothing_get_no_warning(shape, spatial):
    poses = (rendered("uniform").poses if spatial else CIRCLE)[: shape[0]]
    assert cause(of_one_object(np.zeros(shape), poses)) == "none"
    if shape[1] > 1:
        assert cause(of_one_object(noise(0, shape), poses)) == "none"


def test_only_the_built_in_rotations_are_judged():
    class Hue(groups.SO2):
        pass

    views, circle = rendered("orbit"), groups.SO2(1)
    assert pose_check.can_judge(views, circle)
    assert not pose_check.can_judge(views, Hue(1))
    assert not pose_check.can_judge(views, groups.Product(circle, circle))
    assert not pose_check.can_judge(dataclasses.replace(views, in_plane=True), circle)


def test_a_failing_check_stops_nothing():
    (note,) = pose_check.warn(dataclasses.replace(rendered("orbit"), images=None))
    assert "could not be checked" in note


def test_a_run_starts_with_the_warning_and_keeps_it(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(preflight, "_rehearse", lambda *_: None)
    views = spoilt(rendered("orbit"), "reversed")
    with preflight.opened(fields.resolved(tiny()), Workdir(tmp_path), views):
        assert "probably reversed" in caplog.text
    assert "probably reversed" in json.loads((tmp_path / "dataset.json").read_text())["notes"][0]


@pytest.mark.parametrize(
    ("stored", "named"),
    [(lambda m: m, ""), (np.linalg.inv, "world-to-camera"), (lambda m: m[[0] * 40], "constant")],
)
def test_the_matrices_of_a_transforms_file(stored, named, tmp_path):
    views, matrices = rendered("hemisphere"), np.tile(np.eye(4), (40, 1, 1))
    matrices[:, :3, :3], matrices[:, :3, 3] = views.poses[:40].mT, 2.732 * views.poses[:40, 2]
    frames = [
        {"file_path": save(tmp_path / f"{i}.png", views.images[i]).name, "transform_matrix": matrix}
        for i, matrix in enumerate(stored(matrices).tolist())
    ]
    (tmp_path / "transforms.json").write_text(
        json.dumps({"camera_angle_x": 0.75, "frames": frames})
    )
    warnings = pose_check.check_poses(data.read_views(tmp_path, 24))
    assert [named in warning for warning in warnings] == [True] * bool(named)


def test_inspect_warns_of_a_reversed_turntable(tmp_path):
    for index, image in enumerate(rendered("orbit").images[23::-1]):
        save(tmp_path / "mug" / f"{index}.png", image)
    result = rlf("inspect", f"--data={tmp_path / 'mug'}", f"--out={tmp_path / 'sheet.png'}")
    assert "flip data.turntable.clockwise" in result.stderr
    assert "poses       doubtful" in result.stdout
