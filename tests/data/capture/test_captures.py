"""Captures with a camera for each photograph, and the warp that makes those cameras ideal."""

import json
import shutil
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from benchmarks.capture import filming
from rlf_jax import data
from rlf_jax.data import poses
from rlf_jax.data.capture import cameras
from rlf_jax.data.formats import colmap
from rlf_jax.data.views import NO_SPLIT, SPLITS
from tests.data.samples import settled
from tests.support import assert_same_views, save

KINDS = ("nerf", "colmap", "srn")
IDEAL, HANDHELD = filming.cameras(6, handheld=False), filming.cameras(16, handheld=True)


def relative(poses):
    return poses @ poses[0].T


def edit_json(root, change):
    content = json.loads((root / "transforms.json").read_text())
    change(content)
    (root / "transforms.json").write_text(json.dumps(content))


@pytest.fixture(scope="module")
def handheld(tmp_path_factory):
    roots = {kind: tmp_path_factory.mktemp(kind) for kind in KINDS}
    return {kind: filming.write_capture(roots[kind], kind, *HANDHELD, (64, 48)) for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_ideal_cameras_keep_their_rotations_and_their_pixels(kind, tmp_path):
    views = data.read_views(filming.write_capture(tmp_path, kind, *IDEAL, (16, 16)), 16)
    assert_allclose(relative(views.poses), relative(IDEAL[0]), atol=1e-5)
    assert_array_equal(
        views.images, [filming.picture(*c, (16, 16)) for c in zip(*IDEAL, strict=True)]
    )
    assert views.notes == ()


def test_a_handheld_scene_reads_the_same_in_every_format(handheld):
    first, *others = (data.read_views(root, 16) for root in handheld.values())
    for views in others:
        assert_allclose(relative(views.poses), relative(first.poses), atol=1e-5)
        assert_allclose(views.images, first.images.astype(int), atol=1)


def test_warped_pictures_are_those_of_ideal_cameras_at_their_poses(handheld):
    warped, plain = (data.read_views(handheld["nerf"], 24, warp=warp) for warp in (True, False))
    # The point that the new axes share, and the median distance from it.
    axes, positions = warped.poses[:, 2].astype(float), HANDHELD[1]
    across = np.eye(3) - axes[:, :, None] * axes[:, None]
    centre, missed, *_ = np.linalg.lstsq(np.vstack(across), (across @ positions[..., None]).ravel())
    distance = np.median(np.linalg.norm(positions - centre, axis=1))
    assert missed < 1e-9 and np.linalg.norm(centre) < 0.5

    def error(views):
        ideal = [filming.picture(p, centre + distance * p[2], (24, 24)) for p in warped.poses]
        return np.sqrt(np.mean(np.square(views.images - np.array(ideal, float))))

    assert error(warped) < error(plain) / 6
    assert "warped" in warped.notes[0]
    assert_allclose(plain.poses, HANDHELD[0], atol=1e-6)


@pytest.mark.parametrize("kind", ["nerf", "colmap"])
@pytest.mark.parametrize(("tag", "turns"), [(6, 1), (3, 2), (8, 3)])
def test_a_pose_made_on_stored_pixels_turns_with_its_picture(kind, tag, turns, handheld, tmp_path):
    # A camera rolled clockwise stores a picture that is turned counter-clockwise.
    roll = Rotation.from_euler("z", 90 * turns, degrees=True).as_matrix()
    size = (64, 48) if turns == 2 else (48, 64)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filming, "FOCAL", filming.FOCAL * 48 / size[1])
        patch.setattr(filming, "picture", lambda *_: np.zeros((1, 1), np.uint8))
        filming.write_capture(tmp_path, kind, roll @ HANDHELD[0], HANDHELD[1], size)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    for file in (handheld[kind] / "images").iterdir():
        stored = np.rot90(np.asarray(Image.open(file)), turns)
        save(tmp_path / "images" / file.name, stored, format="JPEG", exif=exif, quality=100)
    for warp in (False, True):
        tagged, upright = (data.read_views(r, 12, warp=warp) for r in (tmp_path, handheld[kind]))
        assert_allclose(relative(tagged.poses), relative(upright.poses), atol=1e-5)
        assert np.abs(tagged.images - upright.images.astype(int)).mean() < 1


