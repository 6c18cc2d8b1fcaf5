"""A picture's orbit: its moved crops, each encoded once, from which many pairs are drawn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from rlf_jax.data import cache as caches
from rlf_jax.steering.fitting import crops
from rlf_jax.steering.fitting.encoder import Encoder
from rlf_jax.steering.fitting.pictures import digest
from rlf_jax.steering.warps import Warp
from rlf_jax.terminal import progress_bar

Numbers = Int[np.ndarray, " rows"]

# How often each large crop is the source, and the target. Most latents are of upright pictures.
_AS_SOURCE = (0.42, 0.26, 0.1, 0.1, 0.06, 0.06)
_AS_TARGET = (0.16, 0.16, 0.15, 0.17, 0.19, 0.17)
_THUMBNAIL_STRIDE = 8


class Encoded(NamedTuple):
    """Crops of one size."""

    placements: Float[np.ndarray, "orbits crops 3 3"]
    latents: Float[np.ndarray, "orbits crops cells cells channels"]


class Target(NamedTuple):
    """g and Φ(g·x). A pair whose motion is out of range has a `weight` of 0."""

    warp: Warp
    latent: Any  # [rows, cells, cells, channels], on the host or in a step.
    weight: Float[np.ndarray, " rows"]


class Orbits(NamedTuple):
    large: Encoded
    small: Encoded
    thumbnails: UInt8[np.ndarray, "orbits crops side side 3"]  # Of the large crops.
    upright: UInt8[np.ndarray, "orbits size size 3"]

    @property
    def cells(self) -> int:
        return self.large.latents.shape[2]

    def target(self, orbit: Numbers, source: Numbers, of: Encoded, crop: Numbers) -> Target:
        placement = np.linalg.inv(self.large.placements[orbit, source]) @ of.placements[orbit, crop]
        scales = 1 / np.linalg.svd(placement[:, :2, :2], compute_uv=False)
        is_in_range = (scales > 0.95 * crops.RANGE.least) & (scales < 1.05 * crops.RANGE.most)
        warp = warp_of(placement, self.cells, of.latents.shape[2])
        return Target(warp, of.latents[orbit, crop], np.array(is_in_range.all(axis=-1), np.float32))

    def draw(
        self, rng: np.random.Generator, rows: int, only_upright: bool = False
    ) -> tuple[Numbers, Numbers, tuple[Target, Target]]:
        """Orbits, a source in each, and for that source a large and a small target."""
        orbit, kinds = rng.integers(len(self.upright), size=rows), len(_AS_SOURCE)
        source = rng.choice(kinds, rows, p=_AS_SOURCE) * (not only_upright)
        chances = _AS_TARGET * (np.arange(kinds) != source[:, None])
        large = np.array([rng.choice(kinds, p=row / row.sum()) for row in chances])
        small = rng.integers(self.small.latents.shape[1], size=rows)
        targets = (
            self.target(orbit, source, *x) for x in [(self.large, large), (self.small, small)]
        )
        return orbit, source, (next(targets), next(targets))

    def draw_unencoded(
        self, rng: np.random.Generator, orbit: Numbers
    ) -> tuple[Warp, UInt8[np.ndarray, "rows side side 3"]]:
        """A new crop of each upright one, moved as any of an orbit's crops may be.

        It is as large as the others, since a decoder shifts the colours of a smaller piece.
        """
        cells, stride = self.cells, self.upright.shape[1] // self.cells
        placements, pixels = [], []
        for picture in self.upright[orbit]:
            choices = crops.large_placements(rng, cells)[crops.FLIPPED :]
            placements.append(rng.choice(choices + crops.small_placements(rng, cells, cells)))
            pixels.append(crops.moved(picture, placements[-1], (cells, cells), stride))
        return warp_of(np.stack(placements), cells, cells), np.stack(pixels)

    def from_upright(self, orbit: int) -> list[Target]:
        """One row for each of the other large crops, and then for each small one."""
        return [
            self.target(np.array([orbit]), np.array([crops.UPRIGHT]), of, np.array([crop]))
            for of, first in [(self.large, 1), (self.small, 0)]
            for crop in range(first, of.latents.shape[1])
        ]


def warp_of(placements: Float[np.ndarray, "rows 3 3"], cells: int, side: int) -> Warp:
    """To a grid of `side` cells each way, from the whole of one of `cells`."""
    matrices, corner = placements.astype(np.float32), np.zeros((len(placements), 2), np.float32)
    return Warp(matrices[:, :2, :2], matrices[:, :2, 2], corner, corner + cells, (side, side))


def encoded(
    pictures: Sequence[crops.Picture], encoder: Encoder, count: float, cache: caches.Cache
) -> Orbits:
    """`count` orbits for each picture, on average. Those in the cache are not encoded again."""

    def of(found: crops.Crops) -> tuple[np.ndarray, np.ndarray]:
        inputs = digest(encoder.probe) + digest(found.pixels)
        return found.placements, caches.latents(
            inputs, lambda: {"z": encoder(found.pixels)}, cache
        )["z"]

    cells, stride, orbits = len(encoder.probe), encoder.stride, []
    size = (min(stride, _THUMBNAIL_STRIDE) * cells,) * 2
    wanted = [divmod(n, len(pictures)) for n in range(max(1, round(count * len(pictures))))]
    for number, index in progress_bar("encoding", "orbit", iterable=wanted, delay=2):
        large, small = crops.of(pictures[index], cells, encoder.small_cells, stride, number)
        thumbnails = [cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in large.pixels]
        orbits.append((*of(large), *of(small), thumbnails, large.pixels[crops.UPRIGHT].copy()))
    caches.trim(cache)
    columns = [np.array(column) for column in zip(*orbits, strict=True)]
    return Orbits(Encoded(*columns[:2]), Encoded(*columns[2:4]), *columns[4:])
