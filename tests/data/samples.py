"""Writers of the documented layouts, for the datasets of which we have no real files."""

import csv
import functools
import gzip
import json
import os
import pathlib
import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from rlf_jax import data
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.poses import from_camera_degrees
from tests.support import save


def snapshot(root):
    """The content of every file below `root`, to show that none was changed, added or lost."""
    paths = (pathlib.Path(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {path: path.read_bytes() for path in paths}


def settled(path, problem, size=8, sweep=0, clockwise=None, **options):
    """The views that each remedy of a refusal gives, typed just as the refusal spells it."""
    turntable = functools.partial(data.Turntable, sweep=sweep, clockwise=clockwise)
    options = {"turntable": turntable()} | options
    with pytest.raises(Doubt, match=problem) as refusal:
        data.read_views(path, size, **options)
    typed = [case.split(";")[0] for case in str(refusal.value).split(", give ")[1:]]
    assert len(typed) == len(refusal.value.remedies) > 0
    remedies = [eval(f"dict({text})", vars(data) | {"Turntable": turntable}) for text in typed]
    return [data.read_views(path, size, **options | remedy) for remedy in remedies]


def globe(azimuth, elevation=20, grain=0, size=64):
    """A mottled ball with a moon, on white, from a camera far away at these degrees."""
    waves, phases = np.random.default_rng(0).normal(0, [[[7]], [[3]]], (2, 24, 3))
    pose = from_camera_degrees(azimuth, elevation)
    down, right = 2.6 * ((np.indices((size, size)) + 0.5) / size - 0.5)
    picture, nearest = np.full((size, size, 3), 255.0), np.full((size, size), -np.inf)
    for centre, radius in (([-0.2, 0, 0], 0.8), ([0.8, 0.2, 0.3], 0.35)):
        x, y, z = pose @ centre
        bulge = radius**2 - (right - x) ** 2 - (down + y) ** 2
        depth = z + np.sqrt(bulge.clip(0))
        hit = (bulge > 0) & (depth > nearest)
        points = np.stack([right, -down, depth], -1)[hit] @ pose
        picture[hit] = 110 + 12 * np.sin((points @ waves.T)[..., None] + phases).sum(axis=1)
        nearest[hit] = depth[hit]
    picture += np.random.default_rng(abs(int(azimuth))).integers(-grain, grain + 1, picture.shape)
    return picture.clip(0, 255).astype(np.uint8)


def camera_to_world(pose):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = pose.T, 2.7 * pose[2]
    return matrix


def write_table(root, images, columns):
    names = [save(root / "pictures" / f"{i}.png", image).name for i, image in enumerate(images)]
    columns = {
        "path": [f"pictures/{name}" for name in names],
        "object": ["a"] * len(names),
    } | columns
    with (root / "views.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return root


def write_quaternion_table(root, images, poses):
    quaternions = Rotation.from_matrix(poses).as_quat().T
    return write_table(root, images, dict(zip(("qx", "qy", "qz", "qw"), quaternions, strict=True)))


def write_angle_table(root, images, poses):
    roll, tilt, pan = Rotation.from_matrix(poses).as_euler("ZXZ", degrees=True).T
    return write_table(root, images, {"azimuth": -pan - 90, "elevation": tilt + 90, "roll": -roll})


def write_nerf(root, images, poses, name="transforms.json", folder="train"):
    frames = []
    for i, (image, pose) in enumerate(zip(images, poses, strict=True)):
        save(root / folder / f"r_{i}.png", image)
        matrix = camera_to_world(pose).tolist()
        frames.append({"file_path": f"./{folder}/r_{i}", "transform_matrix": matrix})
    (root / name).write_text(json.dumps({"frames": frames}, indent=1))
    return root


def write_abo(root, images, poses, splits=(("B01", "TRAIN"),), environments=1):
    views = [{"index": i, "pose": camera_to_world(p).ravel().tolist()} for i, p in enumerate(poses)]
    for model, _ in splits:
        for environment in range(environments):
            for i, image in enumerate(images):
                file = root / model / "render" / str(environment) / f"render_{i}.jpg"
                save(file, image, quality=100, subsampling=0)
        (root / model / "metadata.json").write_text(json.dumps({"envs": [], "views": views}))
    rows = "".join(f"{model},{split}\n" for model, split in splits)
    (root / "train_test_split.csv").write_text(f"MODEL,SPLIT\n{rows}")
    return root


def write_idx(root, train, test, suffix=""):
    for name, images in (("train", train), ("t10k", test)):
        content = struct.pack(">4I", 0x803, *images.shape) + images.tobytes()
        file = root / f"{name}-images-idx3-ubyte{suffix}"
        file.write_bytes(gzip.compress(content) if suffix else content)
    return root


def write_smallnorb(root, name, stereo, categories, info):
    for part, matrix in (("dat", stereo), ("cat", np.int32(categories)), ("info", np.int32(info))):
        magic = 0x1E3D4C55 if matrix.dtype == np.uint8 else 0x1E3D4C54
        header = [magic, matrix.ndim, *matrix.shape, *[1] * (3 - matrix.ndim)]
        file = root / f"smallnorb-5x46789x9x18x6x2x96x96-{name}-{part}.mat.gz"
        file.write_bytes(gzip.compress(np.array(header, "<i4").tobytes() + matrix.tobytes()))
    return root
