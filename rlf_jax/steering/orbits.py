"""A picture's orbit: five moved crops of it, each encoded once, which give twenty pairs."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax.data import cache as caches
from rlf_jax.steering.encoder import Encoder
from rlf_jax.steering.networks import GROUP
from rlf_jax.steering.pictures import LARGEST_SIDE, Picture, digest
from rlf_jax.terminal import progress_bar

# What each crop of an orbit shows.
CROPS = ("upright", "flipped", "quarter turns", "any motion", "slight motion")


class Pairs(NamedTuple):
    """Φ(x), g and Φ(g·x)."""

    source: Float[np.ndarray, "pairs cells cells channels"]
    g: Float[np.ndarray, "pairs 3 3"]
    target: Float[np.ndarray, "pairs cells cells channels"]


class Orbits(NamedTuple):
    elements: Float[np.ndarray, "orbits crops 3 3"]
    latents: Float[np.ndarray, "orbits crops cells cells channels"]
    thumbnails: UInt8[np.ndarray, "orbits crops side side 3"]

    def pairs(
        self, orbit: Int[np.ndarray, " pairs"], source: np.ndarray, target: np.ndarray
    ) -> Pairs:
        g = self.elements[orbit, target] @ np.linalg.inv(self.elements[orbit, source])
        z0, z1 = self.latents[orbit, source], self.latents[orbit, target]
        return Pairs(z0, g.astype(np.float32), z1)

    def draw(
        self, rng: np.random.Generator, count: int
    ) -> tuple[Pairs, UInt8[np.ndarray, "pairs side side 3"]]:
        """Random pairs, and the thumbnails of their targets."""
        orbit, source = rng.integers([[len(self.latents)], [len(CROPS)]], size=(2, count))
        target = (source + rng.integers(1, len(CROPS), count)) % len(CROPS)
        return self.pairs(orbit, source, target), self.thumbnails[orbit, target]

    def from_upright(self, numbers: Int[np.ndarray, " pairs"]) -> Pairs:
        """Of the fixed pairs that go from each upright crop to the other four, in that order."""
        orbit, other = np.divmod(numbers, len(CROPS) - 1)
        return self.pairs(orbit, 0 * other, 1 + other)

    @property
    def fixed_pairs(self) -> int:
        return len(self.latents) * (len(CROPS) - 1)


def encoded(
    pictures: Sequence[Picture], encoder: Encoder, count: float, fineness: int, cache: caches.Cache
) -> Orbits:
    """`count` orbits for each picture, on average. Those in the cache are not encoded again.

    A thumbnail has `fineness` pixels along the side of a cell.
    """
    found, size = [], (fineness * len(encoder.probe),) * 2
    wanted = [divmod(n, len(pictures)) for n in range(round(count * len(pictures)))]
    for number, index in progress_bar("encoding", "orbit", iterable=wanted, delay=2):
        elements, crops = orbit(pictures[index], encoder.size, encoder.stride, number)
        inputs = encoder.fingerprint + digest(crops)
        z = caches.latents(inputs, lambda crops=crops: {"z": encoder(crops)}, cache)["z"]  # type: ignore[misc]
        small = [cv2.resize(crop, size, interpolation=cv2.INTER_AREA) for crop in crops]
        found.append((elements, z, small))
    caches.trim(cache)
    return Orbits(*map(np.array, zip(*found, strict=True)))


def orbit(
    picture: Picture, size: int, stride: int, number: int
) -> tuple[Float[np.ndarray, "crops 3 3"], UInt8[np.ndarray, "crops size size 3"]]:
    """The elements and the crops. They depend on the picture and the number alone.

    After the first orbit the picture is made harsher and smaller, so that it shows something new.
    """
    rng = np.random.default_rng([0, zlib.crc32(picture.tobytes()), number])
    shorter = min(picture.shape[:2])
    side = rng.uniform(size, np.clip(shorter, size, LARGEST_SIDE * size))
    if number:
        picture, side = _harsher(picture, rng), side * rng.uniform(0.55, 1)
    height, width = (round(side / shorter * length) for length in picture.shape[:2])
    zoomed = np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS))
    room = np.array([width, height]) - size
    centre = rng.integers(room.clip(max=0), room.clip(min=0) + 1) + (size - 1) / 2
    elements = _elements(rng)
    return elements, np.stack([moved(zoomed, g, stride, (size, size), centre) for g in elements])


def _harsher(picture: Picture, rng: np.random.Generator) -> Picture:
    """With other colours and more contrast."""
    shuffled, mean = picture[..., rng.permutation(3)], picture.mean()
    return (mean + rng.uniform(1, 2) * (shuffled - mean)).clip(0, 255).astype(np.uint8)


def moved(
    picture: np.ndarray,
    g: Float[np.ndarray, "3 3"],
    stride: int,
    shape: tuple[int, ...] | None = None,
    centre: Float[np.ndarray, " 2"] | None = None,
) -> np.ndarray:
    """g·x: the picture, moved about its `centre`, in a frame of `shape`; by default its own."""
    frame = np.array((shape or picture.shape)[1::-1])
    middle, g = (frame - 1) / 2, np.asarray(g, float)
    offset = middle + stride * g[:2, 2] - g[:2, :2] @ (middle if centre is None else centre)
    matrix, border = np.column_stack([g[:2, :2], offset]), cv2.BORDER_REFLECT
    return cv2.warpAffine(picture, matrix, frame.tolist(), flags=cv2.INTER_CUBIC, borderMode=border)


def _elements(rng: np.random.Generator) -> Float[np.ndarray, "crops 3 3"]:
    quarters, flip = divmod(rng.integers(2, 8), 2)
    shifts = rng.uniform(-1.5, 1.5, (2, 2))
    far = rng.uniform(-np.pi, np.pi), rng.random() < 0.5, (4 / 3) ** rng.uniform(-1, 1), shifts[0]
    # Some slight motions are shifts or scalings alone, as augmentation often is.
    turns, scales = rng.random(2) < 0.6
    angle, flipped = turns * rng.normal(0, 0.2), rng.random() < 0.5
    slight = angle, flipped, 1.25 ** (scales * rng.uniform(-1, 1)), shifts[1]
    still = 1, (0, 0)
    motions = [(0, 0, *still), (0, 1, *still), (quarters * np.pi / 2, flip, *still), far, slight]
    elements = np.array(GROUP.element(*map(np.array, zip(*motions, strict=True))), float)
    elements[:3] = elements[:3].round()
    return elements
