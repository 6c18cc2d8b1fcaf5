"""Poses that do not fit their pictures are refused, and right ones never."""

import dataclasses
import functools
import shutil

import numpy as np
import pytest
import trimesh
from scipy import ndimage

import rlf_jax
from rlf_jax import data, groups
from rlf_jax.data.capture import pose_check
from rlf_jax.data.poses import from_camera_degrees
from rlf_jax.render import raycast, shapes
from tests.data import samples
from tests.data.capture.spoilt_poses import cause, spoilt
from tests.support import noise, refusal, rlf, tiny

SO2_CAUSES = {"right": "none", "half reversed": "mixed"}
SO2_CAUSES |= {fault: fault for fault in ("reversed", "shuffled", "constant")}
SO3_CAUSES = SO2_CAUSES | {"inverted": "inverted", "reversed": "mirrored"}
CIRCLE = np.radians(np.arange(0, 360, 15))


@functools.cache
def rendered(layout, objects=2):
    size = 32 if objects > 1 else 24
    views = data.render_views(
        data.Rendering(layout, 24 if layout == "orbit" else 40, objects), size
    )
    return dataclasses.replace(views, images=np.array(views.images))


def of_one_object(images, poses=CIRCLE):
    return data.from_arrays(np.uint8(images), poses, [0] * len(poses))


@pytest.mark.parametrize("layout", ["orbit", "hemisphere", "uniform"])
def test_each_fault_in_renders_is_named(layout):
    expected = SO2_CAUSES if layout == "orbit" else SO3_CAUSES
    assert {fault: cause(spoilt(rendered(layout), fault)) for fault in expected} == expected


def a_few_objects(source, folder):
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
    causes = SO2_CAUSES if name == "coil-20" else SO3_CAUSES
    for fault in ("right", *faults):
        assert cause(spoilt(views, fault)) == causes[fault]


def test_the_one_object_that_turns_the_other_way_is_named():
    pictures = [samples.globe(way * angle) for way in (1, -1, 1) for angle in np.degrees(CIRCLE)]
    views = data.from_arrays(pictures, np.tile(CIRCLE, 3), np.repeat(list("abc"), 24))
    assert pose_check.check_poses(views) == (pose_check.Fault.MIXED, ("b",))


def test_opencv_axes_are_named():
    views = rendered("hemisphere")
    flipped = dataclasses.replace(views, poses=np.diag([1, -1, -1]) @ views.poses)
    assert "OpenCV" in str(pose_check.check_poses(flipped))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_picture_may_turn_either_way_in_its_plane(sign):
    picture = rendered("orbit").images[0]
    angles = sign * np.degrees(CIRCLE)
    turned = [ndimage.rotate(picture, a, reshape=False, order=1, cval=255) for a in angles]
    assert cause(of_one_object(turned)) == "none"


def test_a_room_that_moves_against_the_object_is_no_fault():
    wall = ndimage.gaussian_filter(noise(0, (24, 48)).astype(float), 1.5, mode="wrap")
    walls = [np.roll(128 + 3 * (wall - 128), 2 * step, axis=1)[:, :24, None] for step in range(24)]
    alone = rendered("orbit", 1).images[:24]
    together = np.where(alone.min(axis=-1, keepdims=True) > 250, np.clip(walls, 0, 255), alone)
    assert cause(of_one_object(together)) == "none"


def test_a_lamp_that_circles_a_still_object_is_no_fault():
    cameras = from_camera_degrees(0 * CIRCLE, 30.0)
    lamps = from_camera_degrees(np.degrees(CIRCLE), 40.0)[:, 2]
    solid = shapes.procedural_mesh(np.random.default_rng(3))
    lit = raycast.render(solid, raycast.Shots(cameras, lamps, cameras[:, 1]), 24)
    assert cause(of_one_object(lit)) == "none"


@pytest.mark.parametrize("layout", ["orbit", "hemisphere"])
def test_symmetric_objects_are_no_fault(layout, tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.off")
    trimesh.creation.cone(1, 2, sections=6).export(tmp_path / "spire.off")
    for file in tmp_path.iterdir():
        assert cause(data.read_views(file, 24, rendering=data.Rendering(layout))) == "none"


@pytest.mark.parametrize("shape", [(24, 8, 8, 3), (24, 1, 1, 1), (2, 8, 8, 1), (1, 8, 8, 3)])
@pytest.mark.parametrize("spatial", [False, True])
def test_pictures_that_say_nothing_are_no_fault(shape, spatial):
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


def test_training_refuses_given_views_before_it_writes_anything(tmp_path):
    views = of_one_object([samples.globe(-angle) for angle in np.degrees(CIRCLE)])
    with pytest.raises(ValueError, match=r"negate the angles.*data\.check_poses=False"):
        rlf_jax.train(tiny(), tmp_path / "run", views=views)
    assert not list(tmp_path.glob("run/*.json"))


def test_a_table_that_turns_the_other_way_is_refused_until_it_is_vouched_for(tmp_path):
    pictures = [samples.globe(-angle) for angle in range(0, 360, 15)]
    samples.write_table(tmp_path / "a", pictures, {"angle": range(0, 360, 15)})
    arguments = "inspect", f"--data={tmp_path / 'a'}", f"--out={tmp_path / 'sheet.png'}"
    problem, _, remedy = refusal(*arguments).rpartition(", give ")
    assert "negate the angles" in problem
    assert "images      24" in rlf(*arguments, remedy).stdout
