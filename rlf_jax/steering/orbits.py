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
from rlf_jax.steering.pictures import Picture, digest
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

    def pairs(
        self, orbit: Int[np.ndarray, " pairs"], source: np.ndarray, target: np.ndarray
    ) -> Pairs:
        g = self.elements[orbit, target] @ np.linalg.inv(self.elements[orbit, source])
        z0, z1 = self.latents[orbit, source], self.latents[orbit, target]
        return Pairs(z0, g.astype(np.float32), z1)

    def draw(self, rng: np.random.Generator, count: int) -> Pairs:
        orbit, source = rng.integers([[len(self.latents)], [len(CROPS)]], size=(2, count))
        return self.pairs(orbit, source, (source + rng.integers(1, len(CROPS), count)) % len(CROPS))

    def from_upright(self, numbers: Int[np.ndarray, " pairs"]) -> Pairs:
        """Of the fixed pairs that go from each upright crop to the other four, in that order."""
        orbit, other = np.divmod(numbers, len(CROPS) - 1)
        return self.pairs(orbit, 0 * other, 1 + other)

    @property
    def fixed_pairs(self) -> int:
        return len(self.latents) * (len(CROPS) - 1)


def encoded(
    pictures: Sequence[Picture], encoder: Encoder, count: int, cache: caches.Cache
) -> Orbits:
    """`count` orbits of each picture. Those that the cache holds are not encoded again."""
    found = []
    wanted = [(picture, number) for number in range(count) for picture in pictures]
    for picture, number in progress_bar("encoding", "orbit", iterable=wanted, delay=2):
        elements, crops = orbit(picture, encoder.size, encoder.stride, number)
        inputs = encoder.fingerprint + digest(crops)
        z = caches.latents(inputs, lambda crops=crops: {"z": encoder(crops)}, cache)["z"]  # type: ignore[misc]
        found.append((elements, z))
    caches.trim(cache)
    return Orbits(*map(np.array, zip(*found, strict=True)))


def orbit(
    picture: Picture, size: int, stride: int, number: int
) -> tuple[Float[np.ndarray, "crops 3 3"], UInt8[np.ndarray, "crops size size 3"]]:
    """The elements and the crops. They depend on the picture and the number alone."""
    rng = np.random.default_rng([0, zlib.crc32(picture.tobytes()), number])
    shorter = min(picture.shape[:2])
    zoom = rng.uniform(size, np.clip(shorter, size, 1.5 * size)) / shorter
    height, width = (max(size, round(zoom * side)) for side in picture.shape[:2])
    zoomed = np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS))
    centre = rng.integers(0, [width - size + 1, height - size + 1]) + (size - 1) / 2
    elements = _elements(rng)
    return elements, np.stack([moved(zoomed, g, stride, (size, size), centre) for g in elements])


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