def test_a_pose_made_on_the_upright_picture_stays(tmp_path):
    filming.write_capture(tmp_path, "nerf", *IDEAL, (12, 16))
    clean, exif = data.read_views(tmp_path, 8), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for file in (tmp_path / "images").iterdir():
        save(file, np.rot90(np.asarray(Image.open(file))), exif=exif)
    assert_same_views(data.read_views(tmp_path, 8), clean)


def test_a_camera_that_looks_elsewhere_is_skipped(tmp_path):
    rotations = HANDHELD[0].copy()
    rotations[3] = Rotation.from_euler("y", 70, degrees=True).as_matrix() @ rotations[3]
    views = data.read_views(filming.write_capture(tmp_path, "nerf", rotations, HANDHELD[1], (8, 8)))
    assert len(views) == 15 and "003.png" in views.notes[1]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"fl_x": None}, "without a focal length"),
        ({"orthographic": True}, "model orthographic"),
        ({"camera_model": "FISHEYE624"}, "model FISHEYE624"),
    ],
)
def test_cameras_that_cannot_be_warped_are_refused(change, problem, handheld, tmp_path):
    edit_json(shutil.copytree(handheld["nerf"], tmp_path / "a"), lambda c: c.update(change))
    (views,) = settled(tmp_path / "a", problem)
    assert_same_views(views, data.read_views(handheld["nerf"], 8, warp=False))


def test_a_field_of_view_in_degrees_gives_the_focal_length(handheld, tmp_path):
    change = {"fl_x": None, "x_fov": np.degrees(2 * np.arctan(32 / (48 * filming.FOCAL)))}
    edit_json(shutil.copytree(handheld["nerf"], tmp_path / "a"), lambda c: c.update(change))
    assert_same_views(data.read_views(tmp_path / "a", 8), data.read_views(handheld["nerf"], 8))


def test_panoramas_are_refused_by_name(tmp_path):
    filming.write_capture(tmp_path / "a", "nerf", *IDEAL, (8, 8))
    edit_json(tmp_path / "a", lambda content: content.update(latlong=True))
    model = filming.write_capture(tmp_path / "b", "colmap", *IDEAL, (8, 8)) / "sparse" / "0"
    write_binary(model)
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ2d", 1, 1, 17, 8, 8, 8, 8))
    for scene, name in (("a", "latlong"), ("b", "EQUIRECTANGULAR")):
        with pytest.raises(ValueError, match=f"model {name} is a panorama's"):
            data.read_views(tmp_path / scene, warp=False)


@pytest.mark.parametrize("tilt", [8, 35, 90])
def test_transforms_whose_world_is_not_z_up_are_levelled(tilt, tmp_path):
    orbit = poses.from_camera_degrees(np.arange(0, 360, 45), 35)
    tipped = orbit @ Rotation.from_euler("x", tilt, degrees=True).as_matrix()
    filming.write_capture(tmp_path, "nerf", tipped, 3 * tipped[:, 2], (4, 4))
    assert_allclose(poses.camera_degrees(data.read_views(tmp_path).poses)[1], 35, atol=1e-3)


@pytest.mark.parametrize("cameras", [IDEAL, HANDHELD], ids=["ideal", "handheld"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (np.linalg.inv, "world-to-camera"),
        (lambda matrix: matrix @ np.diag([1, -1, -1, 1]), "OpenCV's axes"),
        (lambda matrix: np.eye(4), "all look one way"),
    ],
)
def test_matrices_in_another_convention_are_refused(cameras, fault, cause, tmp_path):
    def change(content):
        for frame in content["frames"]:
            frame["transform_matrix"] = fault(np.array(frame["transform_matrix"])).tolist()

    edit_json(filming.write_capture(tmp_path, "nerf", *cameras, (4, 4)), change)
    assert len(settled(tmp_path, cause)[0]) > 3


