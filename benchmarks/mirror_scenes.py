"""Cluttered scenes made of real pictures, with or without one mirrored patch."""

import pathlib

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw
from scipy import ndimage

SETS = ("dev", "held_out")
_SIZES = ((320, 240), (256, 256), (240, 320))
_FRAGMENTS = 70


def source_pictures(data: pathlib.Path, name: str) -> list[pathlib.Path]:
    """ETH-80 and COIL-20 pictures. The two sets have no object in common."""
    eth = sorted(file for file in (data / "eth-80").rglob("*") if file.suffix in (".png", ".jpg"))
    objects: dict[str, list[pathlib.Path]] = {}
    for file in (*eth, *sorted((data / "coil-20").rglob("obj*.png"))):
        objects.setdefault(file.stem.replace("__", "-").split("-")[0], []).append(file)
    return [file for key in sorted(objects)[SETS.index(name) :: 2] for file in objects[key]]


def scene(
    sources: list[pathlib.Path], rng: np.random.Generator, mirrored: bool
) -> tuple[UInt8[np.ndarray, "height width 3"], complex, float]:
    """The picture, a point x + iy on the axis, and the axis's angle (y down).

    The patch is a disc, 32% to 70% of the shorter side across. It is cut from most of a picture,
    since a small piece of a plain object has no axis to find.
    """
    size = _SIZES[rng.integers(len(_SIZES))]
    canvas = Image.new("RGB", size, tuple(rng.integers(60, 200, 3).tolist()))
    for _ in range(_FRAGMENTS):
        side = int(rng.uniform(0.12, 0.4) * min(size))
        outline = Image.new("L", (side, side))
        ImageDraw.Draw(outline).polygon(_ragged(rng, side), fill=255)
        corner = (rng.uniform(0, 1, 2) * size - side / 2).astype(int).tolist()
        canvas.paste(_crop(sources, rng, side, rng.uniform(0.2, 0.4)), tuple(corner), outline)
    pixels = np.asarray(canvas) / 255

    radius, angle = rng.uniform(0.16, 0.35) * min(size), rng.uniform(0, np.pi)
    centre = complex(*(rng.uniform(radius, extent - radius) for extent in size))
    y, x = np.indices(pixels.shape[:2])
    if mirrored:
        local = (x + 1j * y - centre) * np.exp(-1j * angle)
        patch = np.asarray(_crop(sources, rng, int(2 * radius) + 2, rng.uniform(0.7, 1.0))) / 255
        origins = [radius + local.real, 0.7 * radius + np.abs(local.imag)]
        planes = [ndimage.map_coordinates(patch[..., c], origins, order=1) for c in range(3)]
        # A soft edge, so that the disc's own outline gives little away.
        cover = np.clip((radius - np.abs(local)) / 6, 0, 1)[..., None]
        pixels += cover * (np.stack(planes, axis=-1) - pixels)

    towards = np.exp(2j * np.pi * rng.uniform())
    light = 0.85 + rng.uniform(0.3, 0.7) * (((x + 1j * y) / towards).real / max(size))
    light += 0.85 - light.mean()
    pixels = pixels * light[..., None] + rng.normal(0, rng.uniform(0.01, 0.05), pixels.shape)
    return np.rint(255 * pixels.clip(0, 1)).astype(np.uint8), centre, angle


def _crop(
    sources: list[pathlib.Path], rng: np.random.Generator, side: int, share: float
) -> Image.Image:
    """A square near the middle of a random picture, at a random angle."""
    with Image.open(sources[rng.integers(len(sources))]) as file:
        picture = file.convert("RGB").rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)
    extent = share * min(picture.size)
    left, top = (np.array(picture.size) - extent) * rng.uniform(0.3, 0.7, 2)
    box = left, top, left + extent, top + extent
    return picture.resize((side, side), Image.Resampling.BICUBIC, box)


def _ragged(rng: np.random.Generator, side: int) -> list[tuple[float, float]]:
    turns = (np.arange(7) + rng.uniform(0, 1, 7)) / 7
    corners = side / 2 * (1 + 1j + rng.uniform(0.5, 1, 7) * np.exp(2j * np.pi * turns))
    return [(corner.real, corner.imag) for corner in corners]
