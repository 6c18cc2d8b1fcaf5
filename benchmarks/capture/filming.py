"""Makes captures and videos whose true poses are known, for the benchmarks and the tests."""

import json
import pathlib
from collections.abc import Iterable

import av
import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from rlf_jax.data import poses

DISTANCE = 3.0
FOCAL = 0.72  # In picture heights: a field of view of 70°.
_LIGHT = np.array([0.3, 0.4, 0.87])
_OPENCV = np.diag([1.0, -1, -1])


def picture(pose: np.ndarray, position: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A cluster of coloured balls within 0.8 of the origin, on white, through a pinhole."""
    rng, (width, height) = np.random.default_rng(5), size
    row, column = np.indices((2 * height, 2 * width)) / 2 + 0.25
    rays = np.stack([column - width / 2, height / 2 - row, np.full_like(row, -FOCAL * height)], -1)
    rays = rays / np.linalg.norm(rays, axis=-1, keepdims=True) @ pose
    colours, nearest = np.ones_like(rays), np.full(row.shape, np.inf)
    for _ in range(9):
        centre = 0.5 * Rotation.random(rng=rng).apply([0, 0, 1])
        radius, colour = rng.uniform(0.18, 0.3), rng.uniform(0, 0.9, 3)
        along = rays @ (centre - position)
        depth = radius**2 - np.sum((centre - position) ** 2) + along**2
        distance = along - np.sqrt(np.maximum(depth, 0))
        hit = (depth > 0) & (distance > 0) & (distance < nearest)
        normals = (position + distance[hit, None] * rays[hit] - centre) / radius
        colours[hit], nearest[hit] = np.outer(0.7 + 0.3 * normals @ _LIGHT, colour), distance[hit]
    return np.rint(255 * colours.reshape(height, 2, width, 2, 3).mean((1, 3))).astype(np.uint8)


def cameras(count: int, handheld: bool, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Poses and positions. Handheld ones stand 0.7 to 1.3 times as far, and look up to 15° off."""
    rng = np.random.default_rng(seed)
    ideal = poses.from_camera_degrees(rng.uniform(0, 360, count), rng.uniform(5, 60, count))
    if not handheld:
        return ideal, DISTANCE * ideal[:, 2]
    way, off = rng.uniform(0, 2 * np.pi, count), 15 * np.sqrt(rng.uniform(size=count))
    axes = np.column_stack([np.cos(way), np.sin(way), 0 * way])
    aside = Rotation.from_rotvec(off[:, None] * axes, degrees=True).as_matrix()
    return aside @ ideal, DISTANCE * rng.uniform(0.7, 1.3, (count, 1)) * ideal[:, 2]


def write_capture(
    root: pathlib.Path,
    kind: str,
    rotations: np.ndarray,
    positions: np.ndarray,
    size: tuple[int, int],
) -> pathlib.Path:
    """The scene as `nerf`, `colmap` (text) or `srn` keeps it."""
    folder, (width, height) = root / ("rgb" if kind == "srn" else "images"), size
    folder.mkdir(parents=True, exist_ok=True)
    lens, frames, lines = f"{FOCAL * height} {width / 2} {height / 2}", [], []
    for n, (pose, position) in enumerate(zip(rotations, positions, strict=True)):
        Image.fromarray(picture(pose, position, size)).save(folder / f"{n:03d}.png")
        to_world, seen = np.eye(4), _OPENCV @ pose
        to_world[:3] = np.column_stack([pose.T if kind == "nerf" else seen.T, position])
        frames.append({"file_path": f"images/{n:03d}.png", "transform_matrix": to_world.tolist()})
        numbers = [*Rotation.from_matrix(seen).as_quat(scalar_first=True), *(-seen @ position)]
        lines.append(f"{n + 1} {' '.join(map(str, numbers))} 1 {n:03d}.png\n1.5 2.5 -1\n")
        if kind == "srn":
            (root / "pose").mkdir(exist_ok=True)
            np.savetxt(root / "pose" / f"{n:03d}.txt", to_world.reshape(1, 16))
    if kind == "srn":
        (root / "intrinsics.txt").write_text(f"{lens} 0.\n0. 0. 0.\n1.\n{height} {width}\n")
    elif kind == "nerf":
        content = {"fl_x": FOCAL * height, "w": width, "h": height, "frames": frames}
        (root / "transforms.json").write_text(json.dumps(content, indent=1))
    else:
        (model := root / "sparse" / "0").mkdir(parents=True)
        (model / "cameras.txt").write_text(f"# Cameras\n1 SIMPLE_PINHOLE {width} {height} {lens}\n")
        (model / "images.txt").write_text("# Images\n" + "".join(lines))
        (model / "points3D.txt").write_text("")
    return root


def write_video(
    file: pathlib.Path, frames: Iterable[np.ndarray], rotation: int = 0, **options: str
) -> pathlib.Path:
    """H.264 at 30 frames a second. A player turns it counter-clockwise by `rotation` degrees."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(file), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"} | options)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            rgb = np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
        container.mux(stream.encode())
    return file