def test_masks_and_splits_that_transforms_list(tmp_path):
    filming.write_capture(tmp_path, "nerf", *IDEAL, (8, 8))
    save(tmp_path / "cut.png", np.tri(8, dtype=bool))
    names = [f"./images/{n:03d}.png" for n in range(6)]

    def change(content):
        content |= {"train_filenames": names[2:5], "test_filenames": names[:2]}
        content["val_filenames"] = names[:2]
        for frame in content["frames"]:
            frame["mask_path"] = "cut.png"

    edit_json(tmp_path, change)
    views = data.read_views(tmp_path, 8, background=0)
    assert [SPLITS[n] for n in views.declared_splits] == ["test"] * 2 + ["train"] * 3
    assert_array_equal(views.images[0].any(axis=-1), np.tri(8))
    assert "in no split's list" in views.notes[0]
    (tmp_path / "cut.png").unlink()
    with pytest.raises(ValueError, match=r"frame 0.*no mask .*cut\.png"):
        data.read_views(tmp_path)


@pytest.mark.parametrize("kind", ["nerf", "colmap"])
def test_images_that_are_elsewhere_show_a_path_that_was_tried(kind, tmp_path):
    filming.write_capture(tmp_path / "scene", kind, *IDEAL, (8, 8))
    (tmp_path / "scene" / "images").rename(tmp_path / "far")
    with pytest.raises(ValueError, match=r"scene.images.000\.png"):
        data.read_views(tmp_path / "scene")


def write_binary(model):
    """The text model again, as COLMAP's WriteCamerasBinary and WriteImagesBinary lay it out."""
    camera = (model / "cameras.txt").read_text().splitlines()[1].split()
    values = *map(int, camera[2:4]), *map(float, camera[4:])
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ3d", 1, 1, 0, *values))
    rows = [line.split() for line in (model / "images.txt").read_text().splitlines()[1::2]]
    content = struct.pack("<Q", len(rows))
    for number, *pose, _, name in reversed(rows):
        content += struct.pack("<I7dI", int(number), *map(float, pose), 1) + name.encode()
        content += struct.pack("<xQ2dq", 1, 1.5, 2.5, -1)
    (model / "images.bin").write_bytes(content)
    for file in model.glob("*.txt"):
        file.unlink()


def test_a_binary_model_equals_its_text(handheld, tmp_path):
    model = shutil.copytree(handheld["colmap"], tmp_path / "copy") / "sparse" / "0"
    write_binary(model)
    for path in (tmp_path / "copy", model):
        assert_same_views(data.read_views(path, 8), data.read_views(handheld["colmap"], 8))
    (model / "images.bin").write_bytes((model / "images.bin").read_bytes()[:-5])
    with pytest.raises(ValueError, match=r"images\.bin is truncated"):
        data.read_views(model)


def test_colmap_scenes_are_levelled_and_their_leftovers_counted(tmp_path):
    tipped = Rotation.from_euler("x", 100, degrees=True).as_matrix()
    filming.write_capture(
        tmp_path / "a", "colmap", IDEAL[0] @ tipped.T, IDEAL[1] @ tipped.T, (8, 8)
    )
    filming.write_capture(tmp_path / "b", "colmap", *IDEAL, (8, 8))
    shutil.copy(tmp_path / "b/images/000.png", tmp_path / "b/images/blurred.png")
    listed = tmp_path / "b/sparse/0/images.txt"
    listed.write_text(listed.read_text().replace("1.5 2.5 -1\n", "").replace("001.png", "a 1.png"))
    (tmp_path / "b/images/001.png").rename(tmp_path / "b/images/a 1.png")
    views = data.read_views(tmp_path, 8)
    assert (views.object_names, len(views)) == (("a", "b"), 12)
    assert_allclose(views.poses[:6, :, 2], IDEAL[0][..., 2], atol=1e-5)
    assert "have no pose" in views.notes[0] and "blurred.png" in views.notes[0]


