"""The moved crops of one picture that a steerer learns from, and the motions between them."""

import functools
import string
import zlib
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax.steering.motions import Range

Picture = UInt8[np.ndarray, "height width 3"]
# Carries a point (x, y, 1) of a crop to the upright crop, in cells from the top left corner.
Placement = Float[np.ndarray, "3 3"]

RANGE = Range(least=0.5, most=2.0, stretch=4 / 3)
LARGEST_SIDE = 2  # No crop needs a picture whose shorter side is more crops than this.

UPRIGHT, FLIPPED = range(2)  # The first of the large crops.


class Crops(NamedTuple):
    placements: Float[np.ndarray, "crops 3 3"]
    pixels: UInt8[np.ndarray, "crops side side 3"]


def of(picture: Picture, cells: int, small: int, stride: int, number: int) -> tuple[Crops, Crops]:
    """Six crops of `cells` a side, and two shrunk ones of `small`.

    They depend on the picture and the number alone. All are cut from one zoom of the picture, so
    an enlarged crop holds no detail that the upright one lacks, and none has to be invented.
    """
    rng = np.random.default_rng([1, zlib.crc32(picture.tobytes()), number])
    size, shorter = cells * stride, min(picture.shape[:2])
    side = rng.uniform(size, np.clip(shorter, size, LARGEST_SIDE * size))
    height, width = (round(side / shorter * length) for length in picture.shape[:2])
    zoomed = np.array(Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS))
    if rng.random() < (0.8 if number else 0.3):
        zoomed = _harsher(zoomed, rng)
    if rng.random() < 0.2:
        _scribble(zoomed, rng)
    upright = np.eye(3)
    corner = rng.integers(np.array([width, height]) - size + 1)
    upright[:2, 2] = corner / stride
    if (backdrop := rng.spawn(1)[0]).random() < 0.3:
        zoomed = _on_a_backdrop(zoomed, corner, size, backdrop)

    def cut(placements: list[Placement], side: int) -> Crops:
        pixels = [moved(zoomed, upright @ each, (side, side), stride) for each in placements]
        return Crops(np.stack(placements), np.stack(pixels))

    large = cut(large_placements(rng, cells), cells)
    return large, cut(small_placements(rng, cells, small), small)


def large_placements(rng: np.random.Generator, cells: int) -> list[Placement]:
    """Whole frames are mostly enlarged by 1.5 or 2, so those recur."""
    placed = functools.partial(_placed, rng, cells, cells)
    quarters, flip = divmod(rng.integers(2, 8), 2)
    angle = rng.choice([0, rng.normal(0, 0.2), rng.uniform(-np.pi, np.pi)], p=[0.15, 0.4, 0.45])
    scale = 1.3 ** rng.uniform(-1, 1) if rng.random() < 0.7 else 1
    exact = rng.random(2) < (0.4, 0.6)
    return [
        placed(1),
        placed(1, flip=True),
        placed(1, quarters * np.pi / 2, bool(flip)),
        placed(scale, angle, rng.random() < 0.5, free=True),
        placed(1.5) if exact[0] else placed(1.6 ** rng.random(), _rare_turn(rng), free=True),
        placed(2) if exact[1] else placed(rng.uniform(1.5, 2), _rare_turn(rng), free=True),
    ]


def small_placements(rng: np.random.Generator, cells: int, side: int) -> list[Placement]:
    scale = RANGE.least ** rng.uniform(0.2, 1)
    return [
        _placed(rng, cells, side, RANGE.least),
        _placed(rng, cells, side, scale, _rare_turn(rng), free=True),
    ]


def moved(
    picture: np.ndarray, placement: Placement, grid: tuple[int, ...], stride: int
) -> np.ndarray:
    """What a crop of `grid` cells shows of the picture, which continues as its mirror image."""
    # OpenCV does not filter before it shrinks, and Pillow does.
    fineness = 2 if np.linalg.norm(placement[:2, :2], 2) > 1.05 else 1
    linear, size = placement[:2, :2] / fineness, stride * np.array(grid[::-1])
    matrix = np.column_stack([linear, stride * placement[:2, 2] + linear.sum(axis=1) / 2 - 0.5])
    flags, border = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT
    fine = cv2.warpAffine(
        picture, matrix, (fineness * size).tolist(), flags=flags, borderMode=border
    )
    return np.asarray(Image.fromarray(fine).resize(size.tolist(), Image.Resampling.BICUBIC))


