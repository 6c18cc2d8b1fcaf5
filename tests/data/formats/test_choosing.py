"""Folders that could be read in more than one way."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.capture import filming
from rlf_jax import data
from tests.data import samples as formats
from tests.data.formats.test_folder_formats import degrees, read, write
from tests.support import ROOT, noise, save

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n"
FOUR = [f"{n}.png" for n in range(4)]


@pytest.mark.parametrize("mesh", ["scan.obj", "mug/scan.obj", "scans/raw/scan.obj"])
def test_photographs_beside_a_mesh_are_refused_with_both_readings(mesh, tmp_path):
    write(tmp_path, [f"{name}/{frame}" for name in ("mug", "toy") for frame in FOUR])
    (tmp_path / mesh).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mesh).write_text(TRIANGLE)
    problem = r"8 turntable frames.*scan\.obj"
    frames, meshes = formats.settled(
        tmp_path, problem, rendering=data.Rendering(views=2, up="z"), clockwise=False
    )
    assert (frames.object_names, meshes.object_names) == (("mug", "toy"), (mesh,))


def test_textures_and_previews_are_no_photographs(tmp_path):
    textures = [f"texture{n}.png" for n in range(3)]
    write(tmp_path, [*textures, *(f"chair_{n}.png" for n in range(3))])
    for n in range(3):
        (tmp_path / f"chair_{n}.obj").write_text(TRIANGLE)
    (tmp_path / "chair.mtl").write_text("".join(f"newmtl {t}\nmap_Kd {t}\n" for t in textures))
    assert len(read(tmp_path, 8, rendering=data.Rendering(views=2))) == 6


def test_two_pose_files_are_refused_until_one_is_chosen(tmp_path):
    rotations, _ = filming.cameras(4, handheld=False)
    pictures = [noise(n) for n in range(4)]
    formats.write_nerf(tmp_path, pictures, rotations)
    formats.write_table(tmp_path, pictures[:3], {"angle": [0, 30, 60]})
    with pytest.raises(ValueError, match=r"3 views.*format='table'.*4 views.*format='nerf'"):
        read(tmp_path)
    assert [len(read(tmp_path, format=f)) for f in ("table", "nerf", "first")] == [
        3,
        4,
        3,
    ]
    with pytest.raises(ValueError, match="of the format colmap"):
        read(tmp_path, format="colmap")


def test_transforms_made_from_the_model_beside_them_are_one_reading(tmp_path):
    for root, seed in ((tmp_path / "same", 0), (tmp_path / "other", 1)):
        filming.write_capture(root, "nerf", *filming.cameras(4, False), (8, 8))
        filming.write_capture(root, "colmap", *filming.cameras(4, False, seed), (8, 8))
    assert read(tmp_path / "same").source == "NeRF transforms"
    with pytest.raises(ValueError, match=r"format='nerf'.*format='colmap'"):
        read(tmp_path / "other")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("poses_bounds.npy", ""),
        ("cameras.xml", ""),
        ("views.xlsx", ""),
        ("model.nvm", ""),
        ("sparse/0/points3D.bin", ""),
        ("labels.csv", "file,azimuth\n0.png,12"),
        ("images/0.txt", "1 0 0 0\n0 1 0 0\n0 0 1 2.5e-1\n0 0 0 1"),
        ("images/0.xmp", "<xcr:Rotation>"),
        ("groundtruth.txt", "".join(f"{n} 0 0 1 0 0 .{n} 1\n" for n in range(9))),
        ("labels.txt", "0.png 0\n1.png 40\n2.png 100\n3.png 170"),
        ("images/0.json", '{"cameraPoseARFrame": [1, 0, 0]}'),
        ("calibration.json", '{"0": {"R": [[1, 0, 0]], "T": [0, 0, 1]}}'),
    ],
)
def test_no_angles_are_invented_beside_a_pose_file(name, content, tmp_path):
    write(tmp_path / "images", FOUR)
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(content)
    for path in (tmp_path, tmp_path / "images"):
        with pytest.raises(ValueError, match=f"{name.split('/')[0]}.* poses.*format='turntable'"):
            read(path)
    assert degrees(read(tmp_path, format="turntable")) == [0, 90, 180, 270]


@pytest.mark.parametrize(
    ("picture", "pose", "content"),
    [
        ("keyframes/images/{}.jpg", "keyframes/cameras/{}.json", '{"fx": 700, "t_00": 1}'),
        ("frame_{}.jpg", "frame_{}.json", '{"cameraPoseARFrame": [1, 0, 0]}'),
        ("scan/frame-{}.color.png", "scan/frame-{}.pose.txt", "1 0 0 0 " * 4),
        ("images/{}.jpg", "cams/{}_cam.txt", "extrinsic"),
    ],
    ids=["Polycam", "3D Scanner App", "7-Scenes", "MVSNet"],
)
def test_a_pose_file_for_each_frame_is_named_and_no_turntable_is_offered(
    picture, pose, content, tmp_path
):
    for stamp in (4170351, 4170882, 4171406):
        first = save(tmp_path / picture.format(stamp), noise(stamp))
        (file := tmp_path / pose.format(stamp)).parent.mkdir(exist_ok=True)
        file.write_text(content)
    for path in (tmp_path, first.parent):
        with pytest.raises(ValueError, match=r"pose file for each frame.*4170351") as refusal:
            read(path)
        assert "turntable" not in str(refusal.value).replace(str(tmp_path), "")


def test_other_files_are_only_noted(tmp_path):
    write(tmp_path, FOUR)
    (tmp_path / "README.txt").write_text("Taken from one angle, with the pose of a duck.")
    (tmp_path / "0.xmp").write_text('<rdf crs:CropAngle="0" crs:PerspectiveRotate="0"/>')
    (tmp_path / "labels.csv").write_text("file,class\n" + "".join(f"{f},7\n" for f in FOUR))
    assert read(tmp_path).notes[0].endswith(": 0.xmp, labels.csv, README.txt")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("a/1.NEF", "export"), ("all.zip", "unpack"), ("a/b/c/d/1.png", "name the folder")],
)
def test_files_that_are_no_dataset_get_a_remedy(name, remedy, tmp_path):
    save(tmp_path / name, noise(0), format="PNG")
    with pytest.raises(ValueError, match=f"found no dataset.*{name[-5:]}, so {remedy}"):
        read(tmp_path)


@pytest.mark.parametrize("first_mug", [0, 4])
def test_series_in_a_flat_folder_are_objects(first_mug, tmp_path):
    names = [
        f"{o}_{n + start}.png" for o, start in (("car", 0), ("mug", first_mug)) for n in range(4)
    ]
    views = read(write(tmp_path / "flat", names))
    assert (views.object_names, degrees(views)) == (("car", "mug"), 2 * [0, 90, 180, 270])
    assert "2 series" in views.notes[0]
    write(tmp_path / "other", FOUR)
    with pytest.raises(ValueError, match="give each a folder"):
        read(tmp_path)


def test_coil_names_on_another_turntable(tmp_path):
    names = [f"obj{k}__{n}.png" for k in (1, 2) for n in range(24)]
    assert degrees(read(write(tmp_path / "own", names))) == 2 * list(range(0, 360, 15))
    from_one = write(tmp_path / "from one", [f"obj1__{n}.png" for n in range(1, 73)])
    assert degrees(read(from_one)) == list(range(0, 360, 5))
    for name in names[:3]:
        save(tmp_path / "part" / name, noise(0, (128, 128)))
    part = read(tmp_path / "part")
    assert (degrees(part), part.source) == ([0, 5, 10], "COIL-20")
    assert "format=turntable" in part.notes[0]


@pytest.mark.parametrize("other", ["depth/{}.png", "edited/{}.jpg", "{}_normal.png", "{}.exr"])
def test_maps_and_copies_beside_frames_are_no_views(other, tmp_path):
    write(tmp_path, FOUR)
    for n in range(4):
        save(tmp_path / other.format(n), noise(9), format="PNG")
    views = read(tmp_path, 8)
    assert_array_equal(views.images, [noise(n) for n in range(4)])
    assert "left out" in views.notes[0]


def test_pictures_load_no_other_readers_library(tmp_path):
    table = formats.write_table(tmp_path / "a", np.array([noise(0), noise(1)]), {"angle": [0, 90]})
    paths = [str(table), str(write(tmp_path / "b", FOUR))]
    heavy = {"lmdb", "trimesh", "embreex", "igl", "av", "pillow_heif", "OpenEXR"}
    heavy |= {"tensorflow_datasets", "rlf_jax.render"}
    program = (
        "import sys; from rlf_jax import data;"
        "way = data.Turntable(clockwise=False);"
        f"assert [len(data.read_views(p, turntable=way)) for p in {paths}] == [2, 4];"
        f"print(*{heavy} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, cwd=ROOT, text=True).strip() == ""