@pytest.mark.parametrize("model", colmap._MODELS)
def test_lenses_and_binary_files_agree_with_colmap(model, tmp_path):
    pycolmap = pytest.importorskip("pycolmap")
    camera = pycolmap.Camera.create_from_model_id(1, pycolmap.CameraModelId(model), 90.0, 120, 80)
    camera.params = camera.params + np.random.default_rng(0).uniform(0, 0.05, len(camera.params))
    reconstruction = pycolmap.Reconstruction()
    reconstruction.add_camera(camera)
    reconstruction.write_binary(tmp_path)
    lens = dict(colmap._lenses(tmp_path / "cameras.bin"))[1]
    points = np.array([[0.3, -0.2, 1], [-0.5, 0.4, 1.2]])
    assert_allclose(
        lens.project(points @ cameras.OPENCV_AXES) * (120, 80), camera.img_from_cam(points)
    )


@pytest.mark.parametrize("write", ["write_text", "write_binary"])
def test_poses_agree_with_colmap(write, tmp_path):
    pycolmap = pytest.importorskip("pycolmap")
    scene = pycolmap.synthesize_dataset(pycolmap.SyntheticDatasetOptions(num_points3D=10))
    getattr(scene, write)(tmp_path)
    shots = sorted(scene.images.values(), key=lambda shot: shot.name)
    for shot in shots:
        save(tmp_path / "images" / shot.name, np.zeros((6, 8), np.uint8), format="PNG")
    seen = cameras.OPENCV_AXES @ [shot.cam_from_world().rotation.matrix() for shot in shots]
    assert_allclose(
        relative(data.read_views(tmp_path, warp=False).poses), relative(seen), atol=1e-5
    )


def test_distortion_follows_opencv_and_does_not_fold_back():
    lens = cameras.Lens((100, 100), (100, 100), (50, 50), radial=(-0.2,), tangential=(0.01, 0))
    near, far = lens.project(np.array([[0.5, 0, -1], [2.2, 0, -1]]))
    assert_allclose(near, [0.5 + 0.5 * (1 - 0.2 * 0.25), 0.5 + 0.01 * 0.25])
    assert np.isnan(far).all()


def test_srn_sets_give_the_splits(tmp_path):
    names = (
        "chairs_train/chairs_2.0_train/a",
        "chairs_val/b",
        "chairs_test/c",
        "chairs_train_test/a",
    )
    for name in names:
        filming.write_capture(tmp_path / name, "srn", IDEAL[0][:2], IDEAL[1][:2], (8, 8))
    views = data.read_views(tmp_path, 8)
    assert views.declared_splits[::2].tolist() == [
        SPLITS.index("ood"),
        NO_SPLIT,
        SPLITS.index("val"),
    ]
    assert "chairs_train_test" in views.notes[0]
    (tmp_path / "chairs_val/b/pose/001.txt").unlink()
    with pytest.raises(ValueError, match=r"001\.png has no pose"):
        data.read_views(tmp_path)


def test_cameras_at_one_azimuth_show_no_vertical():
    tilt = Rotation.from_euler("y", 40, degrees=True).as_matrix()
    around, above = (
        poses.from_camera_degrees(spread * np.arange(8.0), 5 * np.arange(8.0)) for spread in (45, 0)
    )
    levelled = around @ tilt @ cameras.levelling(around @ tilt).T
    assert_allclose(levelled[:, 0, 2], 0, atol=1e-6)
    assert_array_equal(cameras.levelling(above @ tilt), np.eye(3))