def _placed(
    rng: np.random.Generator,
    cells: int,
    side: int,
    scale: float,
    angle: float = 0,
    flip: bool = False,
    free: bool = False,
) -> Placement:
    """A `free` crop may be stretched, and starts between two cells. Others keep to the grid."""
    stretch = RANGE.stretch ** rng.uniform(-0.5, 0.5) if free and rng.random() < 0.6 else 1
    scales = np.clip([scale * stretch, scale / stretch], RANGE.least, RANGE.most)
    cos, sin = np.round([np.cos(angle), np.sin(angle)], 12)
    linear = np.diag([-1 if flip else 1, 1] / scales) @ [[cos, -sin], [sin, cos]]
    # Crops often share an edge with the upright one, as a whole frame does when it is resized.
    room = np.maximum(cells - side / scales, 0)
    corner = room * rng.uniform(-0.5, 1.5, 2).clip(0, 1)
    corner = corner + rng.uniform(-0.5, 0.5, 2) if free else np.floor(corner)
    centre = corner + (cells - room) / 2
    return np.vstack([np.column_stack([linear, centre - linear.sum(axis=1) * side / 2]), [0, 0, 1]])


def _rare_turn(rng: np.random.Generator) -> float:
    return rng.choice([0, rng.normal(0, 0.2), rng.uniform(-np.pi, np.pi)], p=[0.6, 0.25, 0.15])


def _harsher(picture: Picture, rng: np.random.Generator) -> Picture:
    """With other colours and more contrast, which also leaves flat black and white areas."""
    shuffled, mean = picture[..., rng.permutation(3)], picture.mean()
    harsher = mean + rng.uniform(-40, 40) + rng.uniform(1, 2) * (shuffled - mean)
    return np.ascontiguousarray(harsher.clip(0, 255).astype(np.uint8))


def _on_a_backdrop(
    picture: Picture, corner: Int[np.ndarray, " 2"], size: int, rng: np.random.Generator
) -> Picture:
    """Some of a crop, amid a plain or blurred area, as with a product, a portrait or a drawing.

    An encoder spends its latent otherwise on a picture that has little detail.
    """
    blurred = cv2.GaussianBlur(picture, (0, 0), size * rng.uniform(0.02, 0.12))
    plain = rng.choice(np.array([[0] * 3, [255] * 3, [255] * 3, *rng.integers(256, size=(2, 3))]))
    share = rng.choice([0, 0.2, 1])
    backdrop = (share * blurred + (1 - share) * plain).astype(np.uint8)
    mask = np.zeros(picture.shape[:2], np.uint8)
    for centre in corner + size * rng.uniform(0.2, 0.8, (rng.integers(4), 2)):
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 16)))
        radii = size * rng.uniform(0.2, 0.6) * rng.uniform(0.5, 1, (len(angles), 1))
        outline = centre + radii * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(mask, [outline.astype(np.int32)], [255], cv2.LINE_AA)
    if not mask.any() or rng.random() < 0.2:
        _scribble(backdrop, rng)
    weight = mask[..., None] / 255
    return np.round(weight * picture + (1 - weight) * backdrop).astype(np.uint8)


def _scribble(picture: Picture, rng: np.random.Generator) -> None:
    """Draws flat boxes, lines and text, of which photographs have few."""

    def point() -> list[int]:
        return rng.integers(picture.shape[1::-1]).tolist()

    def colour() -> list[float]:
        return rng.choice(np.array([[0] * 3, [255] * 3, rng.integers(256, size=3)])).tolist()

    for _ in range(3):
        cv2.rectangle(picture, point(), point(), colour(), cv2.FILLED)
    for _ in range(8):
        thickness, text = int(rng.integers(1, 3)), "".join(rng.choice([*string.ascii_letters], 8))
        cv2.line(picture, point(), point(), colour(), thickness, cv2.LINE_AA)
        font, height = int(rng.integers(5)), rng.uniform(0.5, 1.5)
        cv2.putText(picture, text, point(), font, height, colour(), thickness, cv2.LINE_AA)
